//! Certificates made on the spot, and an HTTPS stand-in that uses them.

use std::io::Write;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::kit::*;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// In PEM.
pub struct Identity {
    pub cert: String,
    pub key: String,
}

pub fn for_name(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    params
}

pub fn expired(mut params: CertificateParams) -> CertificateParams {
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    params
}

impl Authority {
    pub fn new() -> Self {
        Self::self_signed(for_name("authority.test"))
    }

    /// With `CA:TRUE`, as `openssl req -x509` makes it.
    pub fn self_signed(mut params: CertificateParams) -> Self {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn own(&self) -> Identity {
        Identity { cert: self.0.pem(), key: self.0.key().serialize_pem() }
    }

    pub fn issue(&self, params: CertificateParams) -> Identity {
        let key = KeyPair::generate().unwrap();
        Identity { cert: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }
}

impl Identity {
    /// With `clients`, the server demands a certificate from that authority.
    pub fn server(&self, clients: Option<&Authority>) -> ServerConfig {
        #[expect(deprecated, reason = "the binary is built with ring alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
            let mut roots = RootCertStore::empty();
            roots.add(authority.0.der().clone()).unwrap();
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            builder.build().unwrap()
        });
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.unwrap().with_client_cert_verifier(verifier);
        let cert = CertificateDer::from_pem_slice(self.cert.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        builder.with_single_cert(vec![cert], key).unwrap()
    }
}

pub struct TlsApp {
    pub app: App,
    requests: Arc<Mutex<Vec<String>>>,
}

impl TlsApp {
    pub fn new() -> Self {
        Self { app: App::tcp(|_| {}), requests: Arc::default() }
    }

    /// `answer` gets the request and the name that the client asked for.
    pub fn serve(
        &self,
        config: ServerConfig,
        answer: impl Fn(&str, Option<&str>) -> Vec<u8> + Send + Sync + 'static,
    ) {
        let (config, requests) = (Arc::new(config), self.requests.clone());
        self.app.behave(move |_, socket| {
            let session = ServerConnection::new(config.clone()).unwrap();
            let mut stream = StreamOwned::new(session, socket);
            if let Some(request) = read_request(&mut stream) {
                requests.lock().unwrap().push(request.clone());
                let answer = answer(&request, stream.conn.server_name());
                _ = stream.write_all(&answer);
                stream.conn.send_close_notify();
                _ = stream.flush();
            }
        });
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
