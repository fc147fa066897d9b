//! Parses a regex into the form that is compiled, and looks at what it can match.

use std::convert::Infallible;

use regex_syntax::ast::{self, Ast, ClassSetItem};
use regex_syntax::hir::{self, Class, Hir, HirKind};

/// The number of code points in Unicode.
const WIDEST_CLASS: u64 = 0x11_0000;
/// A little over the code points in `\w`.
const WORD_CLASS: u64 = 150_000;

/// How a regex is read and used.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flags {
    pub ignore_case: bool,
    /// The text need not be UTF-8, so `(?-u)\xff` is allowed.
    pub on_bytes: bool,
    /// The first group is wanted. Other groups only cost memory, and are always dropped.
    pub extracts: bool,
}

/// Parses `pattern`. Folding case is slow, so the code points that need it are taken from
/// `fold_budget`, and the regex is refused if that runs out.
pub(crate) fn parse(pattern: &str, flags: Flags, fold_budget: &mut u64) -> Result<Hir, String> {
    let pattern = with_crlf_line_ends(pattern);
    let ast = ast::parse::Parser::new().parse(&pattern);
    let ast = ast.map_err(|error| format!("bad regex: {}", error.kind()))?;
    if flags.ignore_case || sets_flag(&pattern, 'i') {
        let Ok(folded) = ast::visit(&ast, ClassWidths(0));
        *fold_budget = fold_budget.checked_sub(folded).ok_or(
            "the config's regexes ignore case in too many wide classes; narrow them, or drop (?i)",
        )?;
    }
    let mut translator = hir::translate::TranslatorBuilder::new();
    let translator = translator.case_insensitive(flags.ignore_case).utf8(!flags.on_bytes);
    let hir = translator.build().translate(&pattern, &ast);
    let hir = hir.map_err(|error| format!("bad regex: {}", error.kind()))?;
    let kept_groups = if flags.extracts { 1 } else { 0 };
    Ok(without_groups(hir, kept_groups))
}

/// Whether the regex could match a text that has only the characters in `alphabet`.
pub(crate) fn may_match_within(hir: &Hir, alphabet: &[u8]) -> bool {
    let may_match = |part: &Hir| may_match_within(part, alphabet);
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => true,
        HirKind::Literal(literal) => literal.0.iter().all(|byte| alphabet.contains(byte)),
        HirKind::Class(Class::Unicode(class)) => class.iter().any(|range| {
            alphabet.iter().any(|byte| (range.start()..=range.end()).contains(&char::from(*byte)))
        }),
        HirKind::Repetition(repeated) => repeated.min == 0 || may_match(&repeated.sub),
        HirKind::Capture(group) => may_match(&group.sub),
        HirKind::Concat(parts) => parts.iter().all(may_match),
        HirKind::Alternation(parts) => parts.iter().any(may_match),
    }
}

/// Counts the characters and classes in a regex, with each counted repeat written out: `a{3}b` has
/// four. At worst a search is at every one of these positions at once.
pub(crate) fn positions(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeated) => {
            let copies = repeated.max.unwrap_or(repeated.min).max(1);
            positions(&repeated.sub).saturating_mul(copies as usize)
        }
        HirKind::Capture(group) => positions(&group.sub),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(positions).fold(0, usize::saturating_add)
        }
    }
}

/// Removes the capture groups whose number is above `kept`. What they match stays.
fn without_groups(hir: Hir, kept: u32) -> Hir {
    if hir.properties().explicit_captures_len() == 0 {
        return hir;
    }
    let strip = |part: Hir| without_groups(part, kept);
    match hir.into_kind() {
        HirKind::Capture(group) if group.index > kept => strip(*group.sub),
        HirKind::Capture(group) => {
            Hir::capture(hir::Capture { sub: strip(*group.sub).into(), ..group })
        }
        HirKind::Repetition(repeated) => {
            Hir::repetition(hir::Repetition { sub: strip(*repeated.sub).into(), ..repeated })
        }
        HirKind::Concat(parts) => Hir::concat(parts.into_iter().map(strip).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.into_iter().map(strip).collect()),
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Class(class) => Hir::class(class),
        HirKind::Look(look) => Hir::look(look),
    }
}

/// An upper bound on the code points that folding a pattern's classes goes through.
struct ClassWidths(u64);

impl ast::Visitor for ClassWidths {
    type Output = u64;
    type Err = Infallible;

    fn finish(self) -> Result<u64, Infallible> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), Infallible> {
        if let Ast::ClassUnicode(_) = ast {
            self.0 += WIDEST_CLASS;
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        self.0 += match item {
            ClassSetItem::Empty(_) | ClassSetItem::Union(_) | ClassSetItem::Literal(_) => 1,
            ClassSetItem::Range(range) => u64::from(range.end.c) - u64::from(range.start.c),
            ClassSetItem::Ascii(class) if !class.negated => 128,
            ClassSetItem::Perl(class) if !class.negated => WORD_CLASS,
            _ => WIDEST_CLASS,
        };
        Ok(())
    }

    fn visit_class_set_binary_op_pre(
        &mut self,
        _: &ast::ClassSetBinaryOp,
    ) -> Result<(), Infallible> {
        self.0 += WIDEST_CLASS;
        Ok(())
    }
}

/// Whether `pattern` may turn on the flag `wanted`, as `(?i)` does. A false yes does no harm.
fn sets_flag(pattern: &str, wanted: char) -> bool {
    pattern
        .split("(?")
        .skip(1)
        .any(|flags| flags.chars().take_while(char::is_ascii_alphabetic).any(|c| c == wanted))
}

/// Rewrites `pattern` so that `(?m)$` matches before a CR too. The `R` flag alone would also stop
/// `.` from matching a CR.
fn with_crlf_line_ends(pattern: &str) -> String {
    if !sets_flag(pattern, 'm') {
        return pattern.into();
    }
    let mut rewritten = String::new();
    let mut open_classes = 0_usize;
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '$' && open_classes == 0 {
            rewritten.push_str("(?:$|(?R:$))");
            continue;
        }
        rewritten.push(c);
        match c {
            '\\' => rewritten.extend(chars.next()),
            '[' => {
                open_classes += 1;
                // A `]` that comes first in a class is one of its members.
                rewritten.extend(chars.next_if_eq(&'^'));
                rewritten.extend(chars.next_if_eq(&']'));
            }
            ']' => open_classes = open_classes.saturating_sub(1),
            _ => {}
        }
    }
    rewritten
}
