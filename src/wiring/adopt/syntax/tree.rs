//! The tree of a parsed shell script: commands, and the words that they are made of.

use std::rc::Rc;

/// The kind of shell that runs a script.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    /// `sh`. It may be dash, so nothing of bash's own is followed.
    Posix,
    Bash,
}

/// Anything that a shell can run, and that ends with an exit status.
pub(crate) enum Command {
    /// `NAME=value program argument`, where either half may be missing.
    Simple { assignments: Vec<Assignment>, words: Vec<Word> },
    /// `export NAME=value`
    Export(Vec<Assignment>),
    /// `local NAME=value`
    Local(Vec<Assignment>),
    /// One test within `[[ ]]`. Its words are not split at blanks.
    Test(Vec<Word>),
    /// `a; b; c`
    Sequence(Vec<Command>),
    /// `a && b || c`: the first command, and each later one with the operator before it.
    AndOr(Box<Command>, Vec<(Operator, Command)>),
    /// `! a`
    Not(Box<Command>),
    /// `a | b`
    Pipeline(Vec<Command>),
    /// `( a )`
    Subshell(Box<Command>),
    /// Each branch's condition and body. The condition of an `else` is [`Command::SUCCESS`].
    If(Vec<(Command, Command)>),
    /// The word to match, and each branch's patterns and body.
    Case(Word, Vec<(Vec<Word>, Command)>),
    /// The definition of a function: its name and body.
    Function(String, Rc<Command>),
    /// A command with a redirection.
    Redirected(Box<Command>, Redirect),
    /// A command that adoption cannot follow, and the reason to give if the script reaches it.
    Unsupported(String),
}

impl Command {
    /// A command that does nothing, and succeeds.
    pub(crate) const SUCCESS: Self = Self::Sequence(Vec::new());
}

/// What joins two commands, of which the second may be skipped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    /// `&&`
    And,
    /// `||`
    Or,
}

/// What a redirection does to a command.
pub(crate) enum Redirect {
    /// `>/dev/null` or `>&2`
    DropOutput,
    /// `2>&1`
    ErrorsToOutput,
    /// `</dev/null`
    NoInput,
    /// `>/dev/tcp/HOST/PORT`, for which bash opens a connection.
    Connect(Stream, Word),
}

/// Which of a command's descriptors is redirected.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Input,
    Output,
    /// One from 3 to 9.
    Extra,
}

/// `NAME=value`
pub(crate) struct Assignment {
    pub name: String,
    pub value: Assigned,
}

/// The right side of an assignment.
pub(crate) enum Assigned {
    /// As in `export NAME`.
    Nothing,
    Scalar(Word),
    /// As in `NAME=(a b)`.
    Array(Vec<Word>),
}

/// One word of a command, such as `-p"$PASSWORD"`, before it is expanded.
pub(crate) type Word = Vec<Piece>;

/// A part of a word.
pub(crate) struct Piece {
    pub kind: PieceKind,
    /// A quoted piece is not split at blanks, and has no wildcards.
    pub is_quoted: bool,
}

impl Piece {
    /// A piece that stands for `text` itself.
    pub(crate) fn text(text: &str, is_quoted: bool) -> Self {
        Self { kind: PieceKind::Text(text.into()), is_quoted }
    }
}

/// What a part of a word expands to.
pub(crate) enum PieceKind {
    Text(String),
    /// `$NAME`, `$1` or `$?`
    Variable(String),
    /// `${NAME:-word}`
    Default(String, Word),
    /// `${NAME[@]}`, or `$@` under the name `@`.
    Items(String),
    /// `$(command)`
    Substitution(Command),
}

/// Whether `text` can be the name of a variable.
pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_character)
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
