//! Reads the keys of the `http` source. No error message here repeats a value, since it may be a
//! secret. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Method};
use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::client::Http;
use super::request::PreparedRequest;
use super::url_text::UrlText;
use crate::source::client::Client;
use crate::source::connection_keys::unresolved_address;
use crate::source::form::Form;
use crate::source::reader::{Expanded, Reader};
use crate::source::tcp::ALIVE_IF_CONNECTS;
use crate::support::credentials::random_words;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::Text;
use crate::yaml::settings::{Setting, setting};

/// The keys of `auth`.
pub(crate) const AUTH: &[Setting] = &[
    setting("bearerFile", Text, "A file that holds a bearer token."),
    setting("username", Text, "The user for basic auth. Needs password or passwordFile."),
    setting("password", Text, "The password, as ${NAME}."),
    setting("passwordFile", Text, "A file that holds the password."),
];

/// The characters to escape in a password that a variable puts into a URL. Unescaped, any of them
/// would make the user's name read as the host, and the rest of the password be sent to it as a path.
const ENDS_CREDENTIALS: &AsciiSet = &AsciiSet::EMPTY.add(b'/').add(b'\\').add(b'?').add(b'#');
/// What parts one field of a request's body from the next, in a form, in JSON or in lines of text.
const BODY_SEPARATORS: &[char] = &['&', ',', '\n'];
/// Stands in for a host that is known only in the pod.
const UNRESOLVED_HOST: &str = "unresolved.invalid";

/// Reads all the keys, and builds the client.
pub(crate) fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
    let target = reader.target()?;
    let mut url = read_url(reader, &target)?;
    let headers = read_headers_and_auth(reader, &mut url)?;
    let method = reader.optional("method", read_method)?.unwrap_or(Method::GET);
    reader.form = if method == Method::HEAD { Form::HttpHead } else { Form::Http };
    let body = |reader: &mut Reader, body: &Field| {
        reader.payload(body, body.text()?, Some(BODY_SEPARATORS))
    };
    let body = reader.optional("body", body)?.unwrap_or_default();
    let mut request =
        PreparedRequest::new(method, &url, headers, body).map_err(|why| target.problem(why))?;

    let tls = reader.tls()?;
    let follows_redirects = reader.flag("followRedirects")?;
    if tls.is_some() && url.scheme() == "http" && !follows_redirects {
        return reader.field.require("tls")?.refuse("has no effect, as the URL is not https");
    }
    let tls = tls.unwrap_or_default();
    request.endpoint.tls = (url.scheme() == "https").then(|| tls.clone());
    request.endpoint.socket = reader.socket()?;
    request.http2 = reader.flag("http2")?;
    reader.needs.address = match &request.endpoint {
        endpoint if endpoint.socket.is_some() => None,
        endpoint if endpoint.address.host == UNRESOLVED_HOST => {
            unresolved_address(UrlText::split(&reader.expand(&target)?.text).host)
        }
        endpoint => Some(endpoint.address.clone()),
    };
    let alive_path = |reader: &mut Reader, path: &Field| {
        request
            .get_on_same_server(&read_alive_url(reader, path, &url)?)
            .map_err(|why| path.problem(why))
    };
    Ok(Box::new(Http {
        alive_path: reader.optional("alivePath", alive_path)?,
        alive_if_connects: reader.flag(ALIVE_IF_CONNECTS.key)?,
        redirects: follows_redirects.then_some(tls),
        request,
    }))
}

/// Reads `headers`, and adds the `Authorization` that `auth` or the credentials in `url` give.
fn read_headers_and_auth(reader: &mut Reader, url: &mut Url) -> Read<HeaderMap> {
    let mut headers = reader.headers()?;
    let from_auth = reader.optional("auth", read_auth)?;
    let from_url = take_credentials(reader, url);
    for credentials in [from_auth, from_url].into_iter().flatten() {
        reader.scope.secrets.add(&credentials);
        let Ok(value) = credentials.parse() else {
            return reader.field.refuse("a token is one line of ASCII");
        };
        let is_the_only_one = matches!(headers.try_insert(AUTHORIZATION, value), Ok(None));
        if !is_the_only_one {
            return reader.field.refuse(
                "give only one of auth, an Authorization header, and user:password@ in the URL",
            );
        }
    }
    Ok(headers)
}

/// Reads `url`, with its references filled in.
fn read_url(reader: &mut Reader, target: &Field) -> Read<Url> {
    let mut written = UrlText::split(target.text()?);
    let mut expanded = reader.expand(target)?;
    expanded.bracket_host(written.host);
    let credentials = reader.expand_part(target, written.credentials)?.text;
    let escaped = utf8_percent_encode(&credentials, ENDS_CREDENTIALS).to_string();
    expanded.text = expanded.text.trim_ascii().replacen(&credentials, &escaped, 1);
    note_secrets_in_url(reader, target, &written)?;

    // A URL with no path takes the recipe's.
    let given = UrlText::split(&expanded.text);
    let recipe_url = reader.recipe.and_then(|source| source.get("url").unwrap_or(source).as_text());
    if let Some(recipe) = recipe_url.map(UrlText::split)
        && given.path.is_empty()
    {
        let path = reader.expand_part(target, recipe.path)?.text;
        let query = if given.query.is_empty() { recipe.query } else { given.query };
        expanded.text = UrlText { path: &path, query, ..given }.join();
        written.path = recipe.path;
    }
    reader.display_text = written.without_secrets();
    parse_url(&expanded).map_err(|message| target.problem(message))
}

/// Notes the parts of a URL that must never be shown, and any credential that it spells out.
fn note_secrets_in_url(reader: &mut Reader, target: &Field, written: &UrlText) -> Read<()> {
    // The colon of a `${trim:NAME}` starts no password.
    let credentials = written.credentials.replace("${trim:", "${");
    let password = credentials.split_once(':').map(|(_, password)| password);
    reader.note_if_literal(target, password.unwrap_or_default().trim_end_matches('@'));

    // A variable may put a token anywhere but in the host, which is no secret.
    for part in [written.path, written.query] {
        for value in reader.expand_part(target, part)?.variable_values() {
            reader.scope.secrets.add(value);
        }
    }
    // A variable in the host's place may hold a whole URL, with a path and a query.
    for value in reader.expand_part(target, written.host)?.variable_values() {
        let UrlText { path, query, .. } = UrlText::split(value);
        for word in random_words(&path.replace('/', " ")) {
            reader.scope.secrets.add(word);
        }
        let query = percent_decode_str(query.trim_start_matches('?')).decode_utf8_lossy();
        reader.scope.secrets.add(&query);
    }
    for pair in written.query.split(['?', '&']) {
        reader.note_secrets_in(target, &percent_decode_str(pair).decode_utf8_lossy());
    }
    Ok(())
}

/// Parses an expanded URL. One that cannot be parsed until it is resolved gets [`UNRESOLVED_HOST`].
fn parse_url(url: &Expanded) -> Result<Url, String> {
    let scheme = if url.may_start_with("https://") {
        "https"
    } else if url.may_start_with("http://") {
        "http"
    } else {
        return Err("expected a URL that starts with http:// or https://".into());
    };
    // `Url` would take the path's first segment as the host.
    let host = UrlText::split(&url.text).host;
    if host.is_empty() {
        return Err("not a URL: empty host".into());
    }
    let mut parsed = Url::parse(&url.text);
    if !url.is_resolved && (parsed.is_err() || host.contains("${")) {
        parsed = Url::parse(&format!("{scheme}://{UNRESOLVED_HOST}"));
    }
    parsed.map_err(|error| format!("not a URL: {error}"))
}

/// Reads `alivePath`, as a URL on the same server as `url`.
fn read_alive_url(reader: &mut Reader, field: &Field, url: &Url) -> Read<Url> {
    let path = reader.expand(field)?;
    match url.join(&path.text) {
        Ok(alive) if path.may_start_with("/") && alive.origin() == url.origin() => Ok(alive),
        _ => field.refuse("expected a path that starts with /"),
    }
}

fn read_method(reader: &mut Reader, field: &Field) -> Read<Method> {
    let name = reader.expand(field)?;
    if !name.is_resolved {
        return Ok(Method::GET);
    }
    name.text.to_ascii_uppercase().parse().map_err(|_| field.problem("not an HTTP method"))
}

/// Reads `auth`, and returns the value of the `Authorization` header.
fn read_auth(reader: &mut Reader, field: &Field) -> Read<String> {
    field.allow_only(AUTH)?;
    let mut secret = |key| {
        let path = field.read(key, |path| reader.path(path))?;
        Ok(path.map(|path| reader.secret_file_content(&path, None).unwrap_or_default().to_owned()))
    };
    let token = secret("bearerFile")?;
    let from_file = secret("passwordFile")?;
    let password = field.read("password", |password| reader.credential(password))?;
    let username = field.read("username", |name| reader.name(name))?;
    match (token, username, from_file, password) {
        (Some(token), None, None, None) => Ok(format!("Bearer {token}")),
        (None, Some(user), Some(password), None) | (None, Some(user), None, Some(password)) => {
            Ok(basic_auth(reader, &user, &password))
        }
        _ => field.refuse("needs either bearerFile, or username with passwordFile or password"),
    }
}

/// Removes any `user:password@` from `url`, and returns it as the value of an `Authorization`
/// header.
fn take_credentials(reader: &mut Reader, url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let header =
        basic_auth(reader, &decode(url.username()), &decode(url.password().unwrap_or_default()));
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    Some(header)
}

/// The value of an `Authorization` header for basic auth. Both parts are noted as secrets.
fn basic_auth(reader: &mut Reader, username: &str, password: &str) -> String {
    // Some APIs take their key as the user's name.
    reader.scope.secrets.add(username);
    reader.scope.secrets.add(password);
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}
