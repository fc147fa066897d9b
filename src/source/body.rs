//! Collects a body up to its cap, and undoes gzip on the way.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

use super::Fetched;
use crate::observation::{FetchError, FetchErrorKind, Observation};
use crate::text;

pub fn too_large(limit: usize) -> FetchError {
    FetchErrorKind::TooLarge.because(format!("over maxBody, which is {}", text::size(limit)))
}

pub async fn observe(mut response: reqwest::Response, limit: usize) -> Fetched {
    let headers = std::mem::take(response.headers_mut());
    let status = Some(response.status().as_u16());
    let body = match response.content_length() {
        // An answer to HEAD names a coding for a body that it does not have.
        Some(0) => Vec::new(),
        _ if is_gzip(&headers)? => gunzip(response, limit).await?,
        Some(length) if length > limit as u64 => return Err(too_large(limit)),
        length => {
            let mut body =
                Capped { bytes: Vec::with_capacity(length.unwrap_or(0) as usize), limit };
            while let Some(chunk) = response.chunk().await? {
                body.write_all(&chunk).map_err(|_| too_large(limit))?;
            }
            body.bytes
        }
    };
    Ok(Observation { status, headers, ..Observation::of_body(body) })
}

async fn gunzip(mut response: reqwest::Response, limit: usize) -> Fetched<Vec<u8>> {
    let refuse = |error: io::Error| match error.kind() {
        io::ErrorKind::FileTooLarge => too_large(limit),
        _ => FetchErrorKind::Encoding.because(format!("bad gzip: {error}")),
    };
    let mut decoder = MultiGzDecoder::new(Capped { bytes: Vec::new(), limit });
    while let Some(chunk) = response.chunk().await? {
        for part in chunk.chunks(16 << 10) {
            decoder.write_all(part).map_err(refuse)?;
            // Other probes share this thread.
            tokio::task::consume_budget().await;
        }
    }
    Ok(decoder.finish().map_err(refuse)?.bytes)
}

fn is_gzip(headers: &HeaderMap) -> Fetched<bool> {
    let mut gzip = false;
    for value in headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING))
    {
        for coding in String::from_utf8_lossy(value.as_bytes()).split(',') {
            match coding.trim().to_ascii_lowercase().as_str() {
                "" | "identity" | "chunked" => {}
                "gzip" | "x-gzip" if !gzip => gzip = true,
                _ => {
                    return Err(FetchErrorKind::Encoding.because(format!(
                        "its coding is {}; only one gzip is decoded",
                        coding.trim()
                    )));
                }
            }
        }
    }
    Ok(gzip)
}

struct Capped {
    bytes: Vec<u8>,
    limit: usize,
}

impl Write for Capped {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + data.len() > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
