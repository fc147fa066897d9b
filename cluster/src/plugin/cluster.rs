//! Connects to the API server by kubectl's flags, and reads and writes objects there.
//!
//! An object that may be written back stays JSON, so that fields which this build does not know
//! survive.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DeleteParams, GetParams, GroupVersionKind, ListParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{DynamicObject, Request, Resource, Selector, SelectorExt};
use kube::{Client, Config};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::pod::Pod;
use super::printable::shell_word;
use crate::{api_code, usage};

/// How many objects are listed in one request.
const PAGE_SIZE: u32 = 500;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// An `apiVersion` and a `kind`.
pub type Kind<'a> = (&'a str, &'a str);
pub const POD: Kind = ("v1", "Pod");
pub const EVENT: Kind = ("v1", "Event");
pub const NAMESPACE: Kind = ("v1", "Namespace");

// The flags that choose the cluster, the user and the namespace.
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
    /// How long to wait for each answer; 0 means no limit [default: 30s for the API server, 8s for a sidecar]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_timeout)]
    request_timeout: Option<Duration>,
}

/// Reads a timeout. As in kubectl, a bare number is seconds, and 0 is for ever.
pub fn parse_timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().map(Duration::from_secs);
    let timeout = seconds.or_else(|_| humantime::parse_duration(text))?;
    Ok(if timeout.is_zero() { Duration::MAX } else { timeout })
}

impl Flags {
    /// Loads the kubeconfig, and applies the flags over it. It sends no request yet.
    pub async fn connect(self) -> Result<Cluster> {
        let kubectl_flags = self.for_kubectl();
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
        Ok(Cluster {
            client: config.try_into()?,
            server,
            namespace,
            timeout: self.request_timeout,
            kubectl_flags,
        })
    }

    /// The flags that aim a printed kubectl command at the same cluster, each after a space.
    fn for_kubectl(&self) -> String {
        let given = [
            ("kubeconfig", self.kubeconfig.as_ref().map(|path| path.display().to_string())),
            ("context", self.context.clone()),
            ("cluster", self.cluster.clone()),
            ("server", self.server.as_ref().map(ToString::to_string)),
        ];
        let flag =
            |(name, value): (_, Option<String>)| Some(format!(" --{name} {}", shell_word(&value?)));
        given.into_iter().filter_map(flag).collect()
    }
}

/// A client for one API server.
pub struct Cluster {
    pub client: Client,
    /// The server's host and port, for messages.
    server: String,
    /// The namespace that the user chose, or else the context's.
    pub namespace: String,
    /// The value of `--request-timeout`.
    pub timeout: Option<Duration>,
    /// See [`Flags::for_kubectl`].
    pub kubectl_flags: String,
}

impl Cluster {
    /// Reads one object. `namespace` is `None` for a kind that has none.
    pub async fn get(&self, kind: Kind<'_>, namespace: Option<&str>, name: &str) -> Result<Value> {
        Ok(without_managed_fields(self.get_whole(kind, namespace, name).await?))
    }

    /// Reads one object with its `managedFields`.
    pub async fn get_whole(
        &self,
        kind: Kind<'_>,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Value> {
        self.send(collection(kind, namespace).get(name, &GetParams::default())?).await
    }

    /// Reads a pod of the chosen namespace. `name` may be as `kubectl get -o name` prints it.
    pub async fn pod(&self, name: &str) -> Result<Pod> {
        Ok(serde_json::from_value(self.pod_json(name).await?)?)
    }

    /// The same pod, with all of its fields.
    pub async fn pod_json(&self, name: &str) -> Result<Value> {
        let bare = ["pod/", "pods/", "po/"].iter().find_map(|kind| name.strip_prefix(kind));
        let name = bare.unwrap_or(name);
        if name.contains('/') {
            return Err(usage(
                "expected a pod's name; `status -l SELECTOR` lists a workload's pods",
            ));
        }
        self.get_whole(POD, Some(&self.namespace), name).await
    }

    /// The API server's version, as in `v1.34.2`.
    pub async fn version(&self) -> Result<String> {
        let answer = self.send(hyper::Request::get("/version").body(Vec::new())?).await?;
        Ok(text(&answer, "/gitVersion").into())
    }

    /// Lists the objects that `keep` accepts, in one namespace or with `None` in all.
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind<'_>,
        namespace: Option<&str>,
        params: ListParams,
        keep: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let read =
            |item| Ok(Some(serde_json::from_value(without_managed_fields(item))?).filter(&keep));
        self.list_whole(kind, namespace, params, read).await
    }

    /// Lists all objects of a kind, by the name of their namespace.
    pub async fn list_by_namespace(
        &self,
        kind: Kind<'_>,
        namespace: Option<&str>,
    ) -> Result<HashMap<String, Vec<Value>>> {
        let mut all = HashMap::<_, Vec<_>>::new();
        for object in self.list(kind, namespace, ListParams::default(), |_| true).await? {
            all.entry(text(&object, "/metadata/namespace").into()).or_default().push(object);
        }
        Ok(all)
    }

    /// Gives each object to `read` with its `managedFields`, and returns what that keeps. Each page
    /// is read as it comes, so that a large cluster takes little memory.
    pub async fn list_whole<T>(
        &self,
        kind: Kind<'_>,
        namespace: Option<&str>,
        params: ListParams,
        mut read: impl FnMut(Value) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let mut params = params.limit(PAGE_SIZE);
        let mut all = Vec::new();
        loop {
            let mut page = self.send(collection(kind, namespace).list(&params)?).await?;
            for item in page["items"].as_array_mut().into_iter().flatten() {
                // A list's items come without these two.
                item["apiVersion"] = kind.0.into();
                item["kind"] = kind.1.into();
                all.extend(read(item.take())?);
            }
            match text(&page, "/metadata/continue") {
                "" => return Ok(all),
                token => params = params.continue_token(token),
            }
        }
    }

    /// Creates an object, or replaces one that has a `resourceVersion`. Returns what is stored.
    pub async fn write(&self, object: &Value, dry_run: bool) -> Result<Value> {
        let collection = collection_of(object);
        let params = PostParams { dry_run, field_manager: Some("kubectl-probeshim".into()) };
        let body = serde_json::to_vec(object)?;
        let request = match text(object, "/metadata/resourceVersion") {
            "" => collection.create(&params, body)?,
            _ => collection.replace(name(object), &params, body)?,
        };
        Ok(without_managed_fields(self.send(request).await?))
    }

    /// Deletes an object. One that is gone already counts as deleted.
    pub async fn delete(&self, object: &Value, dry_run: bool) -> Result<()> {
        let params = DeleteParams { dry_run, ..DeleteParams::default() };
        match self.send(collection_of(object).delete(name(object), &params)?).await {
            Err(error) if api_code(&error) != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Sends one request, and waits no longer than the timeout.
    async fn send(&self, request: hyper::Request<Vec<u8>>) -> Result<Value> {
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let answer = tokio::time::timeout(timeout, self.client.request(request)).await;
        let no_answer = || format!("no answer from the API server at {}", self.server);
        match answer.with_context(no_answer)? {
            Ok(object) => Ok(object),
            Err(refusal @ kube::Error::Api(_)) => Err(refusal.into()),
            Err(error) => Err(error).with_context(no_answer),
        }
    }
}

/// What builds the requests for one kind of object.
fn collection((version, kind): Kind, namespace: Option<&str>) -> Request {
    let (group, version) = version.split_once('/').unwrap_or(("", version));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    Request::new(DynamicObject::url_path(&resource, namespace))
}

/// What builds the requests for an object's kind and namespace.
fn collection_of(object: &Value) -> Request {
    let kind = (text(object, "/apiVersion"), text(object, "/kind"));
    collection(kind, object["metadata"]["namespace"].as_str())
}

/// Drops `managedFields`, which are long. The API server keeps them when a write leaves them out.
fn without_managed_fields(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    object
}

/// The string at a JSON Pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON Pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

pub fn labels(object: &Value) -> BTreeMap<String, String> {
    Deserialize::deserialize(&object["metadata"]["labels"]).unwrap_or_default()
}

/// Whether a label selector matches these labels.
pub fn selects(selector: &Value, labels: &BTreeMap<String, String>) -> bool {
    let selector = LabelSelector::deserialize(selector).unwrap_or_default();
    Selector::try_from(selector).is_ok_and(|selector| selector.matches(labels))
}
