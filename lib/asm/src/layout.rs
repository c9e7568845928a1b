//! Assembles a block: encodes its instructions, finds its labels, and sizes the jumps between them.

use crate::encode::{Encoding, encodings};
use crate::operand::{Operand, signed};
use crate::parse::{self, Item, Prefix, is_decimal};
use crate::{LineResult, names};
use iced_x86::Instruction;
use rustc_hash::FxHashMap;
use xlower_ir::{AsmText, Diagnostic, Loc};

/// After this many rounds every jump that can be is made long, which keeps relaxation linear.
const MOST_ROUNDS: usize = 16;

pub struct Assembled {
    /// They mean the same wherever they are put.
    pub bytes: Vec<u8>,
    pub steps: Vec<Step>,
}

/// An instruction, and the line that it is on. The target of a jump is only in the bytes.
pub struct Step {
    pub instruction: Instruction,
    pub loc: Loc,
}

pub fn assemble(lines: &[AsmText]) -> Result<Assembled, Diagnostic> {
    let mut block = Block::default();
    for line in lines {
        block.add_line(line).map_err(|message| Diagnostic::new(line.loc, message))?;
    }
    if let Some((_, loc)) = block.prefix {
        return Err(Diagnostic::new(loc, "a prefix needs an instruction after it"));
    }
    let mut jumps = Vec::new();
    for (from, piece) in block.pieces.iter().enumerate() {
        if let Some(label) = piece.label {
            let to = block.find(label, from).map_err(|message| Diagnostic::new(piece.loc, message))?;
            jumps.push(Jump { from, to });
        }
    }
    relax(&mut block.pieces, &jumps)?;
    let bytes = block.pieces.iter().flat_map(|piece| &piece.encoding.bytes).copied().collect();
    let step = |piece: &Piece| Step { instruction: piece.encoding.instruction, loc: piece.loc };
    Ok(Assembled { bytes, steps: block.pieces.iter().map(step).collect() })
}

struct Piece<'t> {
    encoding: Encoding,
    /// What a short jump can grow into.
    longer: Option<Encoding>,
    label: Option<&'t str>,
    loc: Loc,
}

/// By the positions of pieces.
struct Jump {
    from: usize,
    to: usize,
}

#[derive(Default)]
struct Block<'t> {
    pieces: Vec<Piece<'t>>,
    /// The pieces that each label stands before. Only a number can have several.
    labels: FxHashMap<&'t str, Vec<usize>>,
    prefix: Option<(Prefix, Loc)>,
}

impl<'t> Block<'t> {
    fn add_line(&mut self, line: &'t AsmText) -> LineResult<()> {
        for item in parse::items(&line.text)? {
            match item {
                Item::Instruction(name, operands) => self.add_instruction(name, &operands, line.loc)?,
                _ if self.prefix.is_some() => return Err("a prefix needs an instruction after it".to_owned()),
                Item::Prefix(prefix) => self.prefix = Some((prefix, line.loc)),
                Item::Label(name) => self.add_label(name)?,
            }
        }
        Ok(())
    }

    fn add_instruction(&mut self, name: &str, operands: &[Operand<'t>], loc: Loc) -> LineResult<()> {
        let prefix = self.prefix.take().map(|(prefix, _)| prefix);
        let mut encodings = encodings(prefix, name, operands)?.into_iter();
        let encoding = encodings.next().expect("there is at least one");
        let longer = encodings.find(|other| other.distance_size > encoding.distance_size);
        let label = if let [Operand::Label(label)] = *operands { Some(label) } else { None };
        self.pieces.push(Piece { encoding, longer, label, loc });
        Ok(())
    }

    fn add_label(&mut self, name: &'t str) -> LineResult<()> {
        if names::register(name).is_some() {
            return Err(format!("`{name}` is a register, so it cannot be a label"));
        }
        let places = self.labels.entry(name).or_default();
        if !places.is_empty() && !is_decimal(name) {
            return Err(format!("the label `{name}` is defined twice"));
        }
        places.push(self.pieces.len());
        Ok(())
    }

    /// The piece that a label means to the jump at `from`.
    fn find(&self, label: &str, from: usize) -> LineResult<usize> {
        let number = label.strip_suffix(['f', 'b']).filter(|number| is_decimal(number));
        let places = self.labels.get(number.unwrap_or(label)).map_or(&[][..], Vec::as_slice);
        let (before, after) = places.split_at(places.partition_point(|&place| place <= from));
        let (place, whereabouts) = match number {
            None => (places.first(), "in this block"),
            Some(_) if label.ends_with('f') => (after.first(), "after this line"),
            Some(_) => (before.last(), "before this line"),
        };
        place.copied().ok_or_else(|| format!("there is no label `{}` {whereabouts}", number.unwrap_or(label)))
    }
}

/// Every jump starts short, and grows if its label is out of reach, until none does.
fn relax(pieces: &mut [Piece], jumps: &[Jump]) -> Result<(), Diagnostic> {
    for round in 0.. {
        let mut offsets = vec![0];
        for piece in &*pieces {
            offsets.push(offsets[offsets.len() - 1] + piece.encoding.bytes.len() as i64);
        }
        let mut grew = false;
        for &Jump { from, to } in jumps {
            let (piece, distance) = (&mut pieces[from], offsets[to] - offsets[from + 1]);
            let Encoding { bytes, distance_size, .. } = &mut piece.encoding;
            let field = bytes.len() - *distance_size;
            bytes[field..].copy_from_slice(&distance.to_le_bytes()[..*distance_size]);
            let reaches = signed(distance.into(), 8 * *distance_size as u32) == Some(distance);
            if let Some(longer) = piece.longer.take_if(|_| !reaches || round == MOST_ROUNDS) {
                (piece.encoding, grew) = (longer, true);
            } else if !reaches {
                let name = names::spell(piece.encoding.instruction.mnemonic());
                return Err(Diagnostic::new(piece.loc, format!("the label is too far away for `{name}`")));
            }
        }
        if !grew {
            break;
        }
    }
    Ok(())
}
