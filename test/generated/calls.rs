//! The instruction sequences that call and return, in either convention.

use xlower_ir::{Attr, Block, Builder, Convention, InstData, Likelihood, Opcode, Promises, Type, Value};

/// A call whose operands have been computed.
pub struct PreparedCall {
    data: InstData,
    operands: Vec<Value>,
    result_types: Vec<Type>,
}

impl PreparedCall {
    pub fn new(convention: Convention, target: Attr, operands: Vec<Value>, result_types: Vec<Type>) -> Self {
        let opcode = match convention {
            Convention::C => Opcode::CCall,
            Convention::Cbx => Opcode::JumpFunction,
        };
        PreparedCall { data: InstData::untyped(opcode).with(target), operands, result_types }
    }

    /// Makes the call and returns its results, leaving the builder after it.
    pub fn emit(self, builder: &mut Builder) -> Vec<Value> {
        if self.data.opcode == Opcode::CCall {
            return self.instruction(builder);
        }
        let resume = builder.new_block();
        let results = self.result_types.iter().map(|&ty| builder.function.append_param(resume, ty)).collect();
        self.emit_into(builder, resume, &[]);
        builder.move_to_end(resume);
        results
    }

    /// Ends the block with the call. Its results, and then `args`, go to `resume`.
    pub fn emit_into(self, builder: &mut Builder, resume: Block, args: &[Value]) {
        if self.data.opcode == Opcode::CCall {
            let results = self.instruction(builder);
            return builder.jump(resume, &[&results, args].concat());
        }
        builder.inst(InstData::untyped(Opcode::PushFrame), &[]);
        let results = self.instruction(builder);
        builder.edge(resume, &[&results, args].concat(), Likelihood::Unknown);
    }

    /// Ends a function of the same convention and results with the call.
    pub fn emit_as_tail(self, builder: &mut Builder) {
        if self.data.opcode == Opcode::CCall {
            let results = Self { data: self.data.promising(Promises::TAIL), ..self }.instruction(builder);
            return emit_return(builder, Convention::C, &results);
        }
        builder.inst(InstData::untyped(Opcode::PopFrame), &[]);
        builder.inst(self.data, &self.operands);
    }

    fn instruction(self, builder: &mut Builder) -> Vec<Value> {
        let inst = builder.call(self.data, &self.operands, self.result_types);
        builder.function.results(inst).collect()
    }
}

pub fn emit_return(builder: &mut Builder, convention: Convention, results: &[Value]) {
    if convention == Convention::C {
        builder.inst(InstData::untyped(Opcode::Return), results);
    } else {
        builder.inst(InstData::untyped(Opcode::PopFrame), &[]);
        builder.inst(InstData::untyped(Opcode::ReturnDispatch), results);
    }
}
