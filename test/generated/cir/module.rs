//! The top level of a program: its types, tags, globals and functions.

use std::rc::Rc;

use super::statements::Style;
use super::types::{BOX, Channel, Constructor, Field, I64, Key, Reach, Signature, Tag, Ty};
use super::writer::{Context, Named, Origin, Writer};
use crate::harness::Program;
use crate::list;
use crate::values::Choose;

/// More than the inference of control has bits for.
const MANY_TAGS: usize = 64;

/// How large a program is. Most are small: they cost little, and leave the optimizer more that it can do.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Scale {
    #[default]
    Small,
    Medium,
    Large,
}

pub fn generate(seed: u64) -> Program {
    let mut writer = Writer::new(seed);
    let is_lean = writer.rng.bool();
    if is_lean {
        writer.may_trap = true;
        writer.lean_program();
    } else {
        writer.rich_program();
    }
    // The room beyond the tanks is for values of type `ptr` to point into.
    let bytes = 4 * writer.fuel_tanks + 256;
    let rounds = if writer.scale == Scale::Small && !is_lean { 2 } else { 3 };
    let calls = "  call @round()\n".repeat(rounds);
    let main = format!("export fun \"c\" @main() -> i32 {{\n{calls}  return 0\n}}");
    let text = format!(
        "{}\n{main}\n\ndata @fuel = [{bytes} x i8] zero\nconst @fuel_bytes = i64 {bytes}\n",
        writer.module
    );
    Program { text: with_prelude(text), may_trap: writer.may_trap, output: None }
}

/// Leaves out the prelude's functions that nothing calls. Each calls only those before it.
fn with_prelude(mut text: String) -> String {
    for part in include_str!("../Inputs/prelude.cir").rsplit("\n\n") {
        let name = part.strip_prefix("fun ").and_then(|rest| rest.get(rest.find('@')?..=rest.find('(')?));
        if name.is_none_or(|name| text.contains(name)) {
            text = format!("{part}\n\n{text}");
        }
    }
    text
}

impl Writer {
    fn rich_program(&mut self) {
        self.scale = match self.rng.u32(..100) {
            0 => Scale::Large,
            1..11 => Scale::Medium,
            _ => Scale::Small,
        };
        self.may_trap = self.rng.one_in(4);
        if self.scale > Scale::Small && self.rng.one_in(6) {
            self.use_up_tag_bits();
        }
        self.declare_types_and_tags();
        self.define_functions();
    }

    fn use_up_tag_bits(&mut self) {
        let tags: Vec<_> =
            (0..self.rng.usize(MANY_TAGS - 6..MANY_TAGS)).map(|_| self.fresh("!spare")).collect();
        self.top_level(|writer| {
            tags.iter().for_each(|tag| writer.line(format!("tag {tag}() -> ()")));
            writer.body("fun @never_called()", &[], |writer| {
                tags.iter().for_each(|tag| writer.line(format!("control {tag}()")));
            });
        });
    }

    fn declare_types_and_tags(&mut self) {
        let fields = vec![Field { ty: I64, is_mut: true }];
        self.declare_data(vec![Constructor { name: "$box".to_owned(), fields }]);
        self.types.push(Ty::Array(Rc::new(BOX)));
        use Reach::*;
        let reaches = self.rng.pick(&[
            &[][..],
            &[Returns, Drops],
            &[Drops, Drops, Returns],
            &[CapturesOnce, Drops, CapturesOnce],
            &[CapturesMany, CapturesMany],
            &[CapturesMany, Drops, CapturesMany],
            &[CapturesMany, CapturesOnce, Drops, Returns, CapturesMany],
        ]);
        let most = if self.scale == Scale::Small { self.rng.usize(1..=2) } else { reaches.len() };
        for &reach in reaches.iter().take(most) {
            if self.scale > Scale::Small || self.rng.one_in(3) {
                self.declare_type();
            }
            self.declare_tag(reach);
        }
        for _ in 0..self.rng.usize(if self.scale == Scale::Large { 3..7 } else { 0..2 }) {
            self.declare_type();
        }
        for ty in self.types.clone() {
            let name = self.fresh("@global");
            self.module += &format!("global {name}\n");
            self.globals.push(Named { name, ty, origin: Origin::Computed });
        }
    }

    fn declare_tag(&mut self, reach: Reach) {
        let is_first = self.channels.iter().all(|channel| channel.tag.reach != reach);
        let has_capturing_handlers = reach > Reach::Drops && (is_first || self.rng.one_in(3));
        let (name, sent, reply) = (self.fresh("!tag"), self.some_types(2), self.some_types(2));
        self.module += &format!("tag {name}({}) -> ({})\n", list(&sent), list(&reply));
        let tag = Rc::new(Tag { name, sent, reply, reach, has_capturing_handlers });
        if self.rng.one_in(4) {
            self.channels.push(Channel { tag: tag.clone(), key: Key::Shared });
        }
        self.channels.push(Channel { tag, key: Key::Null });
    }

    fn random_signature(&mut self) -> Signature {
        let (mut sends, rarity) = (self.channels.clone(), self.rng.u32(1..5));
        sends.retain(|_| self.rng.one_in(rarity));
        Signature { params: self.some_types(3), results: self.some_types(2), sends }
    }

    fn declare_type(&mut self) {
        let capturing = self.channels.iter().filter(|channel| channel.tag.has_capturing_handlers);
        let capturing = self.rng.choice(capturing.map(|channel| channel.tag.clone()).collect::<Vec<_>>());
        let ty = match (self.rng.u32(..9), capturing) {
            (0, _) => Ty::Array(Rc::new(self.any_type())),
            (1, _) => Ty::Var(Rc::new(self.scalar_type())),
            (2 | 3, _) => {
                let constructors = (0..self.rng.usize(1..4)).map(|tag| self.constructor(tag > 0)).collect();
                return self.declare_data(constructors);
            }
            (4 | 5, Some(tag)) => {
                let signature = Rc::new(Signature { params: tag.reply.clone(), ..self.random_signature() });
                Ty::Var(Rc::new(Ty::Cont { signature, is_multi: tag.reach == Reach::CapturesMany }))
            }
            _ => {
                let signature = self.random_signature();
                self.declare_function(signature)
            }
        };
        self.types.push(ty);
    }

    fn constructor(&mut self, may_recur: bool) -> Constructor {
        let mut types = self.some_types(3);
        types.extend((may_recur && self.rng.bool()).then_some(Ty::Data(self.data_types.len())));
        let fields = types.into_iter().map(|ty| Field { ty, is_mut: self.rng.bool() }).collect();
        Constructor { name: self.fresh("$make"), fields }
    }

    /// Its observer follows no reference, since objects may form cycles.
    fn declare_data(&mut self, constructors: Vec<Constructor>) {
        let (index, ty) = (self.data_types.len(), Ty::Data(self.data_types.len()));
        self.module += &format!("type {ty} {{ {} }}\n", list(&constructors));
        self.data_types.push(constructors);
        self.types.push(ty.clone());
        let object = self.name(&ty);
        self.top_level(|writer| {
            writer.body(format!("fun @observe.data{index}({object}: {ty})"), &[], |writer| {
                writer.match_on(&object, false, |writer, fields| {
                    fields
                        .iter()
                        .filter(|field| field.ty.is_plain_scalar())
                        .for_each(|field| writer.observe(field));
                });
            });
        });
    }

    fn declare_function(&mut self, signature: Signature) -> Ty {
        let (name, ty) = (self.fresh(&format!("@f{}_", self.seed)), Ty::Fun(Rc::new(signature)));
        self.functions.push(Named { name, ty: ty.clone(), origin: Origin::Computed });
        ty
    }

    fn define_functions(&mut self) {
        for _ in 0..if self.scale == Scale::Small { 1 } else { 2 } {
            let signature = self.random_signature();
            self.declare_function(signature);
        }
        let (functions, is_open) = (self.functions.clone(), self.rng.one_in(5));
        for (index, function) in functions.iter().rev().enumerate() {
            let linkage = if is_open && index == 0 { "export " } else { "" };
            let size = self.rng.usize(match (self.scale, index) {
                (Scale::Large, 0..3) => 10..50,
                (Scale::Medium, 0) => 10..30,
                (Scale::Small, 0) => 3..9,
                (Scale::Small, _) => 0..2,
                _ => 1..8,
            });
            self.style = Style::random(&mut self.rng);
            self.top_level(|writer| {
                writer.define(&format!("{linkage}fun {function}"), function.signature(), |writer| {
                    writer.random_body(size)
                });
            });
        }
        self.top_level(|writer| {
            writer.body("fun @round()", &[], |writer| {
                writer.context = Context::default();
                for function in functions.iter().rev() {
                    writer.line("ccall @refuel()");
                    writer.call_shielded(function, if writer.scale == Scale::Small { 0 } else { 2 });
                    writer.print();
                }
            });
        });
    }
}
