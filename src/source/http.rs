//! The `http` source, and the one place where HTTP/1 requests are sent.

use std::net::SocketAddr;

use http::header::{ACCEPT, AUTHORIZATION, CONNECTION, CONTENT_LENGTH, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use url::{Position, Url};

use super::transport::{Protocol, Target, Transport, drive};
use super::{Fetched, Worker, body, broken, file};
use crate::config::source::{Address, Auth, Http, Tls, basic_auth};
use crate::observation::{FetchErrorKind, Observation};
use crate::text::Secrets;

pub const AGENT: HeaderValue =
    HeaderValue::from_static(concat!("probeshim/", env!("CARGO_PKG_VERSION")));
const MAX_HEADERS: usize = 256;

/// One request. No redirect is followed, since a login page would pass.
pub struct Call<'a> {
    pub method: Method,
    pub url: &'a Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    pub auth: Option<&'a Auth>,
    pub tls: Option<&'a Tls>,
    pub socket: Option<&'a str>,
}

pub async fn fetch(http: &Http, transport: &mut Transport, limit: usize) -> Fetched {
    let call = Call {
        method: http.method.clone(),
        headers: http.headers.clone(),
        body: http.body.clone(),
        auth: http.auth.as_ref(),
        ..Call::to_server_of(http, &http.url)
    };
    call.send(transport, limit).await
}

/// Whether the server answers on its `alivePath`, with any status.
pub async fn is_alive(http: &Http, transport: &mut Transport, limit: usize) -> bool {
    let Some(url) = &http.alive_url else {
        return false;
    };
    // No credentials: checking them may need the very dependency that hangs.
    let headers = http.headers.get(HOST).map(|host| (HOST, host.clone())).into_iter().collect();
    Call { headers, ..Call::to_server_of(http, url) }.send(transport, limit).await.is_ok()
}

/// For talking to the admin port.
pub async fn call_plainly(
    address: SocketAddr,
    method: Method,
    path: &str,
    headers: HeaderMap,
) -> Fetched {
    let url = Url::parse(&format!("http://{address}{path}"))
        .map_err(|error| FetchErrorKind::Connect.because(error))?;
    Call { method, headers, ..Call::get(&url) }.send(&mut Transport::default(), 1 << 30).await
}

impl<'a> Call<'a> {
    pub fn get(url: &'a Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: None,
            auth: None,
            tls: None,
            socket: None,
        }
    }

    fn to_server_of(http: &'a Http, url: &'a Url) -> Self {
        Self { tls: http.tls.as_ref(), socket: http.socket.as_deref(), ..Self::get(url) }
    }

    pub async fn send(mut self, transport: &mut Transport, limit: usize) -> Fetched {
        let secrets = match self.auth {
            Some(auth) => authorize(&mut self.headers, auth, &transport.worker).await?,
            None => Secrets::default(),
        };
        let address = Address::of_url(self.url)
            .ok_or_else(|| FetchErrorKind::Connect.because("the URL has no host"))?;
        let target = Target {
            address: &address,
            socket: self.socket,
            tls: self.tls,
            protocol: Protocol::Http1,
        };
        let request = self.into_request().map_err(broken)?;
        let stream = TokioIo::new(transport.connect(&target).await?);
        // The kubelet accepts all of these, so an app that passed its old probe still passes.
        let (mut sender, connection) = http1::Builder::new()
            .title_case_headers(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .max_headers(MAX_HEADERS)
            .handshake(stream)
            .await
            .map_err(broken)?;
        let exchange = async {
            body::observe(sender.send_request(request).await.map_err(broken)?, limit).await
        };
        match drive(connection.without_shutdown(), exchange).await {
            Ok(observation) => Ok(Observation { secrets, ..observation }),
            Err(error) => Err(error.kind.because(secrets.show(&error.detail, 300))),
        }
    }

    fn into_request(self) -> Result<Request<String>, http::Error> {
        let Self { method, url, mut headers, body, .. } = self;
        headers.entry(HOST).or_insert(url[Position::BeforeHost..Position::AfterPort].parse()?);
        headers.entry(USER_AGENT).or_insert(AGENT);
        headers.entry(ACCEPT).or_insert(const { HeaderValue::from_static("*/*") });
        headers.entry(CONNECTION).or_insert(const { HeaderValue::from_static("close") });
        let body = body.unwrap_or_default();
        if !body.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let mut request = Request::builder()
            .method(method)
            .uri(&url[Position::BeforePath..Position::AfterQuery])
            .body(body)?;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

/// Reads the credential anew, so that a rotated one takes effect at once.
async fn authorize(headers: &mut HeaderMap, auth: &Auth, worker: &Worker) -> Fetched<Secrets> {
    let path = auth.file().to_owned();
    let secret = worker.run(move || file::read_secret(&path)).await?;
    let header = match auth {
        Auth::Bearer { .. } => format!("Bearer {secret}"),
        Auth::Basic { username, .. } => basic_auth(username, &secret),
    };
    let mut secrets = Secrets::default();
    secrets.add(&secret);
    secrets.add(&header);
    let value = header.parse().map_err(|_| {
        FetchErrorKind::File.because(format!("{}: a token is one line of ASCII", auth.file()))
    })?;
    headers.entry(AUTHORIZATION).or_insert(value);
    Ok(secrets)
}
