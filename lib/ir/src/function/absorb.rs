//! Copying one function's body into another.

use super::{Block, Function, Value, ValueDef};
use crate::{Name, Spelling};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

impl Function {
    /// Puts a copy of each block of `other` after `place`, and returns the copies in order. The first keeps
    /// only its leading parameters: `trailing` stand for the rest. No block's address may be taken.
    pub fn absorb(&mut self, other: &Function, trailing: &[Value], mut place: Block) -> Vec<Block> {
        let mut blocks = SecondaryMap::<Block, PackedOption<Block>>::new();
        let mut values = SecondaryMap::<Value, PackedOption<Value>>::new();
        let mut insts = Vec::new();
        for block in other.blocks() {
            let copy = self.create_block();
            self.insert_block(copy, std::mem::replace(&mut place, copy));
            self.set_block_loc(copy, other.block_loc(block));
            self.blocks[copy].name = self.add_spelling(other.block_name(block));
            blocks[block] = copy.into();
            let mut params = other.params(block);
            if block == other.entry() {
                let given = params.split_off(params.len() - trailing.len()..).expect("it is in range");
                given.iter().zip(trailing).for_each(|(&param, &value)| values[param] = value.into());
            }
            let mut pairs: Vec<_> = params
                .iter()
                .map(|&param| (param, self.append_param(copy, other.value_type(param))))
                .collect();
            for inst in other.insts(block) {
                let new = self.create_inst(other.data(inst), other.args(inst), other.loc(inst));
                self.set_results(new, other.results(inst).map(|result| other.value_type(result)));
                self.append_inst(new, copy);
                other.position(inst).into_iter().for_each(|position| self.set_position(new, position));
                other.alias_class(inst).into_iter().for_each(|class| self.set_alias_class(new, class));
                pairs.extend(other.results(inst).zip(self.results(new)));
                insts.push(new);
            }
            for (old, new) in pairs {
                values[old] = new.into();
                self.name_value(new, other.value_name(old));
            }
        }

        let translate = |this: &mut Function, old: &[Value]| -> Vec<Value> {
            let one = |&value: &Value| match other.def(value) {
                ValueDef::Constant(bits) => this.constant(other.ty(value), bits),
                _ => values[value].expect("a verified function defines what it uses"),
            };
            old.iter().map(one).collect()
        };
        for inst in insts {
            let old = self.args(inst).to_vec();
            let new = translate(self, &old);
            self.args_mut(inst).copy_from_slice(&new);
        }
        for block in other.blocks() {
            for &edge in other.edges(block) {
                let args = translate(self, other.edge_args(edge));
                self.append_edge(
                    blocks[block].unwrap(),
                    blocks[edge.target].unwrap(),
                    &args,
                    edge.likelihood,
                );
            }
        }
        other.blocks().map(|block| blocks[block].unwrap()).collect()
    }

    /// Keeps a name that another function has.
    pub fn add_spelling(&mut self, spelling: Spelling) -> Name {
        match spelling {
            Spelling::Unnamed => Name::NONE,
            Spelling::Number(number) => Name::number(number).expect("it was held inline before"),
            Spelling::Text(text) => self.add_name(text),
        }
    }

    pub fn name_value(&mut self, value: Value, spelling: Spelling) {
        self.values[value].name = self.add_spelling(spelling);
    }
}
