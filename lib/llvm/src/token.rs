//! The tokens of LLVM's text. Keywords are all [`Token::Word`], told apart by their spelling.
//! The cursor skips what lies between tokens.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(subpattern name = r"[-a-zA-Z$._0-9]+")]
#[logos(subpattern string = br#""[^"]*""#)]
pub enum Token {
    #[regex(r"[a-zA-Z_][a-zA-Z_0-9]*")]
    Word,
    #[regex(r"i[0-9]+", priority = 10)]
    IntType,
    #[regex(r"%((?&name)|(?&string))")]
    Local,
    #[regex(r"@((?&name)|(?&string))")]
    Global,
    #[regex(r"\$((?&name)|(?&string))")]
    Comdat,
    #[regex(r"((?&name)|(?&string)):")]
    Label,
    /// `!name`, `!7`, `!"text"`, or the `!` that opens a tuple.
    #[regex(r"!([-a-zA-Z$._0-9\\]*|(?&string))")]
    Metadata,
    #[regex(r"#[0-9]+")]
    AttributeGroup,
    #[regex(r"#dbg_[a-z_]+")]
    DebugRecord,
    /// An entry of a ThinLTO summary.
    #[regex(r"\^[0-9]+")]
    Summary,
    #[regex(r"-?[0-9]+")]
    Integer,
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    Decimal,
    #[regex(r"0x[KLMHR]?[0-9a-fA-F]+")]
    HexFloat,
    #[regex(r"(?&string)")]
    String,
    #[regex(r"c(?&string)")]
    Bytes,
    #[token("=")]
    Equals,
    #[token(",")]
    Comma,
    #[token("*")]
    Star,
    #[token("...")]
    Ellipsis,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token("<")]
    OpenAngle,
    #[token(">")]
    CloseAngle,
    Invalid,
    End,
}

impl Token {
    /// How an error names it, after "expected".
    pub fn description(self) -> &'static str {
        match self {
            Token::Word => "a keyword",
            Token::IntType => "an integer type",
            Token::Local => "a `%` name",
            Token::Global => "an `@` name",
            Token::Comdat => "a `$` name",
            Token::Label => "a label",
            Token::Metadata => "metadata",
            Token::AttributeGroup => "an attribute group",
            Token::DebugRecord => "a debug record",
            Token::Summary => "a summary entry",
            Token::Integer => "an integer",
            Token::Decimal | Token::HexFloat => "a float",
            Token::String | Token::Bytes => "a string",
            Token::Equals => "`=`",
            Token::Comma => "`,`",
            Token::Star => "`*`",
            Token::Ellipsis => "`...`",
            Token::OpenParen => "`(`",
            Token::CloseParen => "`)`",
            Token::OpenBracket => "`[`",
            Token::CloseBracket => "`]`",
            Token::OpenBrace => "`{`",
            Token::CloseBrace => "`}`",
            Token::OpenAngle => "`<`",
            Token::CloseAngle => "`>`",
            Token::Invalid => "a stray character",
            Token::End => "the end of the input",
        }
    }
}
