//! Turns a URL, headers and a login into an `http` source, for curl, wget and `httpGet` alike.

use super::call::Call;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::symbols::{Symbol, is_symbol};
use crate::wiring::contract::conventions::{has_header, is_sidecars_header};
use crate::yaml::{Node, node};

const MAX_HEADERS: usize = 1000;
/// The variables that make curl or wget call through a proxy, which the sidecar never does.
pub(super) const PROXY_VARIABLES: [&str; 5] =
    ["http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/// The parts of a URL as a command line has it. All but the scheme and the host may be empty.
pub(super) struct Url<'u> {
    pub scheme: &'u str,
    /// The user and the password, with the `@` after them.
    pub login: &'u str,
    pub host: &'u str,
    /// The port, with the `:` before it.
    pub port: &'u str,
    /// The path and the query.
    pub path: &'u str,
}

impl<'u> Url<'u> {
    pub(super) fn split(url: &'u str) -> Self {
        let (scheme, rest) = match url.split_once("://") {
            Some((scheme, rest)) if !scheme.contains('/') => (scheme, rest),
            _ => ("http", url),
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, server) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let colon = server.rfind(':').filter(|_| !server.ends_with(']'));
        let (host, port) = server.split_at(colon.unwrap_or(server.len()));
        Self { scheme, login, host, port, path }
    }
}

/// Refuses a path and query that clients do not all send as they are written.
pub(crate) fn check_path(path: &str) -> OrReason<()> {
    let is_safe =
        |c: char| c.is_ascii_alphanumeric() || "-._~/?&=%:,+@;!*()$".contains(c) || is_symbol(c);
    let is_dots =
        |part: &&str| matches!(&*part.to_ascii_lowercase().replace("%2e", "."), "." | "..");
    if let Some(dots) = path.split(['/', '?']).find(is_dots) {
        return Err(ambiguous_path(dots));
    }
    if let Some(odd) = path.chars().find(|c| !is_safe(*c)) {
        return Err(ambiguous_path(&odd.to_string()));
    }
    Ok(())
}

/// The reason for leaving a probe whose path has this `part`.
pub(crate) fn ambiguous_path(part: &str) -> String {
    format!("HTTP clients differ on how to send the {part:?} in the URL's path")
}

/// Adds a header to a source. `value` is already escaped as a config's string.
pub(crate) fn add_header(source: &mut Node, name: &str, value: Node) -> OrReason<()> {
    let is_repeated = has_header(source, name);
    let headers = source.entry(&["headers"]);
    if is_repeated || value.as_text() == Some("") || is_sidecars_header(name) {
        return Err(format!(
            "the header {name} is repeated, is empty, or is set by the sidecar itself"
        ));
    }
    if headers.entries().count() >= MAX_HEADERS {
        return Err("the request has too many headers".into());
    }
    headers.set(name, value);
    Ok(())
}

/// The `http` source for a program's URL. Each of `headers` is written as `Name: value`.
pub(super) fn source<'h>(
    call: &mut Call,
    url: &str,
    is_insecure: bool,
    headers: impl Iterator<Item = &'h str>,
) -> OrReason<Node> {
    // Variables stay references only if the written text shows where the URL's parts end.
    let url = if url.contains(['/', ':']) && !url.starts_with(is_symbol) {
        url.into()
    } else {
        call.literal(url)?
    };
    let Url { scheme, login, host, port, path } = Url::split(&url);
    let authority = [login, host, port].concat();
    if let Some(odd) = authority.chars().find(|c| "{#\\ ".contains(*c)) {
        return Err(format!("the {odd:?} before the URL's path is not supported"));
    }
    check_path(path)?;
    let mut source = node!({"url": (call.template(&format!("{scheme}://{authority}{path}"))?)});
    match scheme {
        "http" => {}
        "https" if is_insecure => source.set("tls", node!({"insecure": true})),
        "https" => {
            return Err(
                "the command verifies HTTPS with the image's certificates, which the sidecar does not have"
                    .into(),
            );
        }
        _ => return Err(format!("the URL's scheme {scheme} is not HTTP")),
    }
    for header in headers {
        let (name, value) = header.split_once(':').ok_or("a header has no colon")?;
        let token = value
            .trim()
            .strip_prefix("Basic ")
            .and_then(|token| call.simulation.symbols.sole_symbol(token));
        match token {
            Some(Symbol::Base64(login)) if name.eq_ignore_ascii_case("authorization") => {
                log_in(call, &mut source, login)?
            }
            _ => add_header(&mut source, &call.literal(name)?, call.template(value.trim())?)?,
        }
    }
    Ok(source)
}

/// Adds basic authentication to a source, from `user:password`.
pub(super) fn log_in(call: &Call, source: &mut Node, login: &str) -> OrReason<()> {
    let parts = login.split_once(':').filter(|_| !login.contains('\n'));
    let (user, password) = parts.ok_or("the credentials are not in the form user:password")?;
    source.set(
        "auth",
        node!({"username": (call.template(user)?), "password": (call.template(password)?)}),
    );
    Ok(())
}
