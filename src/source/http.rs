//! The `http` source.

use http::header::AUTHORIZATION;
use reqwest::Request;

use super::client::{Target, Transport};
use super::{Fetched, Worker, body, file};
use crate::config::source::{Auth, Http, basic_auth};
use crate::observation::{FetchErrorKind, Observation};
use crate::text::Secrets;

pub async fn fetch(http: &Http, transport: &mut Transport, limit: usize) -> Fetched {
    let target = Target {
        url: &http.url,
        tls: http.tls.as_ref(),
        socket: http.socket.as_deref(),
        http2: false,
    };
    let mut request = target.request(http.method.clone(), &http.headers);
    *request.body_mut() = http.body.clone().map(Into::into);
    send(&target, request, http.auth.as_ref(), transport, limit).await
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
