//! Finds the tail calls of CIR that are not marked: those whose continuation only returns their results.

use xlower_ir::entity::{EntitySet, SecondaryMap};
use xlower_ir::{Block, Cfg, Function, Module, Opcode, Promises, Value};

/// Makes them tail calls. `no_tail` keeps a call from being one, and has then done its work.
/// A prompt gets a `return` of its own instead, which is how the later passes know it.
pub fn mark(module: &Module, function: &mut Function) {
    let is_prompt = |function: &Function, last| function.data(last).opcode == Opcode::Prompt;
    if !function
        .blocks()
        .any(|block| tail_form(function, block).is_some() || is_prompt(function, function.terminator(block)))
    {
        return;
    }
    let found = find(module, function, &Cfg::new(function));
    for last in found.iter().map(|block| function.terminator(block)).collect::<Vec<_>>() {
        if is_prompt(function, last) && !function.is_tail_prompt(last) {
            function.return_from(last);
        }
    }
    for block in function.blocks().filter(|&block| tail_form(function, block).is_some()).collect::<Vec<_>>() {
        let call = function.terminator(block);
        let data = function.data(call);
        function.set_data(call, data.promising(data.promises - Promises::NO_TAIL));
        if found.contains(block) && !data.promises.contains(Promises::NO_TAIL) {
            function.make_tail_call(call);
        }
    }
}

/// The blocks that they end. The function may not be verified yet: an error in a call's continuation keeps it out.
pub fn find(module: &Module, function: &Function, cfg: &Cfg) -> EntitySet<Block> {
    let (signature, mut found) = (module.signature(function.signature()), EntitySet::new());
    if module.keeps_memory(function) {
        return found;
    }
    // What entering each block returns with no more ado, in terms of the values at hand there.
    let mut returned = SecondaryMap::<Block, Option<Vec<Value>>>::new();
    for &block in cfg.postorder() {
        let terminator = function.terminator(block);
        let (data, is_alone) = (function.data(terminator), function.first_inst(block) == Some(terminator));
        let onward = || {
            let &[edge] = function.edges(block) else { return None };
            let (params, args) = (function.params(edge.target), function.edge_args(edge));
            let values = returned[edge.target].as_ref()?;
            let fits = |(&arg, &param)| module.fits(function, arg, function.value_type(param));
            let passed =
                |&value| params.iter().position(|&param| param == value).map_or(value, |index| args[index]);
            (args.len() == params.len() && args.iter().zip(params).all(fits))
                .then(|| values.iter().map(passed).collect::<Vec<_>>())
        };
        match (data.opcode, tail_form(function, block)) {
            (Opcode::Return, _) if is_alone => returned[block] = Some(function.args(terminator).to_vec()),
            (Opcode::Jump, _) if is_alone => returned[block] = onward(),
            (Opcode::Prompt, _) | (_, Some(_)) => {
                let results = function.results(terminator);
                let types = results.clone().map(|result| function.value_type(result));
                if onward().is_some_and(|values| results.eq(values))
                    && module.are_subtypes(types, signature.result_types())
                {
                    found.insert(block);
                }
            }
            _ => {}
        }
    }
    found
}

fn tail_form(function: &Function, block: Block) -> Option<Opcode> {
    function.data(function.terminator(block)).opcode.in_tail_position()
}
