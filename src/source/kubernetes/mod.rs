//! The `kubernetes` source: one GET of the API server, which follows a paged list to its end.

mod api;

use http::HeaderMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::buffer::Buffer;
use super::client::{Client, FetchFuture};
use super::connection_keys::HEADERS;
use super::context::FetchContext;
use super::form::Form;
use super::http::UrlText;
use super::kind::Kind;
use super::reader::Reader;
use super::reply_json::push_end;
use crate::net::errors::malformed;
use crate::net::tls::Pem;
use crate::rules::observation::Observation;
use crate::support::failure::Fetched;
use crate::yaml::field::Read;
use crate::yaml::settings::{Shape, setting};
use api::{ACCOUNT_VARIABLE, Account, NO_ACCOUNT_ADVICE, account_file, url_of};
pub(crate) use api::{Api, SERVICE_ACCOUNT};

/// How often a list is begun again because it expired between two pages.
const MAX_RESTARTS: usize = 2;
/// The longest token for a next page. A real one is a few hundred bytes, and it is copied outside
/// the memory budget.
const MAX_TOKEN: usize = 16 << 10;
/// The status with which the API server says that a list has expired.
const GONE: u16 = 410;

pub(crate) const KIND: Kind = Kind {
    key: "kubernetes",
    about: "Ask the Kubernetes API, as the pod's service account.",
    settings: &[setting("path", Shape::Text, "An API path, with its query."), HEADERS],
    is_shared: true,
    read,
};

/// The client of the `kubernetes` source.
struct Kubernetes {
    account: Account,
    /// The API path, with its query.
    path: String,
    headers: HeaderMap,
}

/// Reads the source's keys, and builds its client.
fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
    reader.form = Form::Http;
    let target = reader.target()?;
    let written = UrlText::split(target.text()?);
    let path = reader.expand(&target)?;
    if !path.may_start_with("/") {
        return target
            .refuse("expected an API path that starts with /, such as /api/v1/nodes/NAME");
    }
    reader.display_text = written.without_secrets();
    reader.payload(&target, written.query, Some(&['?', '&']))?;
    reader.needs.api_path = Some(path.text.clone());
    let folder = reader.platform_variable(ACCOUNT_VARIABLE);
    let [token, ca] = ["token", "ca.crt"].map(|name| account_file(folder.as_deref(), name));
    let token =
        reader.secret_file_content(&token, Some(NO_ACCOUNT_ADVICE)).unwrap_or_default().into();
    let content = reader.file_content(&ca, Some(NO_ACCOUNT_ADVICE)).unwrap_or_default().into();
    let account = Account::new(token, Pem { path: ca, content });
    Ok(Box::new(Kubernetes { account, path: path.text, headers: reader.headers()? }))
}

impl Client for Kubernetes {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(self.fetch_whole_list(context))
    }
}

impl Kubernetes {
    /// Follows a list to its last page, and returns it as one list.
    async fn fetch_whole_list(&self, context: &mut FetchContext) -> Fetched<Observation> {
        // The next page's token is in the body.
        context.limits.reads_body = true;
        let first = url_of(&self.path)?;
        let mut url = first.clone();
        // The start of the whole list, and each earlier page's items with a comma after each.
        let mut whole = context.buffer();
        let mut restarts = 0;
        loop {
            let answer = self.account.request(&url, &self.headers, None)?.send(context).await?;
            let body = answer.body.as_deref().unwrap_or_default();
            let succeeded = !answer.has_error_status();
            let token = continue_token(body).filter(|_| succeeded);
            if answer.status == Some(GONE) && !whole.bytes.is_empty() && restarts < MAX_RESTARTS {
                // The list's snapshot has expired, so the pages so far are worth nothing.
                url = first.clone();
                whole = context.buffer();
                restarts += 1;
                continue;
            }
            if !succeeded || (whole.bytes.is_empty() && token.is_none()) {
                return Ok(answer);
            }
            let page: Page = serde_json::from_slice(body)
                .map_err(|_| malformed("a page of the list has no items"))?;
            page.append_items_to(&mut whole)?;
            let Some(token) = token else {
                page.end_list(&mut whole)?;
                return Ok(whole.into_body_of(answer));
            };
            if token.len() > MAX_TOKEN {
                return Err(malformed("the token for the list's next page is too long"));
            }
            url = first.clone();
            // The API refuses these beside a token, which already fixes the snapshot.
            let kept = first
                .query_pairs()
                .filter(|(key, _)| !key.starts_with("resourceVersion") && key != "continue");
            url.query_pairs_mut().clear().extend_pairs(kept).append_pair("continue", &token);
        }
    }
}

/// The token that asks for the next page, if `body` is a list that has one.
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

/// One page of a list. Its parts stay unparsed, so that they take no memory of their own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(borrow)]
    items: &'a RawValue,
    #[serde(borrow)]
    api_version: Option<&'a RawValue>,
    #[serde(borrow)]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
}

impl Page<'_> {
    /// Adds this page's items to the list so far, with a comma after the last.
    fn append_items_to(&self, list: &mut Buffer) -> Fetched<()> {
        let items = match self.items.get() {
            "null" => Some(""),
            array => array.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')),
        };
        let items = items.ok_or_else(|| malformed("a page of the list has no items"))?.trim();
        if list.bytes.is_empty() {
            list.push(br#"{"items":["#)?;
        }
        if !items.is_empty() {
            list.push(items.as_bytes())?;
            list.push(b",")?;
        }
        Ok(())
    }

    /// Ends the list, and gives it this page's other fields.
    fn end_list(&self, list: &mut Buffer) -> Fetched<()> {
        push_end(list, b"]")?;
        let fields =
            [("apiVersion", self.api_version), ("kind", self.kind), ("metadata", self.metadata)];
        for (key, value) in fields {
            if let Some(value) = value {
                list.push(format!(r#","{key}":"#).as_bytes())?;
                list.push(value.get().as_bytes())?;
            }
        }
        list.push(b"}")
    }
}
