//! Prints a machine function, before or after allocation.

use crate::{
    Allocation, Base, Constant, Isa, Location, MBlock, MInst, MachineFunction, Memory, Move, Operand, VReg,
};
use std::fmt::{Display, Formatter, Result, from_fn};
use xlower_ir::Module;

pub struct Listing<'a> {
    pub module: &'a Module,
    pub isa: &'a Isa,
    pub function: &'a MachineFunction,
    pub allocation: Option<&'a Allocation>,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.function.blocks.keys().try_for_each(|block| self.block(f, block))
    }
}

fn joined<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        items
            .clone()
            .enumerate()
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}

impl Listing<'_> {
    fn block(&self, f: &mut Formatter, block: MBlock) -> Result {
        let function = self.function;
        let params = joined(function.params(block).iter());
        writeln!(f, "{block}({params}): ; frequency {:.3}", function.blocks[block].frequency)?;
        for position in function.positions(block) {
            self.moves(f, "  ", self.allocation.map_or(&[], |allocation| allocation.moves_before(position)))?;
            self.inst(f, &function.insts[position])?;
        }
        for edge in function.succs(block) {
            let args = joined(function.args(edge).iter().map(|&arg| self.vreg(arg)));
            writeln!(f, "    -> {}({args})", function.edges[edge].target)?;
            self.moves(f, "      ", self.allocation.map_or(&[], |allocation| allocation.moves_on(edge)))?;
        }
        Ok(())
    }

    fn inst(&self, f: &mut Formatter, inst: &MInst) -> Result {
        let operands = &self.function.operands[inst.operands];
        let (operands, address) =
            operands.split_at(operands.len() - inst.memory.map_or(0, Memory::operand_count));
        let (defs, uses) =
            operands.split_at(operands.iter().take_while(|operand| !operand.role.is_use()).count());
        let equals = if defs.is_empty() { "" } else { " = " };
        let defs = joined(defs.iter().map(|def| self.operand(def)));
        write!(f, "  {defs}{equals}{}.{}", self.isa.info(inst.op).name, inst.width.bytes() * 8)?;
        if let Some(cond) = inst.cond {
            write!(f, ".{}", (self.isa.cond_name)(cond))?;
        }
        let mut sources: Vec<String> = uses.iter().map(|operand| self.operand(operand).to_string()).collect();
        sources.extend(inst.memory.map(|memory| format!("[{}]", self.memory(memory, address))));
        sources.extend(inst.immediate.map(|immediate| immediate.to_string()));
        writeln!(f, "{}{}", if sources.is_empty() { "" } else { " " }, sources.join(", "))
    }

    fn moves(&self, f: &mut Formatter, indent: &str, moves: &[Move]) -> Result {
        moves.iter().try_for_each(|step| {
            writeln!(f, "{indent}{} <- {}", self.location(step.to), self.location(step.from))
        })
    }

    fn location(&self, location: Location) -> impl Display {
        from_fn(move |f| match location {
            Location::Reg(reg) => f.write_str((self.isa.register_name)(reg)),
            Location::Slot(slot) => slot.fmt(f),
            Location::Constant(vreg) => self.vreg(vreg).fmt(f),
        })
    }

    fn operand(&self, operand: &Operand) -> impl Display {
        from_fn(move |f| {
            self.vreg(operand.vreg).fmt(f)?;
            match (operand.reg.or(operand.fixed), self.allocation) {
                (Some(reg), _) => write!(f, ":{}", (self.isa.register_name)(reg)),
                (None, Some(allocation)) => write!(f, ":{}", allocation.spill_slot(operand.vreg)),
                (None, None) => Ok(()),
            }
        })
    }

    fn vreg(&self, vreg: VReg) -> impl Display {
        from_fn(move |f| match self.function.constant(vreg) {
            None => vreg.fmt(f),
            Some(Constant::Bits(bits)) => write!(f, "#{}", bits as i64),
            Some(Constant::Vector(id)) => write!(f, "#{id}"),
            Some(Constant::Address(base, offset)) => {
                write!(f, "#({})", self.memory(Memory::at(base, offset), &[]))
            }
            Some(Constant::Contents(base, offset)) => {
                write!(f, "#[{}]", self.memory(Memory::at(base, offset), &[]))
            }
        })
    }

    fn memory(&self, memory: Memory, operands: &[Operand]) -> String {
        let mut text = match memory.base {
            Base::None => "0".to_owned(),
            Base::Operand => self.operand(&operands[0]).to_string(),
            Base::Reserved(reg) => (self.isa.register_name)(reg).to_owned(),
            Base::Slot(slot) => slot.to_string(),
            Base::Incoming => "incoming".to_owned(),
            Base::Outgoing => "outgoing".to_owned(),
            Base::Symbol(symbol) => format!("@{}", self.module.symbol(symbol).name()),
            Base::Got(symbol) => format!("got(@{})", self.module.symbol(symbol).name()),
            Base::Block(block) => block.to_string(),
            Base::Table(table) => table.to_string(),
        };
        if let (1.., Some(index)) = (memory.scale, operands.last()) {
            text += &format!(" + {}*{}", self.operand(index), memory.scale);
        }
        if memory.offset != 0 {
            text +=
                &format!(" {} {}", if memory.offset < 0 { '-' } else { '+' }, memory.offset.unsigned_abs());
        }
        text
    }
}
