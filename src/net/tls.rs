//! Turns a source's `tls` settings into a client config for rustls.

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
};

use super::p521::{self, P521};
use super::worker::Worker;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is far smaller than aws-lc"
)]
/// The cryptography behind all of probeshim's TLS: ring, with P-521 added.
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    // The provider's own first choice, P-384, more than doubles the CPU time of a fetch.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1, &P521];
    let ring = rustls::crypto::ring::default_provider();
    let signature_verification_algorithms =
        p521::add_signatures(ring.signature_verification_algorithms);
    Arc::new(CryptoProvider { kx_groups, signature_verification_algorithms, ..ring })
});

/// The CA certificates that the system trusts. The first use reads them from disk.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// The TLS settings of one source.
#[derive(Default)]
pub(crate) struct Tls {
    /// The CA certificates to trust instead of the system's.
    pub ca: Option<Pem>,
    /// The client's certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    /// The name to ask for and to verify, instead of the host's.
    pub server_name: Option<String>,
    /// Whether any certificate is accepted.
    pub insecure: bool,
    /// The config that was built from these settings on first use, or why it could not be.
    pub built: OnceLock<Fetched<ClientConfig>>,
}

/// The content of a PEM file, and its path for error messages.
pub(crate) struct Pem {
    pub path: String,
    pub content: String,
}

impl Tls {
    /// The config for rustls. The first call builds it on the `worker`, since that may read the
    /// system's CA certificates.
    pub(crate) async fn client_config(self: &Arc<Self>, worker: &Worker) -> Fetched<ClientConfig> {
        if let Some(built) = self.built.get() {
            return built.clone();
        }
        let tls = self.clone();
        worker.run(move || tls.built.get_or_init(|| tls.build()).clone()).await
    }

    fn build(&self) -> Fetched<ClientConfig> {
        let trusted = self.ca.as_ref().map(Pem::certificates).transpose()?;
        let verifier = Verifier {
            chain: (!self.insecure).then(|| chain_verifier(trusted.as_deref())).transpose()?,
            trusted: trusted.unwrap_or_default(),
        };
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((cert, key)) => builder.with_client_cert_resolver(Arc::new(identity(cert, key)?)),
        };
        // A resumed session would skip the certificates, and so hide one that has expired.
        config.resumption = Resumption::disabled();
        Ok(config)
    }
}

impl Pem {
    /// All the certificates in the file, of which there must be at least one.
    fn certificates(&self) -> Fetched<Vec<CertificateDer<'static>>> {
        let found = CertificateDer::pem_slice_iter(self.content.as_bytes());
        match found.collect::<Result<Vec<_>, _>>() {
            Ok(found) if !found.is_empty() => Ok(found),
            _ => Err(unusable(format!("{} holds no valid PEM certificate", self.path))),
        }
    }
}

/// Loads the client's certificate and its key, and checks that they belong together.
fn identity(cert: &Pem, Pem { path, content }: &Pem) -> Fetched<SingleCertAndKey> {
    let key = PrivateKeyDer::from_pem_slice(content.as_bytes());
    let key = key.map_err(|_| unusable(format!("{path} holds no unencrypted PEM key")))?;
    let key = PROVIDER.key_provider.load_private_key(key);
    let key = key.map_err(|error| unusable(format!("{path}: {error}")))?;
    let identity = CertifiedKey::new(cert.certificates()?, key);
    // Other errors are about a certificate that only the server has to read, such as X.509 v1.
    match identity.keys_match() {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(unusable(format!("{path} is not the key of {}", cert.path)))
        }
        _ => Ok(identity.into()),
    }
}

/// rustls's usual verifier, which trusts the given certificates or else the system's.
fn chain_verifier(trusted: Option<&[CertificateDer]>) -> Fetched<Arc<WebPkiServerVerifier>> {
    let roots = match trusted {
        None => SYSTEM_ROOTS.clone(),
        Some(trusted) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            Arc::new(roots)
        }
    };
    let built = WebPkiServerVerifier::builder_with_provider(roots, PROVIDER.clone()).build();
    built.map_err(|_| unusable("no CA certificate to trust; set tls.caFile to a PEM file of them"))
}

fn unusable(cause: impl ToString) -> FetchError {
    FetchErrorKind::Tls.because(cause)
}

/// Verifies a server's certificate as rustls does, with two exceptions: `insecure` accepts any, and
/// a self-signed one may be marked as a CA.
#[derive(Debug)]
struct Verifier {
    /// The usual verifier. `None` accepts any certificate.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// The certificates of `caFile`.
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else {
            return Ok(ServerCertVerified::assertion());
        };
        match chain.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as a CA. curl and Go accept it
            // when it is the very one trusted. Its dates have been checked by this point.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if self.trusted.iter().any(|cert| cert == leaf)
                    && why.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                verify_server_name(&leaf.try_into()?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match &self.chain {
            Some(chain) => chain.verify_tls12_signature(message, cert, signed),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match &self.chain {
            Some(chain) => chain.verify_tls13_signature(message, cert, signed),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = PROVIDER.signature_verification_algorithms.supported_schemes();
        // ring cannot check this one, which matters only if certificates are checked at all.
        if self.chain.is_none() {
            schemes.push(SignatureScheme::ED448);
        }
        schemes
    }
}
