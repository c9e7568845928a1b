//! Translates a function's body, one instruction at a time as it is read.

mod arithmetic;
mod asm;
mod calls;
mod control;
mod conversions;
mod intrinsics;
mod locals;
mod members;
mod memory;
mod operands;
mod phis;
mod vectors;

use crate::abi::Prototype;
use crate::cursor::Ident;
use crate::emit::{Emitter, Packed, Parts};
use crate::globals::FunctionBody;
use crate::outline::Weights;
use crate::reader::Reader;
use crate::tidy::Tidier;
use crate::token::Token;
use crate::types::TypeId;
use crate::{Result, fail, refuse};
use calls::CallScratch;
use control::Expectation;
use locals::Locals;
use operands::Operand;
use phis::Phis;
use xlower_ir::entity::EntityRef;
use xlower_ir::{
    Attr, Block, Builder, Function, Inst, InstData, Loc, Module, Opcode, SourcePos, TrapCause, Type, Value,
};

/// Tables that are reused from one function to the next.
#[derive(Default)]
pub struct Scratch<'t> {
    function: Option<Function>,
    locals: Locals<'t>,
    phis: Phis<'t>,
    /// Where the terminator being read leads.
    targets: Vec<Block>,
    call: Option<CallScratch>,
    tidier: Tidier,
    /// Masks in the form that they were made in.
    masks: rustc_hash::FxHashMap<(TypeId, Parts), Packed>,
}

struct Translator<'a, 't> {
    reader: &'a mut Reader<'t>,
    emit: Emitter<'a>,
    scratch: &'a mut Scratch<'t>,
    prototype: &'a Prototype,
    /// Where the result goes, if it has too many parts for registers.
    result_pointer: Option<Value>,
    /// The LIR block that the current LLVM block began as. An expansion may add more after it.
    head: Block,
    /// The latest `llvm.expect` of this block.
    expectation: Option<Expectation>,
    /// Whether the instruction just read was `llvm.trap`, which ends a block in LIR.
    has_trapped: bool,
    trap_position: Option<SourcePos>,
}

pub fn define_function<'t>(
    body: &FunctionBody<'t>,
    reader: &mut Reader<'t>,
    module: &mut Module,
    scratch: &mut Scratch<'t>,
) -> Result<()> {
    let signature = module.symbol(body.symbol).signature().expect("a body belongs to a function");
    let prototype = reader.prototypes[body.symbol].clone().expect("a function has a prototype");
    let mut function = scratch.function.take().unwrap_or_else(|| Function::new(body.symbol, signature));
    function.reset(body.symbol, signature);
    scratch.masks = Default::default();
    scratch.locals.reset((body.extent.end.0 - body.extent.start.0) as usize);
    for (label, loc) in reader.taken_labels.remove(&body.symbol).unwrap_or_default().in_order {
        let block = scratch.locals.block(label, loc, &mut function)?;
        function.mark_address_taken(block);
    }
    let entry = function.create_block();
    function.append_block(entry);

    reader.cursor.seek(body.extent.start);
    let build = Builder::at_end(&mut function, entry, module.symbol(body.symbol).loc);
    let mut translator = Translator {
        reader,
        emit: Emitter { build, module },
        scratch,
        prototype: &prototype,
        result_pointer: None,
        head: entry,
        expectation: None,
        has_trapped: false,
        trap_position: None,
    };
    translator.receive_parameters(&body.param_names)?;
    translator.blocks()?;
    translator.pass_phi_values()?;
    reader.expect_end(body.extent.end)?;
    scratch.locals.finish(&mut function)?;
    scratch.tidier.run(&mut function);
    module.define_function(function.compact_copy());
    scratch.function = Some(function);
    Ok(())
}

impl<'t> Translator<'_, 't> {
    /// Where the instruction being translated starts.
    fn loc(&self) -> Loc {
        self.emit.build.loc
    }

    fn comma(&mut self) -> Result<()> {
        self.reader.cursor.expect(Token::Comma).map(drop)
    }

    /// Takes a name of this kind, if one is next.
    fn optional_name(&mut self, token: Token) -> Result<Option<Ident<'t>>> {
        (self.reader.cursor.token == token).then(|| self.reader.cursor.ident(token)).transpose()
    }

    fn blocks(&mut self) -> Result<()> {
        self.reader.cursor.expect(Token::OpenBrace)?;
        let loc = self.reader.cursor.loc();
        let label = self.optional_name(Token::Label)?;
        self.scratch.locals.define_entry(label, loc, self.emit.build.function)?;
        self.instructions()?;
        while !self.reader.cursor.eat(Token::CloseBrace) {
            let loc = self.reader.cursor.loc();
            let label = self.optional_name(Token::Label)?;
            self.head = self.scratch.locals.define_block(label, loc, self.emit.build.function)?;
            self.emit.build.move_to_end(self.head);
            self.instructions()?;
        }
        Ok(())
    }

    /// Translates up to and including a terminator.
    fn instructions(&mut self) -> Result<()> {
        let mut allows_phi = self.head != self.emit.build.function.entry();
        self.expectation = None;
        loop {
            while self.reader.cursor.eat(Token::DebugRecord) {
                self.reader.cursor.skip_parentheses()?;
            }
            let loc = self.reader.cursor.loc();
            let name = self.optional_name(Token::Local)?;
            if name.is_some() {
                self.reader.cursor.expect(Token::Equals)?;
            }
            if self.reader.cursor.token != Token::Word {
                return self.reader.cursor.expected("an instruction");
            }
            let word = self.reader.cursor.expect(Token::Word)?;
            if word == "phi" && !allows_phi {
                return fail(loc, "a `phi` belongs at the start of a block other than the entry");
            }
            allows_phi &= word == "phi";
            if std::mem::take(&mut self.has_trapped) {
                let trap = InstData::untyped(Opcode::Trap).with(Attr::Cause(TrapCause::Abort));
                self.emit.build.position = self.trap_position.take();
                self.emit.build.inst(trap, &[]);
                self.emit.build.position = None;
                if word == "unreachable" {
                    return self.attachments(self.emit.build.function.inst_limit(), word).map(drop);
                }
                let rest = self.emit.build.new_block();
                self.emit.build.move_to_end(rest);
            }
            self.emit.build.loc = loc;
            let first_new = self.emit.build.function.value_limit();
            let first_inst = self.emit.build.function.inst_limit();
            let result = self.instruction(word)?;
            let weights = self.attachments(first_inst, word)?;
            match (result.ty, name) {
                (TypeId::VOID, None) => {}
                (TypeId::VOID, Some(_)) => return fail(loc, "this instruction has no result to name"),
                _ => self.scratch.locals.define(name, &result, first_new, loc, self.emit.build.function)?,
            }
            if matches!(word, "br" | "ret" | "switch" | "indirectbr" | "unreachable") {
                self.add_edges(weights);
                return Ok(());
            }
        }
    }

    fn instruction(&mut self, word: &str) -> Result<Operand> {
        match word {
            "load" => self.load(),
            "store" => self.store(),
            "getelementptr" => self.element_pointer(),
            "alloca" => self.alloca(),
            "atomicrmw" => self.atomic_update(),
            "cmpxchg" => self.compare_exchange(),
            "fence" => self.fence(),
            "va_arg" => self.variadic_argument(),
            "call" | "tail" | "notail" => self.call(word),
            "br" => self.branch(),
            "ret" => self.ret(),
            "switch" => self.switch(),
            "indirectbr" => self.indirect_branch(),
            "unreachable" => self.terminate(Opcode::Unreachable, &[]),
            "phi" => self.phi(),
            "icmp" => self.int_compare(),
            "fcmp" => self.float_compare(),
            "select" => self.select(),
            "freeze" => self.freeze(),
            "add" => self.int_binary(Opcode::Add),
            "sub" => self.int_binary(Opcode::Sub),
            "mul" => self.int_binary(Opcode::Mul),
            "sdiv" => self.int_binary(Opcode::SDiv),
            "udiv" => self.int_binary(Opcode::UDiv),
            "srem" => self.int_binary(Opcode::SRem),
            "urem" => self.int_binary(Opcode::URem),
            "and" => self.int_binary(Opcode::And),
            "or" => self.int_binary(Opcode::Or),
            "xor" => self.int_binary(Opcode::Xor),
            "shl" => self.int_binary(Opcode::Shl),
            "lshr" => self.int_binary(Opcode::LShr),
            "ashr" => self.int_binary(Opcode::AShr),
            "fadd" => self.float_binary(Opcode::FAdd),
            "fsub" => self.float_binary(Opcode::FSub),
            "fmul" => self.float_binary(Opcode::FMul),
            "fdiv" => self.float_binary(Opcode::FDiv),
            "frem" => self.float_remainder(),
            "fneg" => self.float_negate(),
            "trunc" => self.conversion(Opcode::Trunc),
            "zext" => self.conversion(Opcode::ZExt),
            "sext" => self.conversion(Opcode::SExt),
            "fptrunc" => self.conversion(Opcode::FpTrunc),
            "fpext" => self.conversion(Opcode::FpExt),
            "sitofp" => self.conversion(Opcode::SiToFp),
            "uitofp" => self.conversion(Opcode::UiToFp),
            "fptosi" => self.conversion(Opcode::FpToSi),
            "fptoui" => self.conversion(Opcode::FpToUi),
            "ptrtoint" | "ptrtoaddr" | "inttoptr" => self.conversion(Opcode::Bitcast),
            "bitcast" => self.bitcast(),
            "extractvalue" => self.extract_value(),
            "insertvalue" => self.insert_value(),
            "extractelement" => self.extract_lane(),
            "insertelement" => self.insert_lane(),
            "shufflevector" => self.shuffle(),
            "invoke" | "landingpad" | "resume" | "callbr" | "musttail" | "addrspacecast" | "catchswitch"
            | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                refuse(self.loc(), format_args!("`{word}`"))
            }
            _ => fail(self.loc(), format_args!("`{word}` is not an instruction")),
        }
    }

    fn freeze(&mut self) -> Result<Operand> {
        let frozen = self.typed_operand()?;
        let is_narrow = |&part: &Value| matches!(self.emit.ty(part), Type::I8 | Type::I16 | Type::I32);
        self.reader.has_narrow_freeze |= frozen.parts.iter().any(is_narrow);
        Ok(frozen)
    }

    /// Takes the metadata after an instruction, and returns its branch weights. `first` is the number of
    /// the first instruction that it has become.
    fn attachments(&mut self, first: usize, word: &str) -> Result<Option<Weights>> {
        let mut weights = None;
        while self.reader.cursor.eat(Token::Comma) {
            let made = (first..self.emit.build.function.inst_limit()).map(Inst::new);
            let kind = self.reader.cursor.expect(Token::Metadata)?;
            if kind == "!prof" {
                let by_number = self.reader.weights.get(self.reader.cursor.spelling);
                let by_number =
                    by_number.filter(|weights| weights.len() == self.scratch.targets.len()).cloned();
                weights = self.reader.weights_node()?.or(by_number);
                continue;
            }
            if kind == "!dbg"
                && let Some(positions) = &mut self.reader.positions
                && let Some(position) = positions.read(&mut self.reader.cursor, self.emit.module)?
            {
                made.for_each(|inst| self.emit.build.function.set_position(inst, position));
                self.trap_position = self.has_trapped.then_some(position);
            } else if matches!(word, "load" | "store") {
                made.for_each(|inst| self.annotate(inst, kind));
            }
            self.reader.cursor.skip_metadata()?;
        }
        Ok(weights)
    }
}
