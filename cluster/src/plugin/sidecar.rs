//! Calls a sidecar's admin port. That listens on loopback, so the way in is a port-forward.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::header::HOST;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use kube::api::Portforwarder;
use probeshim::api::status::{ADMIN_HEADER, Status};
use serde::de::DeserializeOwned;

use super::cluster::Cluster;
use super::pod::Pod;
use super::printable::{printable, printable_json};
use crate::api_code;

/// How many sidecars are asked at a time. Each takes a connection to the API server, and one from
/// there to a kubelet.
pub const ASKED_AT_ONCE: usize = 32;
/// A sidecar may take 4 s to fetch the checks that no probe calls.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_ANSWER: usize = 8 << 20;

/// A port-forward that closes its connection when it is dropped, which kube's own does not.
struct Forward(Portforwarder);

impl Drop for Forward {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Reads the status of a pod's sidecar.
pub async fn status(cluster: &Cluster, pod: &Pod) -> Result<Status> {
    call(cluster, pod, Method::GET, "/status").await
}

/// Sends one request to a pod's sidecar, and reads its JSON answer.
pub async fn call<T: DeserializeOwned>(
    cluster: &Cluster,
    pod: &Pod,
    method: Method,
    path: &str,
) -> Result<T> {
    let body = call_for_bytes(cluster, pod, method, path).await?;
    // Any pod can name a container `probeshim`, so its answer is not trusted with the terminal.
    serde_json::from_slice(&body)
        .and_then(|json| serde_json::from_value(printable_json(json)))
        .map_err(|_| {
            anyhow!("cannot read the sidecar's answer; use the plugin of the sidecar's version")
        })
}

/// Sends one request to a pod's sidecar, and returns the answer's body. That is not safe to print.
pub async fn call_for_bytes(
    cluster: &Cluster,
    pod: &Pod,
    method: Method,
    path: &str,
) -> Result<Vec<u8>> {
    ensure!(pod.has_sidecar(), "it has no sidecar");
    ensure!(pod.sidecar_is_running(), "its sidecar is not running");
    let request = Request::builder().method(method).uri(path);
    let request = request.header(HOST, "localhost").header(ADMIN_HEADER, "1").body(String::new())?;
    let timeout = cluster.timeout.unwrap_or(DEFAULT_TIMEOUT);
    match tokio::time::timeout(timeout, exchange(cluster, pod, request)).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(error)) if api_code(&error) == Some(403) => {
            bail!("you have no right to pods/portforward; you need get and create on it")
        }
        Ok(Err(error)) => Err(error),
        Err(_) => bail!("no answer within {}", probeshim::api::terminal::duration(timeout)),
    }
}

/// Opens a port-forward, sends `request` through it, and returns the answer's body.
async fn exchange(cluster: &Cluster, pod: &Pod, request: Request<String>) -> Result<Vec<u8>> {
    let port = pod.admin_port();
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(
        cluster.client.clone(),
        &pod.metadata.namespace,
    );
    let mut forward = Forward(pods.portforward(&pod.metadata.name, &[port]).await?);
    let stream = forward.0.take_stream(port).context("the port was not forwarded")?;
    let failure = forward.0.take_error(port).context("the port was not forwarded")?;
    let answer = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let response = sender.send_request(request).await?;
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_ANSWER).collect().await;
        Ok((status, body.map_err(|error| anyhow!(error))?.to_bytes().to_vec()))
    };
    let answer = tokio::select! {
        biased;
        answer = answer => answer,
        Some(why) = failure => Err(anyhow!(why)),
    };
    let (status, body) =
        answer.with_context(|| format!("no answer from its admin port, {port}"))?;
    let why = || printable(String::from_utf8_lossy(&body).trim());
    ensure!(status.is_success(), "{} (status {})", why(), status.as_u16());
    Ok(body)
}
