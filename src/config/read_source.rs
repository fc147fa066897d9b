//! Reads a source, and notes the secrets in it. No message here repeats a value.

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use url::Url;

use super::Context;
use super::env::Expanded;
use super::field::{Field, Read};
use super::source::{
    Address, Auth, Grpc, Http, Kubernetes, Source, SourceKind, Tcp, Tls, basic_auth,
};
use crate::text::{Secrets, one_line};
use crate::yaml::Node;

/// Stands in for a host that is known only in the pod.
const UNRESOLVED_HOST: &str = "unresolved.invalid";

/// A source's keys. The first one's value may stand for the whole map.
pub fn keys_of(source: &str) -> &'static [&'static str] {
    match source {
        "http" => &["url", "method", "headers", "body", "auth", "tls", "socket", "alivePath"],
        "tcp" => &["address", "send", "until", "tls", "aliveIfConnects"],
        "grpc" => &["address", "service", "headers", "tls"],
        "file" => &["path"],
        _ => &["path", "headers"],
    }
}

impl Context<'_> {
    /// `recipe` is the same source in the check's recipe.
    pub(super) fn source(
        &mut self,
        key: &str,
        field: &Field,
        recipe: Option<&Node>,
    ) -> Read<(Source, Secrets)> {
        let keys = keys_of(key);
        let target = if field.node.as_map().is_some() {
            field.allow_only(keys)?;
            field.require(keys[0])?
        } else {
            field.clone()
        };
        let mut shown = target.filled_text()?.to_owned();
        let mut reader = SourceReader { context: self, field, recipe, secrets: Secrets::default() };
        let kind = match key {
            "http" => {
                let http = reader.http(&target, &mut shown)?;
                SourceKind::Http(Box::new(http))
            }
            "tcp" => SourceKind::Tcp(Box::new(reader.tcp(&target)?)),
            "grpc" => SourceKind::Grpc(Box::new(reader.grpc(&target)?)),
            "file" => SourceKind::File(reader.string(&target)?),
            _ => SourceKind::Kubernetes(reader.kubernetes(&target)?),
        };
        let shown = one_line(&without_secrets(&shown), 200);
        Ok((Source { kind, shown }, reader.secrets))
    }
}

struct SourceReader<'r, 'c> {
    context: &'r mut Context<'c>,
    field: &'r Field<'r>,
    recipe: Option<&'r Node>,
    secrets: Secrets,
}

impl SourceReader<'_, '_> {
    fn http(&mut self, target: &Field, shown: &mut String) -> Read<Http> {
        let field = self.field;
        let mut url = self.url(target, shown)?;
        let mut headers = self.headers()?;
        let auth = field.read("auth", |auth| self.auth(auth))?;
        let from_url = self.take_credentials(&mut url);
        let ways = [auth.is_some(), from_url.is_some(), headers.contains_key(AUTHORIZATION)];
        if ways.into_iter().filter(|given| *given).count() > 1 {
            return field.refuse(
                "give only one of auth, an Authorization header, and user:password@ in the URL",
            );
        }
        headers.extend(from_url.map(|value| (AUTHORIZATION, value)));
        let tls = match (self.tls()?, url.scheme()) {
            (Some(_), "http") => {
                return field.require("tls")?.refuse("has no effect, as the URL is not https");
            }
            (None, "http") => None,
            (tls, _) => Some(tls.unwrap_or_default()),
        };
        let alive_url = |path: &Field| match url.join(&self.context.expand(path)?.text) {
            Ok(alive) if path.text()?.starts_with('/') && alive.origin() == url.origin() => {
                Ok(alive)
            }
            _ => path.refuse("expected a path that starts with /"),
        };
        let alive_url = field.read("alivePath", alive_url)?;
        let method = |field: &Field| {
            let method = self.context.expand(field)?;
            let name =
                if method.is_resolved { method.text.to_ascii_uppercase() } else { "GET".into() };
            name.parse::<Method>().map_err(|_| field.problem("not an HTTP method"))
        };
        Ok(Http {
            alive_url,
            method: field.read("method", method)?.unwrap_or(Method::GET),
            body: field.read("body", |body| Ok(self.hiding_variables(body)?.text))?,
            socket: self.optional_string(field, "socket")?,
            url,
            headers,
            auth,
            tls,
        })
    }

    fn url(&mut self, target: &Field, shown: &mut String) -> Read<Url> {
        let mut written = self.context.expand(target)?;
        let template = target.text()?;
        let (_, query_template) = split_query(template);
        let recipe_url =
            self.recipe.and_then(|source| source.get("url").unwrap_or(source).as_text());
        // A recipe's own query is public, and hiding its words would blank out the app's answer.
        let has_own_query = written.text.contains('?') && recipe_url != Some(template);
        if let Some(recipe_url) = recipe_url
            && path_of(&written.text).is_empty()
        {
            let (origin, query) = split_query(&written.text);
            let (_, recipe_query) = split_query(recipe_url);
            let recipe_path = path_of(recipe_url);
            let path =
                self.context.expand_text(recipe_path).map_err(|message| target.problem(message))?;
            written.text = format!(
                "{origin}{}{}",
                path.text,
                if query.is_empty() { recipe_query } else { query }
            );
            *shown = format!("{}{recipe_path}", split_query(shown).0);
        }
        let url = match Url::parse(&written.text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ if !written.is_resolved => {
                let scheme = if written.text.starts_with("http://") { "http" } else { "https" };
                Url::parse(&format!("{scheme}://{UNRESOLVED_HOST}"))
                    .map_err(|e| target.problem(e.to_string()))?
            }
            Err(error) if written.text.contains("://") => {
                return target.refuse(format!("not a URL: {error}"));
            }
            _ => return target.refuse("expected a URL that starts with http:// or https://"),
        };
        if has_own_query {
            self.hide_query(url.query().unwrap_or_default());
            let supplied = self.context.expand_text(query_template).map(|query| query.supplied);
            supplied.iter().flatten().for_each(|value| self.secrets.add(value));
        }
        Ok(url)
    }

    fn hide_query(&mut self, query: &str) {
        self.secrets.add(query);
        self.secrets.add(&percent_decode_str(query).decode_utf8_lossy());
    }

    fn take_credentials(&mut self, url: &mut Url) -> Option<HeaderValue> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (username, password) =
            (decode(url.username()), decode(url.password().unwrap_or_default()));
        let header = basic_auth(&username, &password);
        [&username, &password, &header].into_iter().for_each(|secret| self.secrets.add(secret));
        url.set_username("").and(url.set_password(None)).ok()?;
        header.parse().ok()
    }

    fn tcp(&mut self, target: &Field) -> Read<Tcp> {
        let field = self.field;
        let send = field.read("send", |send| {
            let text = self.hiding_variables(send)?.text;
            if self.recipe.and_then(|recipe| recipe.get("send")) != Some(send.node) {
                self.secrets.add(&text);
            }
            Ok(text)
        })?;
        let until = field.read("until", |until| {
            let Expanded { text, is_resolved, .. } = self.context.expand(until)?;
            let pattern = if is_resolved { text } else { regex::escape(&text) };
            match self.context.patterns.bytes(&pattern) {
                Ok(regex) if regex.is_match(b"") => {
                    until.refuse("must not be empty, or match before anything has arrived")
                }
                built => built.map_err(|message| until.problem(message)),
            }
        })?;
        Ok(Tcp {
            alive_if_connects: field.read("aliveIfConnects", Field::boolean)?.unwrap_or(false),
            address: self.address(target)?,
            send: send.filter(|text| !text.is_empty()),
            until: until.map(|regex| (regex, self.context.patterns.take_weight())),
            tls: self.tls()?,
        })
    }

    fn grpc(&mut self, target: &Field) -> Read<Grpc> {
        Ok(Grpc {
            address: self.address(target)?,
            service: self
                .field
                .read("service", |name| Ok(self.context.expand(name)?.text))?
                .unwrap_or_default(),
            headers: self.headers()?,
            tls: self.tls()?,
        })
    }

    fn kubernetes(&mut self, target: &Field) -> Read<Kubernetes> {
        let path = self.context.expand(target)?;
        if !path.text.starts_with('/') && (path.is_resolved || !path.text.starts_with("${")) {
            return target
                .refuse("expected an API path that starts with /, such as /api/v1/nodes/NAME");
        }
        self.hide_query(split_query(&path.text).1.trim_start_matches('?'));
        Ok(Kubernetes { path: path.text, headers: self.headers()? })
    }

    fn address(&mut self, field: &Field) -> Read<Address> {
        let Expanded { text, is_resolved, .. } = self.context.expand(field)?;
        let (host, port) = text.rsplit_once(':').unwrap_or(("", &text));
        let host = if host.is_empty() { "localhost" } else { host };
        match (url::Host::parse(host), port.parse()) {
            (Ok(host), Ok(port @ 1..)) => {
                Ok(Address { host: host.to_string().replace(['[', ']'], ""), port })
            }
            _ if !is_resolved => Ok(Address { host: UNRESOLVED_HOST.into(), port: 0 }),
            _ => field.refuse("expected HOST:PORT, such as localhost:6379 or [::1]:6379"),
        }
    }

    fn headers(&mut self) -> Read<HeaderMap> {
        let mut headers = HeaderMap::new();
        let Some(map) = self.field.get("headers") else {
            return Ok(headers);
        };
        for (name, field) in map.entries()? {
            let name: HeaderName = name.parse().map_err(|_| {
                // The key may be a whole `Name:secret`, so it is left out.
                map.holding(field.node)
                    .problem("not a header name; is the space after its colon missing?")
            })?;
            let text = self.hiding_variables(&field)?.text;
            // Secrets often end in a newline, which is no part of them.
            let text = text.trim_ascii();
            if name != ACCEPT && name != CONTENT_TYPE {
                self.secrets.add(text);
            }
            let value = HeaderValue::from_bytes(text.as_bytes());
            let value = value.map_err(|_| {
                field.problem("a header's value cannot hold a line break or control code")
            })?;
            match headers.try_insert(name, value) {
                Ok(None) => {}
                Ok(Some(_)) => return field.refuse("duplicate header; names ignore case"),
                Err(_) => return field.refuse("too many headers"),
            }
        }
        Ok(headers)
    }

    fn auth(&mut self, field: &Field) -> Read<Auth> {
        field.allow_only(&["bearerFile", "username", "passwordFile"])?;
        let bearer = self.optional_string(field, "bearerFile")?;
        match (
            bearer,
            self.optional_string(field, "username")?,
            self.optional_string(field, "passwordFile")?,
        ) {
            (Some(file), None, None) => Ok(Auth::Bearer { file }),
            (None, Some(username), Some(password_file)) => {
                self.secrets.add(&username);
                Ok(Auth::Basic { username, password_file })
            }
            _ => field.refuse("needs either bearerFile, or username with passwordFile"),
        }
    }

    fn tls(&mut self) -> Read<Option<Tls>> {
        let Some(field) = &self.field.get("tls") else {
            return Ok(None);
        };
        if field.node.as_text().is_some() {
            return Ok(field.boolean()?.then(Tls::default));
        }
        field.allow_only(&["caFile", "certFile", "keyFile", "serverName", "insecure"])?;
        let identity = match (
            self.optional_string(field, "certFile")?,
            self.optional_string(field, "keyFile")?,
        ) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            _ => return field.refuse("certFile and keyFile go together"),
        };
        let server_name = field.read("serverName", |name| match self.context.expand(name)? {
            found
                if found.is_resolved
                    && rustls::pki_types::ServerName::try_from(found.text.as_str()).is_err() =>
            {
                name.refuse("expected a DNS name or an IP address")
            }
            found => Ok(found.text),
        })?;
        Ok(Some(Tls {
            ca_file: self.optional_string(field, "caFile")?,
            identity,
            server_name,
            insecure: field.read("insecure", Field::boolean)?.unwrap_or(false),
        }))
    }

    fn string(&mut self, field: &Field) -> Read<String> {
        match self.context.expand(field)?.text {
            text if text.is_empty() => field.refuse("must not be empty"),
            text => Ok(text),
        }
    }

    fn optional_string(&mut self, map: &Field, key: &str) -> Read<Option<String>> {
        map.read(key, |field| self.string(field))
    }

    fn hiding_variables(&mut self, field: &Field) -> Read<Expanded> {
        let expanded = self.context.expand(field)?;
        expanded.supplied.iter().for_each(|value| self.secrets.add(value));
        Ok(expanded)
    }
}

/// The text before any query or fragment, and the rest.
fn split_query(url: &str) -> (&str, &str) {
    url.split_at(url.find(['?', '#']).unwrap_or(url.len()))
}

/// Unlike `Url::path`, this tells `http://host` from `http://host/`.
fn path_of(url: &str) -> &str {
    let (_, rest) = split_query(url).0.split_once("://").unwrap_or_default();
    rest.find('/').map_or("", |at| &rest[at..])
}

fn without_secrets(target: &str) -> String {
    let (target, _) = split_query(target);
    let origin = &target[..target.len() - path_of(target).len()];
    match (origin.split_once("://"), origin.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}{}", path_of(target)),
        _ => target.into(),
    }
}
