//! Checks the queries and logins of `psql` and `mysql`, for what the sidecar can safely repeat.

use super::call::Call;
use crate::wiring::adopt::reason::OrReason;
use crate::yaml::Node;

/// The query without its `;`. It is refused unless it is one statement that surely only reads.
pub(crate) fn reading_query(call: &Call, text: &str) -> OrReason<String> {
    let text = call.literal(text)?;
    let query = text.trim().trim_end_matches(';').trim_end();
    let lower = query.to_ascii_lowercase();
    let other_verb = lower.split(' ').next().filter(|_| !lower.starts_with("select "));
    let odd = query.matches(|c: char| !c.is_ascii_alphanumeric() && !" _.,*=".contains(c)).next();
    let effect = lower.split(' ').find(|word| matches!(*word, "into" | "for" | "lock"));
    if let Some(fault) = other_verb.or(odd).or(effect) {
        return Err(format!("the query has {fault:?}, so it is not a plain SELECT"));
    }
    Ok(query.into())
}

/// The number that a query such as `SELECT 1` returns, or `None` for any other query.
pub(crate) fn constant(query: &str) -> Option<&str> {
    query
        .split_once(' ')
        .map(|(_, rest)| rest)
        .filter(|rest| rest.parse::<u16>().is_ok_and(|number| number.to_string() == *rest))
}

/// Refuses a login that might succeed for the client, and fail for the sidecar.
pub(crate) fn check_login(call: &Call, source: &Node) -> OrReason<()> {
    let has_certificates = || {
        call.simulation
            .container
            .mount_paths()
            .any(|path| ["cert", "tls", "ssl"].iter().any(|word| path.contains(word)))
    };
    match (source.get("user"), source.get("socket"), source.get("password")) {
        (None, ..) => Err(format!("{} logs in as a user that the image chooses", call.name)),
        (_, Some(_), None) => {
            Err("a login over a socket with no password depends on the caller's Unix user".into())
        }
        (_, None, _) if has_certificates() => Err(format!(
            "the container mounts certificates, so the server may demand TLS, which {} uses by default",
            call.name
        )),
        _ => Ok(()),
    }
}
