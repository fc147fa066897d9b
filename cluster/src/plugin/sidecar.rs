//! Calls a sidecar's admin port. That listens on loopback, so the way in is a port-forward.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::header::HOST;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use kube::api::Portforwarder;
use probeshim::server::request::ADMIN_HEADER;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cluster::Cluster;
use super::pod::Pod;
use super::printable;
use crate::api_code;

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_ANSWER: usize = 8 << 20;

/// Dropping a port-forward alone would leave its connection open.
struct Forward(Portforwarder);

impl Drop for Forward {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub async fn call<T: DeserializeOwned>(
    cluster: &Cluster,
    pod: Pod<'_>,
    method: Method,
    path: &str,
) -> Result<T> {
    ensure!(pod.sidecar().is_some(), "it has no sidecar");
    ensure!(pod.runs_sidecar(), "its sidecar is not running");
    let request = Request::builder().method(method).uri(path);
    let request = request.header(HOST, "localhost").header(ADMIN_HEADER, "1").body(String::new())?;
    let patience = cluster.timeout.unwrap_or(PATIENCE);
    match tokio::time::timeout(patience, exchange(cluster, pod, request)).await {
        Ok(Ok(body)) => serde_json::from_slice(&body)
            .and_then(|json| serde_json::from_value(made_printable(json)))
            .map_err(|_| anyhow!("its sidecar is another version of probeshim than this plugin")),
        Ok(Err(error)) if api_code(&error) == Some(403) => {
            bail!("you have no right to pods/portforward")
        }
        Ok(Err(error)) => Err(error),
        Err(_) => bail!("no answer within {}", probeshim::support::text::duration(patience)),
    }
}

async fn exchange(cluster: &Cluster, pod: Pod<'_>, request: Request<String>) -> Result<Vec<u8>> {
    let port = pod.admin_port();
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(
        cluster.client.clone(),
        pod.namespace(),
    );
    let mut forward = Forward(pods.portforward(pod.name(), &[port]).await?);
    let stream = forward.0.take_stream(port).context("the port was not forwarded")?;
    let failure = forward.0.take_error(port).context("the port was not forwarded")?;
    let answer = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let response = sender.send_request(request).await?;
        ensure!(response.status().is_success(), "status {}", response.status());
        let body = Limited::new(response.into_body(), MAX_ANSWER).collect().await;
        Ok(body.map_err(|error| anyhow!(error))?.to_bytes().to_vec())
    };
    let answer = tokio::select! {
        biased;
        answer = answer => answer,
        Some(why) = failure => Err(anyhow!(why)),
    };
    answer.with_context(|| format!("no answer from its admin port, {port}"))
}

/// Any pod can call a container `probeshim`, so its answer is not trusted with the terminal.
fn made_printable(json: Value) -> Value {
    match json {
        Value::String(text) => printable(&text).into(),
        Value::Array(items) => items.into_iter().map(made_printable).collect(),
        Value::Object(map) => map.into_iter().map(|(key, it)| (key, made_printable(it))).collect(),
        other => other,
    }
}
