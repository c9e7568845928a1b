//! The addresses of symbols and blocks, and the initial contents of data. Code gets its address when
//! it is first asked for, so what cannot be found or run is an error only if the program reaches it.

use crate::machine::{Machine, Site};
use crate::memory::{Region, Role};
use crate::stack::Code;
use crate::{Fault, Result, unsupported};
use rustc_hash::FxHashMap;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Block, Body, Constructor, Convention, FunctionFlags, Layout, LayoutId, Linkage, Literal, NestedId, Place,
    Symbol, SymbolKind,
};

/// C functions that would leave the interpreter's stack behind, or run it twice at once.
const REFUSED: &[&str] = &[
    "setjmp",
    "_setjmp",
    "sigsetjmp",
    "__sigsetjmp",
    "getcontext",
    "swapcontext",
    "vfork",
    "pthread_create",
    "thrd_create",
];

#[derive(Default)]
pub struct Symbols {
    addresses: SecondaryMap<Symbol, Option<u64>>,
    code: SecondaryMap<Symbol, Option<&'static Code>>,
    pub nested: SecondaryMap<NestedId, Option<&'static Code>>,
    /// The one object of each constructor that has no fields, once it is made.
    pub constants: SecondaryMap<Constructor, u64>,
    /// The same for the closure of each top-level function.
    pub closures: SecondaryMap<Symbol, u64>,
    /// The module's own functions, by address.
    pub functions: FxHashMap<u64, Symbol>,
    pub blocks: FxHashMap<(Symbol, Block), u64>,
}

impl Machine {
    /// `None` for a function of another module.
    pub fn code(&mut self, symbol: Symbol) -> Option<&'static Code> {
        let module = self.module;
        match &module.symbol(symbol).body {
            Body::Function(function) => Some(
                self.symbols.code[symbol]
                    .get_or_insert_with(|| Box::leak(Box::new(Code::new(module, function, &self.memory)))),
            ),
            &Body::Alias { target, .. } => self.code(target),
            _ => None,
        }
    }

    pub fn address_of(&mut self, symbol: Symbol) -> Result<u64> {
        if let Some(address) = self.symbols.addresses[symbol] {
            return Ok(address);
        }
        let (declared, layouts) = (self.module.symbol(symbol), &self.module.layouts);
        let address = match &declared.body {
            Body::External => self.link(symbol)?,
            &Body::Alias { target, offset } => self.address_of(target)?.wrapping_add_signed(offset),
            Body::Function(_) => {
                let address = match self.signature_of(symbol).convention {
                    Convention::C => self.make_callback(symbol)?,
                    Convention::Cbx => self.memory.allocate(Region::new(Role::Code, 0), 1)?,
                };
                self.symbols.functions.insert(address, symbol);
                address
            }
            Body::Data(data) => {
                let mut region = match declared.object_tag {
                    Some(_) => self.region_for(Role::StaticObject, data.layout),
                    None => Region::new(Role::Datum, layouts.size(data.layout)),
                };
                region.tag = declared.object_tag.unwrap_or(0);
                self.memory
                    .allocate(region, layouts.align(data.layout).max(declared.min_align.unwrap_or(1)))?
            }
            Body::Unique => unreachable!("the verifier lets nothing take the address of a tag or a global"),
        };
        self.symbols.addresses[symbol] = Some(address);
        Ok(address)
    }

    fn link(&self, symbol: Symbol) -> Result<u64> {
        let declared = self.module.symbol(symbol);
        let name = declared.name();
        if REFUSED.contains(&name) || declared.function_flags().contains(FunctionFlags::RETURNS_TWICE) {
            return unsupported(format_args!("`@{name}`"));
        }
        let is_cbx =
            declared.signature().is_some_and(|id| self.module.signature(id).convention == Convention::Cbx);
        match self.libraries.find(name) {
            None if declared.linkage == Linkage::Weak => Ok(0),
            _ if is_cbx => self.refuse_extern_cbx(symbol),
            None => Err(Fault::Refused(format!("no library defines `@{name}`"))),
            Some(address) => Ok(address),
        }
    }

    pub fn address_of_block(&mut self, function: Symbol, block: Block) -> Result<u64> {
        if let Some(&address) = self.symbols.blocks.get(&(function, block)) {
            return Ok(address);
        }
        let address = self.memory.allocate(Region::new(Role::Code, 0), 1)?;
        self.symbols.blocks.insert((function, block), address);
        Ok(address)
    }

    pub fn static_object(&mut self, symbol: Symbol) -> Result<u64> {
        match self.address_of(symbol)? {
            address if address == 0 || self.memory.object(address).is_ok() => Ok(address),
            _ => {
                let name = self.module.symbol(symbol).name();
                unsupported(format_args!("`@{name}` as a static object, since it is not `tagged` here"))
            }
        }
    }

    pub fn initialize_data(&mut self) -> Result {
        for (symbol, declared) in self.module.symbols() {
            if let Body::Data(data) = &declared.body {
                self.site = Site::Symbol(symbol);
                let address = self.address_of(symbol)?;
                let is_constant = matches!(declared.kind, SymbolKind::Data { constant: true, .. });
                Initializer { machine: self, is_constant }.whole(address, data)?;
            }
        }
        Ok(())
    }
}

struct Initializer<'a> {
    machine: &'a mut Machine,
    is_constant: bool,
}

impl Initializer<'_> {
    fn whole(&mut self, address: u64, data: &xlower_ir::Data) -> Result {
        self.part(address, data.layout, &data.init)?;
        if self.is_constant {
            self.machine.memory.make_constant(address);
        }
        Ok(())
    }

    /// The verifier's limit on nesting bounds the recursion.
    fn part(&mut self, address: u64, layout: LayoutId, literal: &Literal) -> Result {
        let layouts = &self.machine.module.layouts;
        let bits = match (literal, layouts.get(layout)) {
            (Literal::Zero, _) => return Ok(()),
            (Literal::Bytes(bytes), _) => return self.machine.memory.write(address, bytes),
            (Literal::Array(items), &Layout::Array { element, .. }) => {
                return (0..).zip(items).try_for_each(|(index, item)| {
                    self.part(address + index * layouts.size(element), element, item)
                });
            }
            (Literal::Struct(values), Layout::Struct(declared)) => {
                let mut fields =
                    values.iter().map(|(index, value)| (&declared.fields[*index as usize], value));
                return fields
                    .try_for_each(|(field, value)| self.part(address + field.offset, field.layout, value));
            }
            (Literal::Array(_) | Literal::Struct(_), _) => unreachable!("a verified literal fits its layout"),
            (&Literal::Bits(bits), _) => bits,
            (
                &Literal::Address { place: Place::Symbol(symbol), .. },
                Layout::Scalar(xlower_ir::Type::Ref),
            ) => self.machine.static_object(symbol)?,
            (&Literal::Address { place, addend }, _) => self.place(place)?.wrapping_add_signed(addend),
            (&Literal::Distance { to, from, addend }, _) => {
                let distance =
                    self.place(to)?.wrapping_sub(self.place(from)?).wrapping_add_signed(addend.into());
                if layouts.size(layout) == 4 && i32::try_from(distance as i64).is_err() {
                    return unsupported("this 32-bit distance, whose ends it puts too far apart");
                }
                distance
            }
            (Literal::Pointer(data), _) => {
                let region = Region::new(Role::Datum, layouts.size(data.layout));
                let object = self.machine.memory.allocate(region, layouts.align(data.layout))?;
                self.whole(object, data).map(|()| object)?
            }
        };
        self.machine
            .memory
            .write(address, &[bits.to_le_bytes(); 4].as_flattened()[..layouts.size(layout) as usize])
    }

    fn place(&mut self, place: Place) -> Result<u64> {
        match place {
            Place::Symbol(symbol) => self.machine.address_of(symbol),
            Place::Block(function, block) => self.machine.address_of_block(function, block),
        }
    }
}
