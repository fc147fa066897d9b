//! Makes and rotates the webhook's certificates, which the replicas share through a Secret.
//!
//! Each is self-signed, and trusted for its whole life. After a third of that life its successor is
//! made, and after two thirds the successor is served. So a certificate is trusted long before any
//! replica serves it, and long after the last one has stopped, and the replicas need no leader.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{
    Api, ApiResource, DynamicObject, GroupVersionKind, PostParams, WatchEvent, WatchParams,
};
use kube::{Client, ResourceExt};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::identity::Identity;
use super::metrics::Metrics;
use crate::{api_code, describe};

/// The key in the Secret that holds the certificates, as a JSON list.
const SECRET_KEY: &str = "certificates.json";
/// The longest time between two looks at the Secret and the webhook.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// How far the API server's clock may be behind.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

// The flags for certificates that the injector makes itself.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Self-signed certificates, instead of --tls-cert")]
pub struct Args {
    /// Make and renew the certificates, and keep them in this Secret of the pod's namespace
    #[arg(long, value_name = "NAME", requires_all = ["webhook", "dns_name"], conflicts_with = "tls_cert")]
    secret: Option<String>,
    /// Write the certificates to the caBundle of the mutating and validating webhook configurations of this name
    #[arg(long, value_name = "NAME")]
    webhook: Option<String>,
    /// The DNS name that the API server calls, in the form SERVICE.NAMESPACE.svc
    #[arg(long, value_name = "NAME")]
    dns_name: Option<String>,
    /// How long each certificate is valid
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = parse_lifetime)]
    certificate_lifetime: Duration,
}

fn parse_lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_sensible = (30..=10 * 366 * 86_400).contains(&lifetime.as_secs());
    is_sensible.then_some(lifetime).ok_or_else(|| "expected 30s to 10 years".into())
}

/// One certificate and its key, as the Secret stores them. Its times are seconds since 1970.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Certificate {
    name: String,
    made: u64,
    expires: u64,
    pem: String,
    key: String,
}

impl Certificate {
    /// Makes a self-signed certificate for the DNS name `name`.
    fn new(name: &str, now: u64, lifetime: Duration) -> Result<Self> {
        let key = rcgen::KeyPair::generate()?;
        let mut params = rcgen::CertificateParams::new([name.to_owned()])?;
        let made = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now);
        params.not_before = made - CLOCK_SKEW;
        params.not_after = made + lifetime;
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, format!("probeshim-injector {now}"));
        params.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
        let (pem, key) = (params.self_signed(&key)?.pem(), key.serialize_pem());
        Ok(Self { name: name.into(), made: now, expires: now + lifetime.as_secs(), pem, key })
    }

    /// How many whole thirds of its life have passed.
    fn thirds_lived(&self, now: u64) -> u64 {
        now.saturating_sub(self.made) * 3 / self.expires.saturating_sub(self.made).max(1)
    }
}

/// The certificates that should be trusted now, oldest first.
fn renewed(
    old: &[Certificate],
    name: &str,
    now: u64,
    lifetime: Duration,
) -> Result<Vec<Certificate>> {
    let mut all = old.to_vec();
    all.retain(|it| it.name == name && now < it.expires);
    if all.last().is_none_or(|newest| newest.thirds_lived(now) >= 1) {
        all.push(Certificate::new(name, now, lifetime)?);
    }
    Ok(all)
}

/// The certificate to serve now: the oldest that has over a third of its life left.
fn to_serve(all: &[Certificate], now: u64) -> Option<&Certificate> {
    all.iter().find(|it| it.thirds_lived(now) < 2)
}

/// What renewing the certificates needs: the objects that it writes, and its settings.
struct Rotation {
    secrets: Api<Secret>,
    /// Untyped, so that fields which this build does not know survive.
    webhooks: Api<DynamicObject>,
    /// The same for the validating webhook.
    guards: Api<DynamicObject>,
    secret: String,
    webhook: String,
    dns_name: String,
    lifetime: Duration,
}

/// Keeps the certificates renewed, trusted and served, in the background.
pub fn start(args: Args, client: Client, identity: Arc<Identity>, metrics: Arc<Metrics>) {
    let all_of = |kind| {
        let kind = GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind);
        Api::all_with(client.clone(), &ApiResource::from_gvk(&kind))
    };
    let rotation = Rotation {
        secrets: Api::default_namespaced(client.clone()),
        webhooks: all_of("MutatingWebhookConfiguration"),
        guards: all_of("ValidatingWebhookConfiguration"),
        secret: args.secret.unwrap_or_default(),
        webhook: args.webhook.unwrap_or_default(),
        dns_name: args.dns_name.unwrap_or_default(),
        lifetime: args.certificate_lifetime,
    };
    tokio::spawn(async move {
        let pause = LONGEST_PAUSE.min(rotation.lifetime / 20);
        loop {
            let step = timeout(STEP_TIMEOUT, rotation.step(&identity)).await;
            match step.context("the API server did not answer").flatten() {
                Ok([webhook, guard]) => tokio::select! {
                    () = rotation.until_changed(&rotation.webhooks, &webhook) => {}
                    () = rotation.until_changed(&rotation.guards, &guard) => {}
                    () = sleep(pause) => {}
                },
                // Another replica was quicker.
                Err(error) if api_code(&error) == Some(409) => sleep(RETRY_DELAY / 10).await,
                Err(error) => {
                    metrics.count_certificate_error();
                    warn!(error = %describe(&error), "cannot renew the certificates");
                    sleep(RETRY_DELAY).await;
                }
            }
        }
    });
}

impl Rotation {
    /// Renews the certificates if that is due, has both webhooks trust them, and serves the right
    /// one. Returns each webhook's `resourceVersion`.
    async fn step(&self, identity: &Identity) -> Result<[String; 2]> {
        // Read before the Secret, so that a slow replica's write conflicts, and undoes no newer one.
        let webhook = self.webhooks.get(&self.webhook).await?;
        let guard = self.guards.get_opt(&self.webhook).await;
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        let all = self.renew_secret(now).await?;
        let bundle = ByteString(all.iter().flat_map(|it| it.pem.bytes()).collect());
        let bundle = serde_json::to_value(bundle)?;
        let webhook = self.trust(&self.webhooks, webhook, &bundle).await?;
        let current = to_serve(&all, now).context("no certificate is valid")?;
        identity.set(current.pem.as_bytes(), current.key.as_bytes())?;
        // The guard comes last, because pods can be wired without it.
        let guard = match guard? {
            Some(guard) => self.trust(&self.guards, guard, &bundle).await?,
            None => String::new(),
        };
        Ok([webhook, guard])
    }

    /// Writes `bundle` to each entry of a webhook. Returns the webhook's `resourceVersion`.
    async fn trust(
        &self,
        api: &Api<DynamicObject>,
        mut webhook: DynamicObject,
        bundle: &serde_json::Value,
    ) -> Result<String> {
        let before = webhook.data.clone();
        for entry in webhook.data["webhooks"].as_array_mut().into_iter().flatten() {
            entry["clientConfig"]["caBundle"] = bundle.clone();
        }
        if webhook.data != before {
            webhook = api.replace(&self.webhook, &write_params(), &webhook).await?;
        }
        Ok(webhook.metadata.resource_version.unwrap_or_default())
    }

    /// Brings the Secret's certificates up to date, and returns them.
    async fn renew_secret(&self, now: u64) -> Result<Vec<Certificate>> {
        let mut secret = self.secrets.get(&self.secret).await?;
        let data = secret.data.get_or_insert_default();
        let stored = data.get(SECRET_KEY).and_then(|json| serde_json::from_slice(&json.0).ok());
        let old: Vec<Certificate> = stored.unwrap_or_default();
        let all = renewed(&old, &self.dns_name, now, self.lifetime)?;
        if all != old {
            data.insert(SECRET_KEY.into(), ByteString(serde_json::to_vec(&all)?));
            self.secrets.replace(&self.secret, &write_params(), &secret).await?;
        }
        Ok(all)
    }

    /// Returns when a webhook changes, since an upgrade can add an entry that needs certificates.
    async fn until_changed(&self, api: &Api<DynamicObject>, version: &str) {
        let only_ours = WatchParams::default().fields(&format!("metadata.name={}", self.webhook));
        // From version 0 a watch starts with the object as it is, however old its own version.
        if let Ok(events) = api.watch(&only_ours, "0").await {
            let mut events = pin!(events);
            while let Some(Ok(event)) = events.next().await {
                match event {
                    WatchEvent::Added(it) if it.resource_version().as_deref() == Some(version) => {}
                    WatchEvent::Bookmark(_) => {}
                    WatchEvent::Modified(_) => return,
                    _ => break,
                }
            }
        }
        sleep(RETRY_DELAY).await;
    }
}

/// Names the injector as the manager of the fields that it writes.
fn write_params() -> PostParams {
    PostParams { dry_run: false, field_manager: Some("probeshim-injector".into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_secs(300);
    const START: u64 = 1_800_000_000;

    #[test]
    fn what_is_served_is_trusted_well_before_and_after() {
        let mut states = vec![Vec::new()];
        for second in 0..1500 {
            states
                .push(renewed(&states[second], "a.svc", START + second as u64, LIFETIME).unwrap());
        }
        let states = &states[1..];
        let served = |second: usize| to_serve(&states[second], START + second as u64).unwrap();
        for second in 0..1400_usize {
            let around = &states[second.saturating_sub(90)..second + 90];
            assert!(around.iter().all(|trusted| trusted.contains(served(second))), "at {second}");
            assert!(states[second].len() <= 3);
        }
        assert!(served(0) != served(250) && served(250) != served(1400));
    }

    #[test]
    fn certificates_that_expired_or_name_another_service_are_replaced() {
        let old = renewed(&[], "a.svc", START, LIFETIME).unwrap();
        for (name, now) in [("a.svc", START + 300), ("b.svc", START)] {
            let new = renewed(&old, name, now, LIFETIME).unwrap();
            assert!(new.len() == 1 && new != old && to_serve(&new, now).is_some());
        }
    }
}
