//! Calls the Kubernetes API as the pod's service account.

use std::env;
use std::sync::Arc;

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use url::Url;

use crate::net::address::Address;
use crate::net::errors::malformed;
use crate::net::tls::{Pem, Tls};
use crate::net::worker::Worker;
use crate::rules::observation::Observation;
use crate::source::context::{FetchContext, Limits};
use crate::source::file;
use crate::source::http::PreparedRequest;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::memory_budget::MemoryBudget;

/// Where the kubelet puts the pod's token.
pub(crate) const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// Names another folder to use instead of [`SERVICE_ACCOUNT`].
pub(crate) const ACCOUNT_VARIABLE: &str = "PROBESHIM_SERVICE_ACCOUNT_DIR";
/// Added to the error when the token or the CA certificate cannot be read.
pub(crate) const NO_ACCOUNT_ADVICE: &str = "is automountServiceAccountToken false?";

/// A service account's token, and the TLS settings that trust the cluster's CA.
pub(crate) struct Account {
    token: String,
    tls: Arc<Tls>,
}

/// A client for API calls that belong to no check, such as posting an Event.
#[derive(Default)]
pub(crate) struct Api {
    /// Reads the service account's files.
    worker: Worker,
}

impl Api {
    /// The pod's namespace.
    pub(crate) async fn namespace(&self) -> Fetched<String> {
        self.worker.run(|| read_account_file("namespace")).await.map(|file| file.content)
    }

    /// Sends a GET, or a POST of `json`. The token is read anew, since the kubelet rotates it. The
    /// caller sets the deadline.
    pub(crate) async fn call(&mut self, path: &str, json: Option<String>) -> Fetched<Observation> {
        let read =
            || Ok(Account::new(read_account_file("token")?.content, read_account_file("ca.crt")?));
        let account = self.worker.run(read).await?;
        let request = account.request(&url_of(path)?, &HeaderMap::new(), json)?;
        let limits = Limits::for_own_request(1 << 20);
        request.send(&mut FetchContext::new(limits, MemoryBudget::default())).await
    }
}

impl Account {
    pub(crate) fn new(token: String, ca: Pem) -> Self {
        Self { token, tls: Arc::new(Tls { ca: Some(ca), ..Tls::default() }) }
    }

    /// Builds a GET, or a POST of `json`, that carries the token.
    pub(crate) fn request(
        &self,
        url: &Url,
        headers: &HeaderMap,
        json: Option<String>,
    ) -> Fetched<PreparedRequest> {
        let mut headers = headers.clone();
        let media = HeaderValue::from_static("application/json");
        if json.is_some() {
            headers.insert(CONTENT_TYPE, media.clone());
        }
        headers.entry(ACCEPT).or_insert(media);
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        let token = format!("Bearer {}", self.token).parse();
        let token = token.map_err(|_| FetchErrorKind::File.because("the token is not one line"))?;
        headers.entry(AUTHORIZATION).or_insert(token);
        let method = if json.is_some() { Method::POST } else { Method::GET };
        let mut request = PreparedRequest::new(method, url, headers, json.unwrap_or_default())
            .map_err(malformed)?;
        request.endpoint.tls = Some(self.tls.clone());
        Ok(request)
    }
}

/// The URL of `path` on the API server, whose address the kubelet puts in the environment.
pub(crate) fn url_of(path: &str) -> Fetched<Url> {
    let host = env::var("KUBERNETES_SERVICE_HOST").ok();
    let port = env::var("KUBERNETES_SERVICE_PORT").ok().and_then(|port| port.parse().ok());
    let url = host.zip(port).and_then(|(host, port)| {
        Url::parse(&format!("https://{}{path}", Address { host, port })).ok()
    });
    url.ok_or_else(|| {
        FetchErrorKind::Lookup
            .because("not in a pod: KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
    })
}

/// The path of one of the service account's files, in `folder` or else the usual one.
pub(crate) fn account_file(folder: Option<&str>, name: &str) -> String {
    format!("{}/{name}", folder.unwrap_or(SERVICE_ACCOUNT))
}

/// Reads one of the service account's files. Blocks.
fn read_account_file(name: &str) -> Fetched<Pem> {
    let path = account_file(env::var(ACCOUNT_VARIABLE).ok().as_deref(), name);
    let content =
        file::read_input_file(&path).map_err(|error| error.advising(NO_ACCOUNT_ADVICE))?;
    Ok(Pem { path, content })
}
