//! Models `grep`. A search in an answer or a file becomes a rule, with the pattern in our syntax.
//!
//! grep matches line by line, and in its basic regexes `+`, `?`, `|`, `(` and `{` are plain text.

use super::call::{Call, Exit, Status};
use super::flags::{Flags, Style};
use super::{files, nc, redis};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Fact;
use crate::wiring::adopt::symbols::{Symbol, escape};
use crate::yaml::{Node, node};

const FLAGS: &str = "-q|--quiet|--silent -s|--no-messages -i|--ignore-case -x|--line-regexp \
    -E|--extended-regexp -F|--fixed-strings -e|--regexp=";
/// A regex can take far longer over a byte than a copy does.
const COST_OF_A_SEARCHED_BYTE: usize = 32;

/// The kinds of pattern: grep's default, `-E` and `-F`.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Basic,
    Extended,
    Fixed,
}

/// What one call of grep looks for.
struct Search {
    /// The regex, in our syntax, that a line must match.
    regex: String,
    /// The text to look for, if the search is no more than that.
    literal: Option<String>,
}

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, FLAGS)?;
    let (patterns, paths): (Vec<_>, _) = match (flags.has("-e"), &flags.operands[..]) {
        (true, paths) => (flags.all("-e").collect(), paths),
        (false, [pattern, paths @ ..]) => (vec![pattern], paths),
        (false, []) => return Err("grep is given no pattern".into()),
    };
    let search = Search::new(call, &flags, &patterns)?;
    let regex = call.simulation.compile(&search.regex)?;
    // Such a search would turn on whether there is any line at all, which no rule can tell.
    if regex.is_match("") {
        return Err(format!("grep's pattern {} matches an empty line", search.regex));
    }
    let input = match paths {
        [] => Some(call.stdin.clone()),
        [path] => files::content(path, call.simulation)?,
        [_, second, ..] => return Err(format!("grep is given a second file, {second}")),
    };
    let Some(input) = input else {
        return Ok(Exit::FAILURE);
    };
    // What grep prints if it finds a line, where that is known.
    let mut lines = None;
    let is_found = match call.simulation.symbols.sole_symbol(input.trim_end_matches('\n')).cloned()
    {
        Some(Symbol::Body(target)) => {
            let file = call.simulation.targets[target].file();
            if let Some(path) = file.filter(|path| call.simulation.container.may_be_log(path)) {
                return Err(format!("{path} may be a log that outgrows what the sidecar reads"));
            }
            let found = Symbol::Lines(target, search.regex.clone());
            lines = Some(call.simulation.symbols.text_for(found) + "\n");
            call.simulation.decide(target, Fact::Holds(search.rule()))
        }
        Some(Symbol::Lines(target, earlier)) => {
            call.simulation.decide(target, Fact::Holds(search.rule_after(&earlier)?))
        }
        Some(Symbol::TcpReply(address, sent, timeout)) => {
            call.timeout = call.timeout.min(timeout);
            let not_fixed = format!(
                "the pattern {} is not fixed text, which a search of nc's reply needs",
                search.regex
            );
            nc::reply_contains(call, &address, &sent, &search.literal.ok_or(not_fixed)?)?
        }
        Some(Symbol::RedisFields(target)) => redis::fields_match(call, target, &search.regex)?,
        Some(Symbol::RedisRole(target)) => redis::role_matches(call, target, &search.regex)?,
        Some(Symbol::ErrorReply(good)) if redis::misses_errors(call, &search.regex, good)? => false,
        _ => {
            call.simulation
                .spend(call.simulation.symbols.full_size(&input) * COST_OF_A_SEARCHED_BYTE)?;
            let matching = |text: &str| -> String {
                let found = text.split('\n').filter(|line| regex.is_match(line));
                found.flat_map(|line| [line, "\n"]).collect()
            };
            lines = call.literal(&input).ok().map(|text| matching(&text));
            call.simulation.test_text(&input, |text| !matching(text).is_empty())?
        }
    };
    let stdout = if is_found && !flags.has("-q") {
        lines.unwrap_or_else(|| call.unmodelled_output())
    } else {
        String::new()
    };
    Ok(Exit { status: Status::of(is_found), stdout })
}

impl Search {
    /// Joins the patterns into one regex, and applies `-x` and `-i`.
    fn new(call: &Call, flags: &Flags, patterns: &[&str]) -> OrReason<Self> {
        let syntax = match (
            flags.has("-E") || call.name == "egrep",
            flags.has("-F") || call.name == "fgrep",
        ) {
            (false, false) => Syntax::Basic,
            (true, false) => Syntax::Extended,
            (false, true) => Syntax::Fixed,
            (true, true) => return Err("grep is given both -E and -F".into()),
        };
        let patterns =
            patterns.iter().map(|pattern| call.literal(pattern)).collect::<OrReason<Vec<_>>>()?;
        let regexes = patterns.iter().map(|pattern| {
            translate(pattern, syntax).ok_or(format!("grep's pattern {pattern} is not supported"))
        });
        let mut regex = regexes.collect::<OrReason<Vec<_>>>()?.join("|");
        if flags.has("-x") {
            regex = format!("^(?:{regex})$");
        }
        if flags.has("-i") {
            regex.insert_str(0, "(?i)");
        }
        let unescaped = if syntax == Syntax::Fixed {
            patterns[0].clone()
        } else {
            patterns[0].replace('\\', "")
        };
        Ok(Self { literal: (regex::escape(&unescaped) == regex).then_some(unescaped), regex })
    }

    /// The config's rule that holds if some line of the answer matches.
    fn rule(&self) -> Node {
        match &self.literal {
            // A rule with no subject sees the body without the blanks around it.
            Some(text) if text.trim() == text => node!({"contains": (escape(text))}),
            _ => node!({"regex": ".+", "matches": (escape(&self.regex)), "exists": true}),
        }
    }

    /// The rule that holds if some line matches both this search and an `earlier` one.
    fn rule_after(&self, earlier: &str) -> OrReason<Node> {
        // One regex picks lines from the whole answer. There an anchor would mean another place,
        // and a class could match a newline.
        let can_pick_lines = |regex: &str| !regex.contains(['^', '$', '[']);
        let (picker, other) = if can_pick_lines(earlier) {
            (earlier, &*self.regex)
        } else if can_pick_lines(&self.regex) {
            (&*self.regex, earlier)
        } else {
            return Err(format!(
                "the patterns {earlier} and {} both have an anchor or a character class",
                self.regex
            ));
        };
        Ok(
            node!({"regex": (format!("(.*(?:{picker}).*)")), "matches": (escape(other)), "exists": true}),
        )
    }
}

/// The same regex in our syntax, or `None` for any form on which greps or locales differ.
fn translate(pattern: &str, syntax: Syntax) -> Option<String> {
    if !pattern.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        return None;
    }
    if syntax == Syntax::Fixed {
        return Some(regex::escape(pattern));
    }
    let mut regex = String::new();
    let mut rest = pattern;
    // Whether a `*` may follow what was just read, and whether a `^` may.
    let mut can_repeat = false;
    let mut is_at_start = true;
    while !rest.is_empty() {
        let is_escaped = rest.starts_with('\\');
        let (token, after) = rest[usize::from(is_escaped)..].split_at_checked(1)?;
        rest = after;
        let is_operator = match token {
            // A basic regex needs a backslash to make these operators, and an extended one not to.
            "+" | "?" | "|" | "(" | ")" | "{" | "}" => is_escaped == (syntax == Syntax::Basic),
            "." | "*" | "[" | "^" | "$" => !is_escaped,
            "]" | "\\" | "\"" | "/" | "-" | ":" => false,
            _ if is_escaped => return None,
            _ => false,
        };
        let operator = if is_operator { token } else { "" };
        let branch_ends = if syntax == Syntax::Basic { [r"\|", r"\)"] } else { ["|", ")"] };
        let is_at_end = rest.is_empty() || branch_ends.iter().any(|end| rest.starts_with(end));
        match operator {
            "" => regex += &regex::escape(token),
            "*" | "+" | "?" if can_repeat => regex += token,
            "{" if can_repeat => {
                let (bounds, after) =
                    rest.split_once(if syntax == Syntax::Basic { r"\}" } else { "}" })?;
                let is_bounds = bounds.starts_with(|c: char| c.is_ascii_digit())
                    && bounds.chars().all(|c| c.is_ascii_digit() || c == ',');
                if !is_bounds {
                    return None;
                }
                regex += &format!("{{{bounds}}}");
                rest = after;
            }
            "[" => {
                let (class, after) = class(rest)?;
                regex += &class;
                rest = after;
            }
            "^" if is_at_start => regex += token,
            "$" if is_at_end => regex += token,
            "." | "(" | ")" | "|" => regex += token,
            _ => return None,
        }
        can_repeat = matches!(operator, "" | "." | "[" | ")");
        is_at_start = matches!(operator, "(" | "|");
    }
    Some(regex)
}

/// Translates the bracket expression that follows a `[`. Returns it, and the text after it.
fn class(text: &str) -> Option<(String, &str)> {
    const SAME_IN_BOTH_SYNTAXES: [&str; 9] = [
        "0-9",
        "a-z",
        "A-Z",
        "[:digit:]",
        "[:space:]",
        "[:blank:]",
        "[:alpha:]",
        "[:alnum:]",
        "[:xdigit:]",
    ];
    let (mut class, mut rest) =
        text.strip_prefix('^').map_or(("[".to_owned(), text), |rest| ("[^".into(), rest));
    if rest.starts_with([']', ':']) {
        return None;
    }
    while !rest.starts_with(']') {
        let length = match rest.as_bytes() {
            [b'0'..=b'9', b'-', b'0'..=b'9', ..] => Some(3),
            _ => SAME_IN_BOTH_SYNTAXES
                .iter()
                .find(|known| rest.starts_with(**known))
                .map(|known| known.len()),
        };
        let (member, after) = rest.split_at_checked(length.unwrap_or(1))?;
        match member {
            _ if length.is_some() => class += member,
            "[" | "\\" => return None,
            "-" if !after.starts_with(']') => return None,
            _ => class += &regex::escape(member),
        }
        rest = after;
    }
    Some((class + "]", &rest[1..]))
}
