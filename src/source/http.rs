//! The `http` source.

use std::time::Duration;

use http::Method;
use http::header::{AUTHORIZATION, HOST};
use reqwest::Request;
use url::Url;

use super::client::{Target, Transport};
use super::{Fetched, Worker, body, file};
use crate::config::source::{Auth, Http, basic_auth};
use crate::observation::{FetchErrorKind, Observation};
use crate::text::Secrets;

/// With the default `timeout`, this still ends within the kubelet's one second.
const ALIVE_TIMEOUT: Duration = Duration::from_millis(150);

pub async fn fetch(http: &Http, transport: &mut Transport, limit: usize) -> Fetched {
    let target = target(http, &http.url);
    let mut request = target.request(http.method.clone(), &http.headers);
    *request.body_mut() = http.body.clone().map(Into::into);
    send(&target, request, http.auth.as_ref(), transport, limit).await
}

/// Whether the server answers on its `alivePath`, with any status.
pub async fn is_alive(http: &Http, transport: &mut Transport) -> bool {
    let Some(url) = &http.alive_url else {
        return false;
    };
    let target = target(http, url);
    // No credentials: checking them may need the very dependency that hangs.
    let host = http.headers.get(HOST).map(|host| (HOST, host.clone()));
    let request = target.request(Method::GET, &host.into_iter().collect());
    let answers = async { transport.client(&target).await.ok()?.execute(request).await.ok() };
    matches!(tokio::time::timeout(ALIVE_TIMEOUT, answers).await, Ok(Some(_)))
}

fn target<'a>(http: &'a Http, url: &'a Url) -> Target<'a> {
    Target { url, tls: http.tls.as_ref(), socket: http.socket.as_deref(), http2: false }
}

pub async fn send(
    target: &Target<'_>,
    mut request: Request,
    auth: Option<&Auth>,
    transport: &mut Transport,
    limit: usize,
) -> Fetched {
    let secrets = match auth {
        Some(auth) => authorize(&mut request, auth, &transport.worker).await?,
        None => Secrets::default(),
    };
    let response = transport.client(target).await?.execute(request).await?;
    match body::observe(response, limit).await {
        Ok(observation) => Ok(Observation { secrets, ..observation }),
        Err(error) => Err(error.kind.because(secrets.show(&error.detail, 300))),
    }
}

/// Reads the credential anew, so that a rotated one takes effect at once.
async fn authorize(request: &mut Request, auth: &Auth, worker: &Worker) -> Fetched<Secrets> {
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
    request.headers_mut().entry(AUTHORIZATION).or_insert(value);
    Ok(secrets)
}
