//! The step from CIR to BIR, once only prompts have nested functions.

mod data;
mod prompts;

use crate::nest;
use xlower_bir::rewrite::{Site, rewrite};
use xlower_ir::{
    Address, Attr, HeapTypes, Inst, InstData, Level, Module, Opcode, SigId, Symbol, SymbolKind, Type,
};

/// First converts any closures that are left.
pub fn lower_cir(module: &mut Module) {
    crate::convert_closures(module);
    let mut objects = data::Objects::default();
    rewrite(module, |site, inst| {
        lower_call(site, inst);
        objects.lower(site, inst)
    });
    prompts::lower_prompts(module, nest::roots(module));
    erase_types(module);
    module.level = Level::Bir;
}

fn erased(module: &mut Module, signature: SigId) -> SigId {
    module.intern_signature(&module.signature(signature).erased())
}

/// What a signature has promised, the call promises now.
fn lower_call(site: &mut Site, inst: Inst) {
    let data = site.build.function.data(inst);
    if data.opcode == Opcode::Control {
        return site.build.function.set_data(inst, InstData { opcode: Opcode::CaptureCont, ..data });
    }
    let is_cbx_call = data.opcode.is_call() && data.opcode != Opcode::CCall;
    let Some(signature) = site.module.callee_signature(data.attr).filter(|_| is_cbx_call) else { return };
    let (promises, mut signature, mut args) =
        (data.promises | signature.promises, signature.erased(), site.args(inst));
    let opcode = match data.opcode {
        Opcode::Apply => Opcode::Call,
        Opcode::TailApply => Opcode::TailCall,
        Opcode::Resume => Opcode::RestoreCont,
        Opcode::TailResume => Opcode::TailRestoreCont,
        other => other,
    };
    if let Opcode::Apply | Opcode::TailApply = data.opcode {
        let code = site.build.load(Type::Ptr, Address::new(args[0], 0));
        let closure = std::mem::replace(&mut args[0], code);
        args.push(closure);
        signature.params.push(Type::Ref.into());
    }
    let attr = match data.attr {
        direct @ Attr::Symbol(_) => direct,
        _ => Attr::Signature(site.module.intern_signature(&signature)),
    };
    site.build.function.rewrite_inst(inst, InstData { opcode, promises, attr, ..data }, &args);
}

fn erase_types(module: &mut Module) {
    module.nested.clear();
    for symbol in module.symbols().map(|(symbol, _)| symbol).collect::<Vec<Symbol>>() {
        let mut kind = module.symbol(symbol).kind;
        if let SymbolKind::Function { signature, .. } | SymbolKind::Tag { signature } = &mut kind {
            *signature = erased(module, *signature);
        }
        module.symbol_mut(symbol).kind = kind;
    }
    module.edit_functions(|function, module| {
        function.erase_heap_types();
        function.move_to(function.symbol(), erased(module, function.signature()));
    });
    module.types = HeapTypes::default();
}
