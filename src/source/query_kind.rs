//! Tells one `SELECT` or `SHOW` from any other SQL. Pure.
//!
//! Only what PostgreSQL and MySQL read alike is understood. Text that leaves a doubt counts as
//! [`QueryKind::Other`], which is the safe side.

/// What a query's text consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryKind {
    Select,
    Show,
    /// Another statement, or more than one. It runs read-only.
    Other,
}

impl QueryKind {
    pub(crate) fn of(query: &str) -> Self {
        let statement = skip_comments_and('(', query);
        let mut words = statement.split(|c: char| !c.is_alphanumeric() && c != '_');
        match words.next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "select" if is_one_statement(statement) => Self::Select,
            "show" if is_one_statement(statement) => Self::Show,
            _ => Self::Other,
        }
    }
}

/// Whether no second statement follows the first.
fn is_one_statement(mut text: &str) -> bool {
    loop {
        text = skip_comments_and(' ', text);
        let mut chars = text.chars();
        let rest = match chars.next() {
            None => return true,
            Some(';') => return skip_comments_and(';', text).is_empty(),
            // A backslash escapes a quote on some servers only.
            Some(quote @ ('\'' | '"')) => (chars.as_str().split_once(quote))
                .and_then(|(quoted, rest)| (!quoted.ends_with('\\')).then_some(rest)),
            // Each of these opens a quote or a comment on some servers only.
            Some('$' | '`' | '#') => None,
            Some(_) if text.starts_with("/*") || text.starts_with("--") => None,
            Some(_) => Some(chars.as_str()),
        };
        match rest {
            Some(rest) => text = rest,
            None => return !text.trim_end().trim_end_matches(';').contains(';'),
        }
    }
}

/// Skips the comments, the white space and each `also` at the start of `text`.
fn skip_comments_and(also: char, mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == also);
        match after_comment(text) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// Returns what follows the comment that `text` starts with, if it starts with one.
fn after_comment(text: &str) -> Option<&str> {
    if text.starts_with("--") {
        let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
        let ends_sooner_in_postgres = line.trim_end().contains('\r');
        return (!ends_sooner_in_postgres).then_some(rest);
    }
    let (comment, rest) = text.strip_prefix("/*")?.split_once("*/")?;
    let is_run_by_mysql = comment.starts_with('!') || comment.starts_with("M!");
    let is_nested_in_postgres = comment.contains("/*") || comment.ends_with('/');
    (!is_run_by_mysql && !is_nested_in_postgres).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::QueryKind::{self, Other, Select, Show};

    #[test]
    fn only_one_select_or_show_is_told_from_other_text() {
        for (query, kind) in [
            ("select 1", Select),
            ("\n  SELECT\n1 ;; \n", Select),
            ("select@@read_only", Select),
            ("(select 1) union (select 2)", Select),
            ("/* a; b */ -- it's\nselect 1; -- done", Select),
            ("select 'a;b', 'it''s;' as \"x;y\"", Select),
            ("select 'é\\d' ~ ';'", Select),
            ("select `a`, $$b$$, 'c\\'' # d\n;", Select),
            ("select /*!50000 1 */", Select),
            ("-- a;\r\nselect 1 -- b;\r\n", Select),
            ("Show pool_nodes;", Show),
            ("", Other),
            ("selection", Other),
            ("show_all()", Other),
            ("insert into t select 1", Other),
            ("with gone as (delete from t returning 1) select 1", Other),
            ("select 1; delete from t", Other),
            ("show a; show b", Other),
            ("select 1 -- '\r; delete from t -- '", Other),
            ("-- \rselect 1\ndelete from t", Other),
            ("select '\\''; delete from t -- '", Other),
            ("select $$'$$; delete from t -- '", Other),
            ("select /* /* */ ' */ 1; delete from t -- '", Other),
            ("/*! insert into t */ select 1", Other),
            ("/* /* */ select */ delete from t", Other),
            ("/* select 1", Other),
        ] {
            assert_eq!(QueryKind::of(query), kind, "{query:?}");
        }
    }
}
