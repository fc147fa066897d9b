//! The API server, reached by kubectl's flags. Objects stay JSON, so unknown fields survive.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::{ApiResource, GetParams, GroupVersionKind, ListParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{DynamicObject, Request, Resource};
use kube::{Client, Config};
use serde_json::Value;

use crate::usage;

const PAGE: u32 = 500;

/// An `apiVersion` and a `kind`.
pub type Kind<'a> = (&'a str, &'a str);
pub const POD: Kind = ("v1", "Pod");
pub const EVENT: Kind = ("v1", "Event");
pub const NAMESPACE: Kind = ("v1", "Namespace");

#[derive(clap::Args)]
#[command(next_help_heading = "As in kubectl")]
pub struct Flags {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME")]
    namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// The API server's URL
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<hyper::Uri>,
    /// A bearer token to log in with
    #[arg(long, global = true)]
    token: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// Do not check the API server's certificate
    #[arg(long, global = true)]
    insecure_skip_tls_verify: bool,
    /// How long to wait for one request, or one pod; 0 is for ever [default: 30s, and 5s for a pod]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_timeout)]
    request_timeout: Option<Duration>,
}

/// As in kubectl, a bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().map(Duration::from_secs);
    let timeout = seconds.or_else(|_| humantime::parse_duration(text))?;
    Ok(if timeout.is_zero() { Duration::MAX } else { timeout })
}

impl Flags {
    pub async fn connect(self) -> Result<Cluster> {
        let options =
            KubeConfigOptions { context: self.context, cluster: self.cluster, user: self.user };
        let is_chosen =
            options.context.is_some() || options.cluster.is_some() || options.user.is_some();
        let mut config = match &self.kubeconfig {
            Some(path) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            None if is_chosen => Config::from_kubeconfig(&options).await?,
            None => match (Config::infer().await, &self.server) {
                (Err(_), Some(server)) => Config::new(server.clone()),
                (inferred, _) => inferred?,
            },
        };
        config.cluster_url = self.server.unwrap_or(config.cluster_url);
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        if let Some(token) = self.token {
            config.auth_info = Default::default();
            config.auth_info.token = Some(token.into());
        }
        if self.impersonate.is_some() {
            config.auth_info.impersonate = self.impersonate;
        }
        if !self.as_group.is_empty() {
            config.auth_info.impersonate_groups = Some(self.as_group);
        }
        let namespace = self.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let server = config.cluster_url.authority().map(ToString::to_string).unwrap_or_default();
        Ok(Cluster { client: config.try_into()?, server, namespace, timeout: self.request_timeout })
    }
}

pub struct Cluster {
    pub client: Client,
    server: String,
    pub namespace: String,
    pub timeout: Option<Duration>,
}

impl Cluster {
    /// `namespace` is `None` for all of them, and for a kind that has none.
    pub async fn get(&self, kind: Kind<'_>, namespace: Option<&str>, name: &str) -> Result<Value> {
        self.send(collection(kind, namespace).get(name, &GetParams::default())?).await
    }

    /// `name` may be as `kubectl get -o name` prints it.
    pub async fn pod(&self, name: &str) -> Result<Value> {
        let bare = ["pod/", "pods/", "po/"].iter().find_map(|kind| name.strip_prefix(kind));
        let name = bare.unwrap_or(name);
        if name.contains('/') {
            return Err(usage(
                "expected a pod's name; `status -l SELECTOR` lists a workload's pods",
            ));
        }
        self.get(POD, Some(&self.namespace), name).await
    }

    /// Each page is filtered as it comes, so that a large cluster takes little memory.
    pub async fn list(
        &self,
        kind: Kind<'_>,
        namespace: Option<&str>,
        params: ListParams,
        keep: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>> {
        let (mut params, mut all) = (params.limit(PAGE), Vec::new());
        loop {
            let mut page = self.send(collection(kind, namespace).list(&params)?).await?;
            for item in page["items"].as_array_mut().into_iter().flatten().filter(|it| keep(it)) {
                (item["apiVersion"], item["kind"]) = (kind.0.into(), kind.1.into());
                all.push(without_managed_fields(item.take()));
            }
            match text(&page, "/metadata/continue") {
                "" => return Ok(all),
                token => params = params.continue_token(token),
            }
        }
    }

    /// Creates an object, or replaces one that has a `resourceVersion`. Returns what is stored.
    pub async fn write(&self, object: &Value, dry_run: bool) -> Result<Value> {
        let kind = (text(object, "/apiVersion"), text(object, "/kind"));
        let place = collection(kind, object["metadata"]["namespace"].as_str());
        let params = PostParams { dry_run, field_manager: Some("kubectl-probeshim".into()) };
        let body = serde_json::to_vec(object)?;
        let request = match text(object, "/metadata/resourceVersion") {
            "" => place.create(&params, body)?,
            _ => place.replace(name(object), &params, body)?,
        };
        self.send(request).await
    }

    async fn send(&self, request: hyper::Request<Vec<u8>>) -> Result<Value> {
        let patience = self.timeout.unwrap_or(Duration::from_secs(30));
        let answer = tokio::time::timeout(patience, self.client.request(request)).await;
        let silent = || format!("no answer from the API server at {}", self.server);
        match answer.with_context(silent)? {
            Ok(object) => Ok(without_managed_fields(object)),
            Err(refusal @ kube::Error::Api(_)) => Err(refusal.into()),
            Err(error) => Err(error).with_context(silent),
        }
    }
}

fn collection((version, kind): Kind, namespace: Option<&str>) -> Request {
    let (group, version) = version.split_once('/').unwrap_or(("", version));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    Request::new(DynamicObject::url_path(&resource, namespace))
}

/// The API server keeps them when a write leaves them out.
fn without_managed_fields(mut object: Value) -> Value {
    object.get_mut("metadata").and_then(Value::as_object_mut).map(|it| it.remove("managedFields"));
    object
}

/// This and the next two give an empty value for a field that is missing.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

/// Whether a label selector matches an object's labels.
pub fn selects(selector: &Value, object: &Value) -> bool {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
    use kube::core::{Selector, SelectorExt};
    use serde::Deserialize;
    let labels = Deserialize::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
    let selector = LabelSelector::deserialize(selector).unwrap_or_default();
    Selector::try_from(selector).is_ok_and(|selector| selector.matches(&labels))
}
