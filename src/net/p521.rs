//! Adds the P-521 curve, which ring lacks, to rustls.
//!
//! Its signatures are needed to verify a certificate with such a key. Its key exchange is needed
//! too, because a TLS 1.2 server with such a key refuses a client that does not offer it.

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::elliptic_curve::ecdh::diffie_hellman;
use p521::elliptic_curve::sec1::ToSec1Point;
use p521::{FieldBytes, PublicKey, SecretKey};
use ring::digest::{self, SHA256, SHA384, SHA512};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::crypto::{
    ActiveKeyExchange, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms,
};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureScheme};

/// A list of signature algorithms, in the form that rustls takes.
type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

/// P-521 with each hash that a certificate or a TLS 1.2 handshake may be signed with.
static ECDSA: Algorithms = &[
    &Ecdsa(&SHA512, alg_id::ECDSA_SHA512),
    &Ecdsa(&SHA384, alg_id::ECDSA_SHA384),
    &Ecdsa(&SHA256, alg_id::ECDSA_SHA256),
];

/// Returns ring's signature algorithms with those of P-521 added. rustls wants static lists, so
/// these are leaked: call it only once.
pub(crate) fn add_signatures(ring: WebPkiSupportedAlgorithms) -> WebPkiSupportedAlgorithms {
    let for_scheme = |&(scheme, algorithms): &(SignatureScheme, Algorithms)| {
        // In TLS 1.2 a scheme names only the hash. TLS 1.3 uses just the first in its list.
        let more = match scheme {
            SignatureScheme::ECDSA_NISTP384_SHA384 => &ECDSA[1..2],
            SignatureScheme::ECDSA_NISTP256_SHA256 => &ECDSA[2..],
            _ => &[],
        };
        (scheme, &*[algorithms, more].concat().leak())
    };
    let own = (SignatureScheme::ECDSA_NISTP521_SHA512, &ECDSA[..1]);
    WebPkiSupportedAlgorithms {
        all: [ring.all, ECDSA].concat().leak(),
        mapping: Vec::from_iter(ring.mapping.iter().map(for_scheme).chain([own])).leak(),
    }
}

/// Verifies ECDSA signatures on P-521. It holds the hash, and the id of this pairing in X.509.
#[derive(Debug)]
struct Ecdsa(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // The crate refuses a short hash. Leading zeros leave its value as it is.
        let mut hash = [0; digest::SHA512_OUTPUT_LEN];
        let start = hash.len() - self.0.output_len();
        hash[start..].copy_from_slice(digest::digest(self.0, message).as_ref());
        VerifyingKey::from_sec1_bytes(key)
            .and_then(|key| key.verify_prehash(&hash, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}

/// The key exchange on P-521.
#[derive(Debug)]
pub(crate) struct P521;

/// This side's keys for one handshake.
struct Exchange {
    secret: SecretKey,
    public: Vec<u8>,
}

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut bytes = FieldBytes::default();
        SystemRandom::new().fill(&mut bytes).map_err(|_| Error::FailedToGetRandomBytes)?;
        // 521 bits are 65 bytes and one bit.
        bytes[0] &= 1;
        let secret = SecretKey::from_bytes(&bytes).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = secret.public_key().to_sec1_point(false).as_bytes().into();
        Ok(Box::new(Exchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        let shared = diffie_hellman(self.secret.to_nonzero_scalar(), peer.as_affine());
        Ok(shared.raw_secret_bytes()[..].into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.public
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
