//! Finds the tail calls of CIR that are not marked: those whose continuation only returns their results.

use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Convention, Function, InstData, Module, Opcode, Value};

/// The function is not verified yet. What would be an error in a call's continuation keeps it an ordinary call.
pub fn mark(module: &Module, function: &mut Function) {
    let signature = module.signature(function.signature());
    let has_calls = function.blocks().any(|block| tail_form(function, block).is_some());
    if !has_calls || signature.convention == Convention::C || module.has_struct_results(function) {
        return;
    }
    // What entering each block returns with no more ado, in terms of the values at hand there.
    let mut returned = SecondaryMap::<Block, Option<Vec<Value>>>::new();
    for &block in Cfg::new(function).postorder() {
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
            (_, Some(opcode)) => {
                let results = function.results(terminator);
                let types = results.clone().map(|result| function.value_type(result));
                if onward().is_some_and(|values| results.eq(values))
                    && module.are_subtypes(types, signature.result_types())
                {
                    function.set_data(terminator, InstData { opcode, ..data });
                    function.set_results(terminator, [xlower_ir::Type::Ref; 0]);
                    function.clear_edges(block);
                }
            }
            _ => {}
        }
    }
}

fn tail_form(function: &Function, block: Block) -> Option<Opcode> {
    function.data(function.terminator(block)).opcode.in_tail_position()
}
