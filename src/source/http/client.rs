//! Fetches the `http` source, and follows its redirects.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{HeaderMap, Method};
use url::Url;

use super::request::PreparedRequest;
use super::response;
use crate::net::errors::{malformed, protocol_error};
use crate::net::tls::Tls;
use crate::rules::observation::Observation;
use crate::source::client::{Client, FetchFuture};
use crate::source::context::{FetchContext, Limits};
use crate::source::tcp::accepts;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};
use crate::support::memory_budget::MemoryBudget;

const MAX_REDIRECTS: usize = 10;

/// The client of the `http` source.
pub(crate) struct Http {
    /// The request that each fetch begins with.
    pub request: PreparedRequest,
    /// Set if redirects are followed. It holds the TLS settings for one that leads to https.
    pub redirects: Option<Arc<Tls>>,
    /// The request for `alivePath`.
    pub alive_path: Option<PreparedRequest>,
    pub alive_if_connects: bool,
}

impl Client for Http {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        match &self.redirects {
            None => Box::pin(self.request.send(context)),
            Some(tls) => Box::pin(self.follow_redirects(tls, context)),
        }
    }

    fn shows_life<'a>(
        &'a self,
        context: &'a mut FetchContext,
        silence: &FetchError,
    ) -> FetchFuture<'a, bool> {
        let has_timed_out = silence.kind == FetchErrorKind::Timeout;
        Box::pin(async move {
            if self.alive_if_connects {
                return Ok(accepts(&self.request.endpoint, context).await);
            }
            match &self.alive_path {
                Some(request) if has_timed_out => Ok(request.open(context).await.is_ok()),
                _ => Ok(false),
            }
        })
    }
}

impl Http {
    /// Fetches, and follows each redirect that stays on the same host.
    async fn follow_redirects(
        &self,
        tls: &Arc<Tls>,
        context: &mut FetchContext,
    ) -> Fetched<Observation> {
        let mut redirected = None;
        for _ in 0..=MAX_REDIRECTS {
            let request = redirected.as_ref().unwrap_or(&self.request);
            let (head, body) = request.open(context).await?;
            match request.redirected_by(&head, tls) {
                Some(next) => redirected = Some(next),
                None => return response::observe(head, body, context).await,
            }
        }
        Err(malformed(&format!("over {MAX_REDIRECTS} redirects")))
    }
}

/// Sends one request without TLS, as the verbs do to the sidecar's own ports. The caller sets the
/// deadline.
pub(crate) async fn call_plainly(
    address: SocketAddr,
    method: Method,
    path: &str,
    headers: HeaderMap,
) -> Fetched<Observation> {
    let url = Url::parse(&format!("http://{address}{path}")).map_err(protocol_error)?;
    let limits = Limits::for_own_request(1 << 30);
    let request = PreparedRequest::new(method, &url, headers, String::new()).map_err(malformed)?;
    request.send(&mut FetchContext::new(limits, MemoryBudget::default())).await
}
