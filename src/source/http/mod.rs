//! The `http` source.

mod call;
mod content;
mod read;
mod url_text;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Method};
use url::Url;

pub(super) use call::{AGENT, Call};
pub use url_text::UrlText;

use super::read_server::{HEADERS, SOCKET, USE_TLS};
use super::tcp::{ALIVE_IF_CONNECTS, accepts};
use super::{Fetch, Kind, Limits, Pending, Session};
use crate::net::errors::{broken, malformed};
use crate::net::tls::Tls;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};
use crate::support::memory_budget::MemoryBudget;
use crate::yaml::settings::Shape::{Flag, Keys, Text};
use crate::yaml::settings::{Setting, setting};

const MAX_REDIRECTS: usize = 10;

const AUTH: &[Setting] = &[
    setting("bearerFile", Text, "A file that holds a bearer token."),
    setting("username", Text, "The user for basic auth. Needs password or passwordFile."),
    setting("password", Text, "The password, as ${NAME}."),
    setting("passwordFile", Text, "A file that holds the password."),
];

pub const KIND: Kind = Kind {
    key: "http",
    about: "Fetch a URL.",
    settings: &[
        setting("url", Text, "An http:// or https:// URL. One with no path takes the recipe's."),
        setting("method", Text, "The request method.").or(r#""GET""#),
        HEADERS,
        setting("body", Text, "The request body."),
        setting("auth", Keys(AUTH), "Credentials, read anew for each fetch."),
        USE_TLS,
        SOCKET,
        setting("followRedirects", Flag, "Follow up to 10 redirects on the same host.").or("false"),
        setting("http2", Flag, "Speak HTTP/2, with prior knowledge on http://.").or("false"),
        setting(
            "alivePath",
            Text,
            "A cheap path. After a timeout, any answer there keeps liveness.",
        ),
        ALIVE_IF_CONNECTS,
    ],
    is_shared: false,
    read: read::read,
};

struct Http {
    call: Call,
    /// If redirects are followed, the TLS settings for one that leads to https.
    redirects: Option<Arc<Tls>>,
    alive_path: Option<Call>,
    alive_if_connects: bool,
}

impl Fetch for Http {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a> {
        match &self.redirects {
            None => Box::pin(self.call.send(session)),
            Some(tls) => Box::pin(self.follow_redirects(tls, session)),
        }
    }

    fn shows_life<'a>(
        &'a self,
        session: &'a mut Session,
        silence: &FetchError,
    ) -> Pending<'a, bool> {
        let alive_path =
            self.alive_path.as_ref().filter(|_| silence.kind == FetchErrorKind::Timeout);
        Box::pin(async move {
            Ok(match alive_path {
                _ if self.alive_if_connects => accepts(&self.call.endpoint, session).await,
                Some(call) => call.open(session).await.is_ok(),
                None => false,
            })
        })
    }
}

impl Http {
    async fn follow_redirects(
        &self,
        tls: &Arc<Tls>,
        session: &mut Session,
    ) -> Fetched<Observation> {
        let mut redirected = None;
        for _ in 0..=MAX_REDIRECTS {
            let call = redirected.as_ref().unwrap_or(&self.call);
            let (head, body) = call.open(session).await?;
            match call.redirected_by(&head, tls) {
                Some(next) => redirected = Some(next),
                None => return content::observe(head, body, session).await,
            }
        }
        Err(malformed(&format!("over {MAX_REDIRECTS} redirects")))
    }
}

/// For talking to the sidecar's own ports. The caller sets the deadline.
pub async fn call_plainly(
    address: SocketAddr,
    method: Method,
    path: &str,
    headers: HeaderMap,
) -> Fetched<Observation> {
    let url = Url::parse(&format!("http://{address}{path}")).map_err(broken)?;
    let limits = Limits { timeout: Duration::MAX, max_body: 1 << 30, reads_body: true };
    let call = Call::new(method, &url, headers, String::new()).map_err(malformed)?;
    call.send(&mut Session::new(limits, MemoryBudget::default())).await
}
