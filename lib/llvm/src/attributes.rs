//! Attributes and calling conventions. Each is translated, known to be harmless to drop, or refused.

use crate::abi::Formal;
use crate::emit::Sign;
use crate::reader::Reader;
use crate::token::Token;
use crate::types::TypeId;
use crate::{Result, refuse};
use xlower_ir::{FunctionFlags, Loc};

/// What the attributes of a parameter or a result say about how it is passed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passed {
    pub extension: Option<Sign>,
    pub by_value: Option<TypeId>,
    pub align: Option<u32>,
    pub is_result_pointer: bool,
}

impl Passed {
    /// A direct call has its callee's attributes as well as its own.
    pub fn or(self, other: Passed) -> Passed {
        Passed {
            extension: self.extension.or(other.extension),
            by_value: self.by_value.or(other.by_value),
            align: self.align.or(other.align),
            is_result_pointer: self.is_result_pointer || other.is_result_pointer,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct FunctionAttributes {
    pub flags: FunctionFlags,
    pub align: Option<u32>,
}

impl Reader<'_> {
    /// Takes a calling convention, if one is there. On x86-64 `fastcc` and `coldcc` place
    /// arguments as C does.
    pub fn calling_convention(&mut self) -> Result<()> {
        let word = self.cursor.spelling;
        if self.cursor.token != Token::Word {
            return Ok(());
        }
        if matches!(word, "ccc" | "fastcc" | "coldcc" | "x86_64_sysvcc") {
            self.cursor.advance();
        } else if word.ends_with("cc") || word.ends_with("_kernel") || word.starts_with("cc") {
            return refuse(self.cursor.loc(), format_args!("the calling convention `{word}`"));
        }
        Ok(())
    }

    /// Reads the type of a parameter or an argument, and its attributes.
    pub fn formal(&mut self) -> Result<Formal> {
        let loc = self.cursor.loc();
        Ok(Formal { ty: self.value_type()?, passed: self.value_attributes()?, loc })
    }

    pub fn value_attributes(&mut self) -> Result<Passed> {
        let mut passed = Passed::default();
        loop {
            let (loc, word) = (self.cursor.loc(), self.cursor.spelling);
            match self.cursor.token {
                Token::Word => {}
                Token::String => {
                    self.string_attribute()?;
                    continue;
                }
                _ => return Ok(passed),
            }
            match word {
                _ if is_harmless_on_value(word) => {}
                "signext" => passed.extension = Some(Sign::Signed),
                "zeroext" => passed.extension = Some(Sign::Unsigned),
                "sret" => passed.is_result_pointer = true,
                "align" => {
                    self.cursor.advance();
                    let in_parentheses = self.cursor.eat(Token::OpenParen);
                    passed.align = Some(self.cursor.alignment()?);
                    if in_parentheses {
                        self.cursor.expect(Token::CloseParen)?;
                    }
                    continue;
                }
                "byval" => {
                    self.cursor.advance();
                    self.cursor.expect(Token::OpenParen)?;
                    passed.by_value = Some(self.sized_type()?);
                    self.cursor.expect(Token::CloseParen)?;
                    continue;
                }
                "alignstack" if self.is_for_aarch64() => {
                    self.cursor.advance();
                    self.cursor.expect(Token::OpenParen)?;
                    passed.align = Some(self.cursor.alignment()?);
                    self.cursor.expect(Token::CloseParen)?;
                    continue;
                }
                "inreg" | "nest" | "inalloca" | "preallocated" | "byref" | "alignstack" | "swiftself"
                | "swiftasync" | "swifterror" => return refuse_attribute(loc, word),
                _ => return Ok(passed),
            }
            self.cursor.advance();
            self.cursor.skip_parentheses()?;
        }
    }

    /// Reads `attributes #0 = { … }`.
    pub fn attribute_group(&mut self) -> Result<()> {
        self.cursor.advance();
        let name = self.cursor.expect(Token::AttributeGroup)?;
        self.cursor.expect(Token::Equals)?;
        self.cursor.expect(Token::OpenBrace)?;
        let mut attributes = self.attribute_groups.get(name).copied().unwrap_or_default();
        self.function_attributes(&mut attributes)?;
        if self.cursor.token == Token::Word {
            return refuse_attribute(self.cursor.loc(), self.cursor.spelling);
        }
        self.cursor.expect(Token::CloseBrace)?;
        self.attribute_groups.insert(name, attributes);
        Ok(())
    }

    /// Adds the attributes that stand next, of a function or a call, to `attributes`.
    pub fn function_attributes(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        loop {
            let (loc, word) = (self.cursor.loc(), self.cursor.spelling);
            match self.cursor.token {
                Token::AttributeGroup => {
                    // As in LLVM, a group that is never defined is empty.
                    let group = self.attribute_groups.get(word).copied().unwrap_or_default();
                    attributes.flags |= group.flags;
                    attributes.align = attributes.align.max(group.align);
                    self.cursor.advance();
                    continue;
                }
                Token::String => {
                    self.string_attribute()?;
                    continue;
                }
                Token::Word => {}
                _ => return Ok(()),
            }
            match word {
                "cold" | "noreturn" => attributes.flags |= FunctionFlags::COLD,
                "returns_twice" => attributes.flags |= FunctionFlags::RETURNS_TWICE,
                "align" => {
                    self.cursor.advance();
                    self.cursor.eat(Token::Equals);
                    attributes.align = Some(self.cursor.alignment()?);
                    continue;
                }
                _ if changes_code(word) => return refuse_attribute(loc, word),
                _ if is_harmless_on_function(word) => {}
                _ => return Ok(()),
            }
            self.cursor.advance();
            self.cursor.skip_parentheses()?;
        }
    }

    /// Takes `"key"` or `"key"="value"`. Most are tuning for LLVM's own passes.
    pub fn string_attribute(&mut self) -> Result<()> {
        let loc = self.cursor.loc();
        let key = self.cursor.string()?;
        let value = if self.cursor.eat(Token::Equals) { self.cursor.string()? } else { "" };
        let is_refused = match key {
            "use-soft-float" | "fentry-call" => value == "true",
            "patchable-function-entry" => value != "0",
            _ => changes_code(key),
        };
        if is_refused { refuse_attribute(loc, key) } else { Ok(()) }
    }
}

#[inline]
#[rustfmt::skip]
fn is_harmless_on_value(word: &str) -> bool {
    matches!(
        word,
        "noundef" | "nonnull" | "noalias" | "captures" | "nocapture" | "readonly" | "writeonly"
        | "readnone" | "dereferenceable" | "dereferenceable_or_null" | "range" | "returned" | "nofree"
        | "nofpclass" | "initializes" | "writable" | "dead_on_unwind" | "dead_on_return" | "immarg"
        | "elementtype" | "allocptr" | "allocalign" | "noext"
    )
}

/// Hints to the optimizer, and requests for checks that leave a correct program as it is.
#[rustfmt::skip]
fn is_harmless_on_function(word: &str) -> bool {
    matches!(
        word,
        "nounwind" | "uwtable" | "mustprogress" | "willreturn" | "memory" | "nofree" | "nosync"
        | "norecurse" | "nocallback" | "speculatable" | "nocreateundeforpoison" | "noinline"
        | "alwaysinline" | "inlinehint" | "optnone" | "optsize" | "minsize" | "optdebug" | "hot"
        | "allocsize" | "allockind" | "builtin" | "nobuiltin" | "convergent" | "noduplicate" | "nomerge"
        | "nooutline" | "noprofile" | "skipprofile" | "nonlazybind" | "nocf_check"
        | "null_pointer_is_valid" | "nodivergencesource" | "readnone" | "readonly" | "writeonly"
        | "argmemonly" | "inaccessiblememonly" | "inaccessiblemem_or_argmemonly" | "ssp" | "sspstrong"
        | "sspreq" | "strictfp" | "jumptable" | "vscale_range" | "optforfuzzing"
        | "disable_sanitizer_instrumentation"
    ) || word.starts_with("sanitize_") || word.starts_with("nosanitize_")
}

/// Function attributes that ask for code of a form that the code generator does not promise.
#[rustfmt::skip]
fn changes_code(word: &str) -> bool {
    matches!(
        word,
        "naked" | "alignstack" | "safestack" | "shadowcallstack" | "presplitcoroutine"
        | "speculative_load_hardening" | "fn_ret_thunk_extern" | "noredzone" | "noimplicitfloat"
        | "no_caller_saved_registers" | "split-stack" | "stackrealign" | "patchable-function"
        | "patchable-function-prefix" | "instrument-function-entry" | "instrument-function-exit"
        | "instrument-function-entry-inlined" | "instrument-function-exit-inlined"
    )
}

fn refuse_attribute<T>(loc: Loc, name: &str) -> Result<T> {
    refuse(loc, format_args!("the attribute `{name}`"))
}
