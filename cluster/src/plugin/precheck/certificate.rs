//! Reads when the certificates of a webhook's `caBundle` expire. Pure.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// The DER tags that are told apart here.
const VERSION_TAG: u8 = 0xa0;
const UTC_TIME_TAG: u8 = 0x17;

/// When the last of a bundle's certificates expires. `None` if it holds none.
pub fn last_expiry(bundle: &str) -> Option<SystemTime> {
    let pem = BASE64_STANDARD.decode(bundle).ok()?;
    CertificateDer::pem_slice_iter(&pem).filter_map(|der| expiry(&der.ok()?)).max()
}

/// A certificate's `notAfter`, by the layout in RFC 5280, section 4.1.
fn expiry(der: &[u8]) -> Option<SystemTime> {
    let (_, certificate) = fields(der).next()?;
    let (_, signed_part) = fields(certificate).next()?;
    // The serial number, the algorithm and the issuer come first.
    let (_, validity) = fields(signed_part).filter(|(tag, _)| *tag != VERSION_TAG).nth(3)?;
    let (tag, time) = fields(validity).nth(1)?;
    let time = str::from_utf8(time).ok()?;
    let century = match tag {
        UTC_TIME_TAG if time < "50" => "20",
        UTC_TIME_TAG => "19",
        _ => "",
    };
    let mut time = format!("{century}{time}");
    if !time.is_ascii() || time.len() != "YYYYMMDDHHMMSSZ".len() {
        return None;
    }
    for (position, separator) in [(12, ':'), (10, ':'), (8, 'T'), (6, '-'), (4, '-')] {
        time.insert(position, separator);
    }
    humantime::parse_rfc3339(&time).ok()
}

/// The tag and the content of each DER value in `bytes`.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, first], mut rest) = bytes.split_first_chunk()?;
        let mut length = usize::from(first);
        if first >= 0x80 {
            let digits = rest.split_off(..length - 0x80)?;
            let append =
                |sum: usize, digit: &u8| sum.checked_mul(256)?.checked_add((*digit).into());
            length = digits.iter().try_fold(0, append)?;
        }
        let content = rest.split_off(..length)?;
        bytes = rest;
        Some((tag, content))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certificate(last_year: i32) -> rcgen::Certificate {
        let mut params = rcgen::CertificateParams::new(["a.svc".to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(last_year, 2, 3);
        params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn the_latest_expiry_is_found_in_either_format_of_time() {
        for (years, last) in [(&[1999][..], 1999), (&[2030, 2027], 2030), (&[2030, 2060], 2060)] {
            let pem: String = years.iter().map(|year| certificate(*year).pem()).collect();
            let expected = humantime::parse_rfc3339(&format!("{last}-02-03T00:00:00Z")).ok();
            assert_eq!(last_expiry(&BASE64_STANDARD.encode(pem)), expected);
        }
    }

    #[test]
    fn a_damaged_certificate_causes_no_panic() {
        let der = certificate(2030).der().to_vec();
        for position in 0..der.len() {
            assert_eq!(expiry(&der[..position]), None);
            let mut damaged = der.clone();
            damaged[position] = 0xff;
            _ = expiry(&damaged);
        }
        assert_eq!(last_expiry(""), None);
    }
}
