//! The one place where HTTP clients are built.

use std::sync::Arc;

use http::header::{CONNECTION, HOST};
use http::{HeaderMap, HeaderValue, Method};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Request};
use rustls::ClientConfig;
use url::{Position, Url};

use super::tls::{self, TlsCache};
use super::{Fetched, Worker, net};
use crate::config::source::{Address, Tls};

/// What one check reuses from fetch to fetch. Never a connection.
#[derive(Default)]
pub struct Transport {
    pub worker: Worker,
    tls: TlsCache,
    /// With the TLS settings that it was built from.
    client: Option<(Client, Option<Arc<ClientConfig>>)>,
}

/// Where a request goes, and how.
pub struct Target<'a> {
    pub url: &'a Url,
    pub tls: Option<&'a Tls>,
    pub socket: Option<&'a str>,
    pub http2: bool,
}

impl Transport {
    pub async fn tls(&mut self, settings: &Tls) -> Fetched<Arc<ClientConfig>> {
        self.tls.current(settings, &self.worker).await
    }

    /// The client for `target`, built anew if its certificates have been rotated.
    pub async fn client(&mut self, target: &Target<'_>) -> Fetched<Client> {
        let tls = match target.tls {
            Some(settings) => Some(self.tls(settings).await?),
            None => None,
        };
        if let Some((client, built_from)) = &self.client
            && built_from.as_ref().map(Arc::as_ptr) == tls.as_ref().map(Arc::as_ptr)
        {
            return Ok(client.clone());
        }
        let mut config = tls.as_deref().cloned().map_or_else(tls::trusting_nobody, Ok)?;
        config.alpn_protocols = vec![if target.http2 { b"h2".into() } else { b"http/1.1".into() }];
        let host = Address::of_url(target.url).map(|address| address.host).unwrap_or_default();
        let mut builder =
            builder(config).dns_resolver(FixedHost { host, worker: self.worker.clone() });
        if target.http2 {
            builder = builder.http2_prior_knowledge();
        }
        if let Some(socket) = target.socket {
            builder = builder.unix_socket(socket);
        }
        Ok(self.client.insert((builder.build()?, tls)).0.clone())
    }
}

impl Target<'_> {
    pub fn request(&self, method: Method, headers: &HeaderMap) -> Request {
        let mut request = Request::new(method, self.url.clone());
        *request.headers_mut() = headers.clone();
        if !self.http2 {
            request.headers_mut().entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
        }
        // reqwest takes SNI from the URL. `FixedHost` still sends the request to the real address.
        let server_name = self.tls.and_then(|tls| tls.server_name.as_deref());
        if let Some(name) = server_name.filter(|name| name.parse::<std::net::IpAddr>().is_err()) {
            if let (Ok(host), false) =
                (self.url[Position::BeforeHost..Position::AfterPort].parse(), self.http2)
            {
                request.headers_mut().entry(HOST).or_insert(host);
            }
            _ = request.url_mut().set_host(Some(name));
        }
        request
    }
}

/// For talking to the admin port.
pub fn plain_client() -> Fetched<Client> {
    Ok(builder(tls::trusting_nobody()?).build()?)
}

fn builder(tls: ClientConfig) -> ClientBuilder {
    Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("probeshim/", env!("CARGO_PKG_VERSION")))
        // Each default below could turn a sick app's answer into a pass, or send it elsewhere.
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .pool_max_idle_per_host(0)
        .pool_idle_timeout(None)
        .no_decompression()
        // The kubelet accepts all of these, so an app that passed its old probe still passes.
        .http1_title_case_headers()
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_max_headers(1000)
        // Four system calls that do nothing for a connection this short.
        .tcp_keepalive(None)
        .tcp_keepalive_interval(None)
        .tcp_keepalive_retries(None)
        .tcp_user_timeout(None)
}

/// Resolves every name as the source's own host.
struct FixedHost {
    host: String,
    worker: Worker,
}

impl Resolve for FixedHost {
    fn resolve(&self, _: Name) -> Resolving {
        let (address, worker) = (Address { host: self.host.clone(), port: 0 }, self.worker.clone());
        Box::pin(async move {
            let found = net::resolve(&address, &worker).await.map_err(|error| error.detail)?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
