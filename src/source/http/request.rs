//! An HTTP request that is built once, and sent at each fetch.

use std::sync::Arc;

use http::header::{ACCEPT, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request};
use url::{Position, Url};

use super::response::{self, ResponseBody};
use crate::net::address::Address;
use crate::net::head::Head;
use crate::net::http1;
use crate::net::http2;
use crate::net::tls::Tls;
use crate::net::transport::{Alpn, Endpoint};
use crate::rules::observation::Observation;
use crate::source::context::FetchContext;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};

/// The default `User-Agent`.
pub(crate) const PROBESHIM_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("probeshim/", env!("CARGO_PKG_VERSION")));

/// A longer URL does not fit in a request, so it is not copied and parsed.
const MAX_LOCATION: usize = 64 << 10;

/// A request, and how to reach its server.
pub(crate) struct PreparedRequest {
    pub endpoint: Endpoint,
    /// Whether it is sent over HTTP/2 and not HTTP/1.1.
    pub http2: bool,
    url: Url,
    request: Request<String>,
}

impl PreparedRequest {
    /// Builds a request, and adds the default headers that `headers` lacks. It has no TLS until the
    /// caller sets that on its endpoint.
    pub(crate) fn new(
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: String,
    ) -> Result<Self, &'static str> {
        const BAD_URL: &str = "not a URL that HTTP can carry";
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let fixed = |text| Ok(HeaderValue::from_static(text));
        let defaults = [
            (HOST, host.parse().map_err(|_| BAD_URL)),
            (USER_AGENT, Ok(PROBESHIM_AGENT)),
            (ACCEPT, fixed("*/*")),
            (CONNECTION, fixed("close")),
        ];
        headers.try_reserve(defaults.len() + 1).map_err(|_| "too many headers")?;
        for (name, value) in defaults {
            headers.entry(name).or_insert(value?);
        }
        if !body.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let target = &url[Position::BeforePath..Position::AfterQuery];
        let uri = format!("{}://{host}{target}", url.scheme());
        let request = Request::builder().method(method).uri(uri).body(body);
        let mut request = request.map_err(|_| BAD_URL)?;
        *request.headers_mut() = headers;
        let address = Address::of_url(url).ok_or(BAD_URL)?;
        let endpoint = Endpoint { address, socket: None, tls: None };
        Ok(Self { endpoint, http2: false, url: url.clone(), request })
    }

    /// Builds a GET of `url` that goes to the same server, in the same way.
    pub(crate) fn get_on_same_server(&self, url: &Url) -> Result<Self, &'static str> {
        // No credentials: checking them may need the very dependency that hangs.
        let host = self.request.headers().get(HOST).map(|host| (HOST, host.clone()));
        let request = Self::new(Method::GET, url, host.into_iter().collect(), String::new())?;
        Ok(Self { endpoint: self.endpoint.clone(), http2: self.http2, ..request })
    }

    /// Sends the request, and reads the whole answer.
    pub(in crate::source) async fn send(&self, context: &mut FetchContext) -> Fetched<Observation> {
        let (head, body) = self.open(context).await?;
        response::observe(head, body, context).await
    }

    /// Sends the request, and reads up to the body.
    pub(super) async fn open(&self, context: &mut FetchContext) -> Fetched<(Head, ResponseBody)> {
        context.awaits_head = true;
        context.transport.take_has_received();
        let alpn = if self.http2 { Alpn::Http2 } else { Alpn::Http1 };
        let connection = context.transport.connect(&self.endpoint, alpn).await?;
        if self.http2 {
            let (head, body) =
                Box::pin(http2::send(connection, &self.request, context.head_limits())).await?;
            return Ok((head, ResponseBody::Http2(Box::new(body))));
        }
        match http1::send(connection, &self.request, context.head_limits()).await {
            Ok((head, body)) => Ok((head, ResponseBody::Http1(body))),
            Err(error) if self.may_need_tls(&error) => {
                Err(error.advising("if the port speaks TLS, use https://"))
            }
            Err(error) => Err(error),
        }
    }

    /// Whether `error` is what a TLS server's reaction to a plain request looks like.
    fn may_need_tls(&self, error: &FetchError) -> bool {
        self.endpoint.tls.is_none()
            && matches!(error.kind, FetchErrorKind::Protocol | FetchErrorKind::Closed)
    }

    /// The next request, if `head` is a redirect that stays on this host. `tls` is used if it leads
    /// to https.
    pub(crate) fn redirected_by(&self, head: &Head, tls: &Arc<Tls>) -> Option<Self> {
        let keeps_request = match head.status {
            301..=303 => self.request.method() == Method::HEAD,
            307 | 308 => true,
            _ => return None,
        };
        let location = head.headers.get(LOCATION).filter(|url| url.len() <= MAX_LOCATION)?;
        let location = String::from_utf8_lossy(location.as_bytes());
        let url = self.url.join(&location).ok().filter(|url| url.host() == self.url.host())?;
        let tls = match url.scheme() {
            "https" => Some(tls.clone()),
            "http" => None,
            _ => return None,
        };
        // Any header may be a credential, and what was sent over TLS must not go out in the clear.
        let is_downgrade = self.endpoint.tls.is_some() && tls.is_none();
        let mut headers =
            if is_downgrade { HeaderMap::new() } else { self.request.headers().clone() };
        if url.origin() != self.url.origin() {
            headers.remove(HOST);
        }
        let (method, body) = if keeps_request && !is_downgrade {
            (self.request.method().clone(), self.request.body().clone())
        } else {
            headers.remove(CONTENT_LENGTH);
            headers.remove(CONTENT_TYPE);
            (Method::GET, String::new())
        };
        let next = Self::new(method, &url, headers, body).ok()?;
        let endpoint = Endpoint { socket: self.endpoint.socket.clone(), tls, ..next.endpoint };
        Some(Self { endpoint, http2: self.http2, ..next })
    }
}
