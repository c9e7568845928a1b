//! Reads a module of LIR without its functions, and then each of those when it is wanted, on any thread.

use super::declarations::Definition;
use super::{Reader, classes, layouts};
use typed_arena::Arena;
use xlower_ir::{Diagnostic, Function, Level, Module, Symbol};

/// Holds the names that are not slices of the text.
#[derive(Default)]
pub struct NameStore(Arena<u8>);

pub struct Outline<'t> {
    /// A function in it has no blocks, unless data names one of them.
    pub module: Module,
    text: &'t str,
    structs: layouts::Structs<'t>,
    classes: classes::Classes<'t>,
    definitions: Vec<Definition>,
}

/// About how much text an instruction takes.
const BYTES_PER_INSTRUCTION: usize = 32;

impl<'t> Outline<'t> {
    /// The text must not open with another level than LIR.
    pub fn read(text: &'t str, names: &'t NameStore) -> Result<Outline<'t>, Diagnostic> {
        let mut reader = Reader::new(text, &names.0, Level::Lir);
        reader.read_outline().and_then(|()| reader.define_data()).map_err(|error| *error)?;
        let Reader { module, structs, classes, declarations, .. } = reader;
        Ok(Outline { module, text, structs, classes, definitions: declarations.functions })
    }

    /// For each function in turn, about how many instructions it has.
    pub fn sizes(&self) -> Vec<usize> {
        self.definitions.iter().map(|defined| defined.body.range().len() / BYTES_PER_INSTRUCTION).collect()
    }

    pub fn functions<'o>(&'o self, names: &'o NameStore) -> Functions<'o> {
        let (module, structs, classes) = (self.module.clone(), self.structs.clone(), self.classes.clone());
        let reader = Reader { module, structs, classes, ..Reader::new(self.text, &names.0, Level::Lir) };
        Functions { reader, definitions: &self.definitions }
    }
}

/// One thread's reader. A body may add signatures, layouts and the like to the module, so it has its own copy of that.
pub struct Functions<'o> {
    reader: Reader<'o>,
    definitions: &'o [Definition],
}

impl Functions<'_> {
    /// Each function takes the place of the one before, so that the memory for them stays in the cache.
    pub fn read(&mut self, index: usize) -> Result<(&Module, &mut Function), Diagnostic> {
        let (definition, reader) = (&self.definitions[index], &mut self.reader);
        match reader.module.symbol(definition.symbol).function().filter(|function| function.has_blocks()) {
            Some(function) => reader.body.function.clone_from(function),
            None => reader.read_blocks(definition).map_err(|error| *error)?,
        }
        Ok((&reader.module, &mut reader.body.function))
    }
}

impl Reader<'_> {
    /// Reads the symbol's body now, if it has one that is still to be read.
    pub(super) fn read_early(&mut self, symbol: Symbol) -> super::Result {
        if self.module.symbol(symbol).function().is_none_or(Function::has_blocks) {
            return Ok(());
        }
        let functions = &self.declarations.functions;
        let index = functions.partition_point(|defined| defined.symbol < symbol);
        self.define_function(&functions[index].clone())
    }
}
