//! Names as the printer would write them, for reports that are read beside a printed module.

use super::Printer;
use xlower_ir::{Block, Function, Module, Symbol, Value};

pub struct Labels<'m>(Printer<'m>);

impl<'m> Labels<'m> {
    pub fn new(module: &'m Module) -> Labels<'m> {
        Labels(Printer::new(module))
    }

    /// Comes before asking for the function's values and blocks.
    pub fn enter(&mut self, function: &'m Function) {
        self.0.choose_names(function);
    }

    pub fn symbol(&mut self, symbol: Symbol) -> String {
        self.0.symbol(symbol);
        std::mem::take(&mut self.0.out)
    }

    pub fn value(&mut self, function: &Function, value: Value) -> String {
        self.0.value(function, value);
        std::mem::take(&mut self.0.out)
    }

    pub fn block(&mut self, function: &Function, block: Block) -> String {
        self.0.block_name(function, block);
        std::mem::take(&mut self.0.out)
    }
}
