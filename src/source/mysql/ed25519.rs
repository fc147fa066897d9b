//! Signs the nonce of MariaDB's ed25519 login.
//!
//! This is Ed25519 (RFC 8032, section 5.1.6) with the password as the private key. ring cannot do it,
//! since it takes only keys of 32 bytes.

use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::{EdwardsPoint, Scalar};
use ring::digest::{SHA512, digest};

pub(crate) const NONCE_LENGTH: usize = 32;

/// Returns the signature of `nonce`.
pub(crate) fn sign(password: &[u8], nonce: &[u8]) -> Vec<u8> {
    let expanded = sha512(&[password]);
    let secret =
        Scalar::from_bytes_mod_order(clamp_integer(std::array::from_fn(|at| expanded[at])));
    let prefix = &expanded[32..];
    let public_key = point_of(&secret);

    let blinding = Scalar::from_bytes_mod_order_wide(&sha512(&[prefix, nonce]));
    let commitment = point_of(&blinding);
    let challenge = Scalar::from_bytes_mod_order_wide(&sha512(&[&commitment, &public_key, nonce]));
    [commitment, (blinding + challenge * secret).to_bytes()].concat()
}

/// Multiplies the curve's base point by `scalar`, and encodes the result.
fn point_of(scalar: &Scalar) -> [u8; 32] {
    EdwardsPoint::mul_base(scalar).compress().to_bytes()
}

fn sha512(parts: &[&[u8]]) -> [u8; 64] {
    let hash = digest(&SHA512, &parts.concat());
    std::array::from_fn(|at| hash.as_ref()[at])
}

#[cfg(test)]
mod tests {
    use ring::signature::Ed25519KeyPair;

    #[test]
    fn a_password_of_32_bytes_signs_as_in_plain_ed25519() {
        let mut random = fastrand::Rng::with_seed(25519);
        for _ in 0..8 {
            let [password, nonce] = [(); 2].map(|()| [(); 32].map(|()| random.u8(..)));
            let wanted = Ed25519KeyPair::from_seed_unchecked(&password).unwrap().sign(&nonce);
            assert_eq!(super::sign(&password, &nonce), wanted.as_ref());
        }
    }
}
