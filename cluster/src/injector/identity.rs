//! The TLS certificate that the injector serves. It can be replaced at any time, with no restart.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use probeshim::api::service::PROVIDER;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::metrics::Metrics;
use crate::{describe, usage};

const FILE_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The current certificate and its key. Until there is one, each handshake fails, and so does the
/// readiness probe.
#[derive(Debug, Default)]
pub struct Identity(Mutex<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.0.lock().clone()
    }
}

impl Identity {
    /// A TLS acceptor that serves whichever certificate is current at each handshake.
    pub fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor> {
        let builder = rustls::ServerConfig::builder_with_provider(PROVIDER.clone());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        Ok(Arc::new(builder.with_cert_resolver(self)).into())
    }

    /// Replaces the certificate and its key, both in PEM. A pair that does not match leaves the old
    /// one in use.
    pub fn set(&self, certificate: &[u8], key: &[u8]) -> Result<()> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificate).collect();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .context("found no certificate in PEM format")?;
        if self.0.lock().as_ref().is_some_and(|current| current.cert == chain) {
            return Ok(());
        }
        let key =
            PrivateKeyDer::from_pem_slice(key).context("found no private key in PEM format")?;
        *self.0.lock() = Some(CertifiedKey::from_der(chain, key, &PROVIDER)?.into());
        info!("serving a new certificate");
        Ok(())
    }

    /// Loads a certificate and its key, and then again whenever they change.
    pub fn follow_files(
        self: &Arc<Self>,
        certificate: PathBuf,
        key: PathBuf,
        metrics: Arc<Metrics>,
    ) -> Result<()> {
        let identity = self.clone();
        let load = move || {
            let read = |path| std::fs::read(path).with_context(|| format!("cannot read {path:?}"));
            let pair = identity.set(&read(&certificate)?, &read(&key)?);
            pair.with_context(|| format!("{certificate:?} and {key:?}"))
        };
        load().map_err(|error| usage(describe(&error)))?;
        std::thread::spawn(move || {
            let mut reported = None;
            loop {
                std::thread::sleep(FILE_POLL_INTERVAL);
                let error = load().err().map(|error| describe(&error));
                if let Some(why) = &error {
                    metrics.count_certificate_error();
                    if error != reported {
                        warn!(error = %why, "keeping the old certificate");
                    }
                }
                reported = error;
            }
        });
        Ok(())
    }
}
