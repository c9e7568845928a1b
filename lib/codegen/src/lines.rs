//! Makes a function's line table, after its code is finished and so without any effect on it.
//!
//! The selector notes the IR instruction behind each machine instruction, and the encoder where each
//! of those starts. An instruction without a position shares that of the one before it in its block,
//! or else of the next. A block without any borrows a predecessor's, but not as a statement, so that
//! no step stops there on a line that did not run.

use crate::flow::Flow;
use crate::{Finished, Label};
use rustc_hash::FxHashMap;
use xlower_ir::entity::{EntityRef, PrimaryMap, SecondaryMap};
use xlower_ir::{Function, FunctionFlags, Inst, Loc, Opcode, SourcePos};
use xlower_machine::{CompiledFunction, LineRow, LineTable, MBlock, MachineFunction, Move};

/// The place in the IR's own text, if there is text.
pub type Locate<'a> = &'a (dyn Fn(Loc) -> Option<SourcePos> + Sync);

/// The start of a stretch of code. A number is the position of a machine instruction.
#[derive(Clone, Copy)]
pub enum Landmark {
    /// A label of the layout.
    Label(Label),
    /// An instruction, with the moves before it.
    Inst(usize),
    /// Code out of line that finishes an instruction's work.
    SlowPath(usize),
    /// The same for the prologue.
    StackOverflow,
    /// What follows a move.
    Moved(Move),
}

#[derive(Clone, Copy, PartialEq)]
struct Origin {
    position: SourcePos,
    is_statement: bool,
}

impl Origin {
    fn aside(self) -> Origin {
        Origin { is_statement: false, ..self }
    }
}

/// `None` if nothing says where the function came from.
pub fn table(
    function: &Function,
    flow: &Flow,
    code: &Finished,
    compiled: &CompiledFunction,
    landmarks: &[(u32, Landmark)],
    locate: Locate,
) -> Option<Box<LineTable>> {
    let (machine, symbol) = (code.function, code.unit.module.symbol(function.symbol()));
    let first_position = function.first_position();
    let declared = first_position.or_else(|| locate(symbol.loc))?;
    let own = |inst| match first_position {
        // To DWARF, line zero is no line.
        Some(_) => function.position(inst).filter(|position| position.line > 0),
        None => locate(function.loc(inst)),
    };
    let causes: Vec<Option<Inst>> = causes(function, machine).collect();
    let entry = machine.positions(machine.entry());
    let has_own = |&position: &usize| causes[position].and_then(own).is_some();
    let body_start = entry.clone().find(has_own).unwrap_or(entry.end - 1);

    // Glue stands on the line that it serves, which has its own code to stop at.
    let has_statements = !symbol.function_flags().contains(FunctionFlags::GLUE);
    let by_inst = inherit(function, flow, machine, own, declared, has_statements);
    let origin_of = |position: usize| {
        let cause = causes[position.max(body_start)].expect("only the parameters have no cause");
        by_inst[cause].expect("every instruction has inherited one")
    };

    let (mut rows, mut previous) = (Vec::new(), None);
    for &(offset, landmark) in landmarks {
        let (origin, started) = match landmark {
            Landmark::Label(label) if label.index() == 0 => (origin_of(0), None),
            // The code on an edge belongs to the terminator that takes it.
            Landmark::Label(label) => {
                (origin_of(machine.positions(code.layout.home(label)).end - 1).aside(), None)
            }
            Landmark::Inst(position) => (origin_of(position), Some(position)),
            Landmark::SlowPath(position) => (origin_of(position).aside(), None),
            Landmark::StackOverflow => (origin_of(0).aside(), None),
            Landmark::Moved(_) => continue,
        };
        let ends_prologue = started == Some(body_start);
        if previous.replace(origin) != Some(origin) || ends_prologue {
            let Origin { position, is_statement } = origin;
            let row = LineRow { offset, position, is_statement, ends_prologue, is_copy: false };
            rows.push((row, started.and_then(|position| causes[position])));
        }
    }
    drop_empty(&mut rows, compiled);
    Some(Box::new(LineTable { declared, rows: mark_copies(function, rows) }))
}

/// The IR instruction that each machine instruction stands for.
fn causes<'a>(function: &'a Function, machine: &'a MachineFunction) -> impl Iterator<Item = Option<Inst>> {
    machine.causes.iter().enumerate().map(move |(position, &cause)| {
        // A branch emits the comparison that it tests, which may be on a line of its own.
        let inst = cause.expand()?;
        let is_test =
            function.data(inst).opcode == Opcode::Branch && machine.causes.get(position + 1) == Some(&cause);
        let tested = function
            .prev_inst(inst)
            .filter(|&before| is_test && function.def_inst(function.args(inst)[0]) == Some(before));
        tested.or(Some(inst))
    })
}

/// Gives every instruction an origin.
fn inherit(
    function: &Function,
    flow: &Flow,
    machine: &MachineFunction,
    own: impl Fn(Inst) -> Option<SourcePos>,
    declared: SourcePos,
    is_statement: bool,
) -> SecondaryMap<Inst, Option<Origin>> {
    let own = |inst| own(inst).map(|position| Origin { position, is_statement });
    let (mut by_inst, mut last_of) = (SecondaryMap::new(), PrimaryMap::<MBlock, Origin>::new());
    for (place, data) in flow.order.iter() {
        let before = machine.preds(place).first().and_then(|&edge| last_of.get(machine.edges[edge].from));
        let borrowed = before.map_or(Origin { position: declared, is_statement }, |origin| origin.aside());
        let mut current = function.insts(data.block).find_map(own).unwrap_or(borrowed);
        for inst in function.insts(data.block) {
            current = own(inst).unwrap_or(current);
            by_inst[inst] = Some(current);
        }
        last_of.push(current);
    }
    by_inst
}

/// Drops the rows that cover no code, or only padding.
fn drop_empty(rows: &mut Vec<(LineRow, Option<Inst>)>, compiled: &CompiledFunction) {
    let mut padding = compiled.padding.iter().peekable();
    for (row, _) in rows.iter_mut() {
        while padding.next_if(|range| range.end <= row.offset).is_some() {}
        row.offset =
            padding.peek().filter(|range| range.start == row.offset).map_or(row.offset, |range| range.end);
    }
    rows.dedup_by(|later, earlier| {
        let replaces = later.0.offset == earlier.0.offset;
        if replaces {
            later.0.ends_prologue |= earlier.0.ends_prologue;
            *earlier = *later;
        }
        replaces
    });
    rows.pop_if(|(last, _)| last.offset as usize == compiled.code.len());
}

/// Finds the rows that start with a copy of the instruction that their line first started with.
/// What a lowering makes of one instruction shares its place in the text too, but does other things.
fn mark_copies(function: &Function, rows: Vec<(LineRow, Option<Inst>)>) -> Vec<LineRow> {
    let mut firsts = FxHashMap::default();
    let mark = |(row, cause): (LineRow, Option<Inst>)| {
        let Some(inst) = cause.filter(|_| row.is_statement) else { return row };
        let identity = (function.loc(inst), function.data(inst));
        let (offset, first) =
            *firsts.entry((row.position.file, row.position.line)).or_insert((row.offset, identity));
        LineRow { is_copy: offset != row.offset && first == identity, ..row }
    };
    rows.into_iter().map(mark).collect()
}
