//! The `kubernetes` source, which follows a paged list to its end.

mod api;

use std::collections::BTreeMap;

use http::HeaderMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::http::UrlText;
use super::read_server::HEADERS;
use super::{Fetch, Form, Kind, Pending, Reader, Session};
use crate::net::errors::malformed;
use crate::net::tls::Pem;
use crate::rules::observation::Observation;
use crate::support::failure::Fetched;
use crate::yaml::field::Read;
use crate::yaml::settings::{Shape, setting};
use api::{ACCOUNT_VARIABLE, Account, NO_ACCOUNT, account_file, url_of};
pub use api::{Api, SERVICE_ACCOUNT};

const MAX_RESTARTS: usize = 2;
const GONE: u16 = 410;

pub const KIND: Kind = Kind {
    key: "kubernetes",
    about: "Ask the Kubernetes API, as the pod's service account.",
    settings: &[setting("path", Shape::Text, "An API path, with its query."), HEADERS],
    is_shared: true,
    read,
};

struct Kubernetes {
    account: Account,
    /// With its query.
    path: String,
    headers: HeaderMap,
}

fn read(reader: &mut Reader) -> Read<Box<dyn Fetch>> {
    reader.form = Form::Http;
    let target = reader.target()?;
    let (written, path) = (UrlText::split(target.text()?), reader.expand(&target)?);
    if !path.may_start_with("/") {
        return target
            .refuse("expected an API path that starts with /, such as /api/v1/nodes/NAME");
    }
    reader.shown = written.without_secrets();
    reader.payload(&target, written.query, Some(&['?', '&']))?;
    reader.needs.api_path = Some(path.text.clone());
    let folder = reader.platform_variable(ACCOUNT_VARIABLE);
    let [token, ca] = ["token", "ca.crt"].map(|name| account_file(folder.as_deref(), name));
    let token = reader.secret_input(&token, NO_ACCOUNT).unwrap_or_default().into();
    let content = reader.input(&ca, NO_ACCOUNT).unwrap_or_default().into();
    let account = Account::new(token, Pem { path: ca, content });
    Ok(Box::new(Kubernetes { account, path: path.text, headers: reader.headers()? }))
}

impl Fetch for Kubernetes {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a> {
        Box::pin(self.fetch_whole_list(session))
    }
}

impl Kubernetes {
    /// Follows a list to its last page, and returns it as one list.
    async fn fetch_whole_list(&self, session: &mut Session) -> Fetched<Observation> {
        // The next page's token is in the body.
        session.limits.reads_body = true;
        let first = url_of(&self.path)?;
        let mut url = first.clone();
        // The start of the whole list, and each earlier page's items with a comma after each.
        let mut whole = session.buffer();
        let mut restarts = 0;
        loop {
            let answer = self.account.call(&url, &self.headers, None)?.send(session).await?;
            let body = answer.body.as_deref().unwrap_or_default();
            let succeeded = !answer.has_error_status();
            let token = continue_token(body).filter(|_| succeeded);
            if answer.status == Some(GONE) && !whole.bytes.is_empty() && restarts < MAX_RESTARTS {
                // The list's snapshot has expired, so the pages so far are worth nothing.
                (url, whole, restarts) = (first.clone(), session.buffer(), restarts + 1);
                continue;
            }
            if !succeeded || (whole.bytes.is_empty() && token.is_none()) {
                return Ok(answer);
            }
            let (fields, items) =
                split_page(body).ok_or_else(|| malformed("a page of the list has no items"))?;
            if whole.bytes.is_empty() {
                whole.push(br#"{"items":["#)?;
            }
            for item in items {
                whole.push(item.get().as_bytes()).and_then(|()| whole.push(b","))?;
            }
            let Some(token) = token else {
                whole.bytes.pop_if(|last| *last == b',');
                whole.push(end_of_list(&fields).as_bytes())?;
                return Ok(whole.into_body_of(answer));
            };
            url = first.clone();
            // The API refuses these beside a token, which already fixes the snapshot.
            let kept = first
                .query_pairs()
                .filter(|(key, _)| !key.starts_with("resourceVersion") && key != "continue");
            url.query_pairs_mut().clear().extend_pairs(kept).append_pair("continue", &token);
        }
    }
}

fn continue_token(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct List {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        r#continue: String,
    }
    // Most answers have no token, and need no parse here.
    memchr::memmem::find(body, b"\"continue\"")?;
    let list: List = serde_json::from_slice(body).ok()?;
    Some(list.metadata.r#continue).filter(|token| !token.is_empty())
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// A page's items, and its other fields.
fn split_page(body: &[u8]) -> Option<(Fields<'_>, Vec<&RawValue>)> {
    let mut fields: Fields = serde_json::from_slice(body).ok()?;
    let items: Option<Vec<_>> = serde_json::from_str(fields.remove("items")?.get()).ok()?;
    Some((fields, items.unwrap_or_default()))
}

/// What follows the last item: the last page's other fields.
fn end_of_list(fields: &Fields) -> String {
    let field =
        |(key, value): (&String, _)| format!(",{}:{value}", serde_json::Value::from(key.as_str()));
    format!("]{}}}", fields.iter().map(field).collect::<String>())
}
