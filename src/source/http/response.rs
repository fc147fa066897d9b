//! Reads a response's body: all of it if a rule looks at it, and otherwise as the kubelet does.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

use crate::net::head::{Head, list_items};
use crate::net::http1;
use crate::net::http2;
use crate::rules::observation::Observation;
use crate::source::buffer::{Buffer, fetch_error_in};
use crate::source::context::FetchContext;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::text;

/// The kubelet reads this much of a body, and ignores the rest.
const KUBELET_BODY_LIMIT: usize = 10 << 10;
/// How much is decompressed at a time. It takes at most a few milliseconds of the serving thread.
const COMPRESSED_PIECE: usize = 4096;
/// The registered content codings that probeshim cannot decode.
const OTHER_CODINGS: [&str; 10] = [
    "aes128gcm",
    "br",
    "compress",
    "dcb",
    "dcz",
    "deflate",
    "exi",
    "pack200-gzip",
    "x-compress",
    "zstd",
];

/// A body that is still to be read, over either version of HTTP.
pub(crate) enum ResponseBody {
    Http1(http1::Body),
    Http2(Box<http2::Body>),
}

impl ResponseBody {
    /// Appends the next piece to `into`. Returns its size, which is 0 at the body's end.
    async fn read(&mut self, into: &mut Vec<u8>) -> Fetched<usize> {
        // Yields now and then, since other probes share this thread.
        tokio::task::consume_budget().await;
        match self {
            Self::Http1(body) => body.read(into).await,
            Self::Http2(body) => body.read(into).await,
        }
    }

    /// How much of the body is left, if that is known.
    fn length(&self) -> Option<u64> {
        if let Self::Http1(body) = self { body.length() } else { None }
    }
}

/// Reads the body, and returns the whole answer. Meanwhile the head is kept in `context`, where the
/// fetcher finds it if the body fails.
pub(crate) async fn observe(
    head: Head,
    mut body: ResponseBody,
    context: &mut FetchContext,
) -> Fetched<Observation> {
    let is_gzip = is_gzip(&head.headers);
    context.head = Some(Observation {
        status: Some(head.status),
        headers: head.headers,
        claim: head.claim,
        ..Observation::default()
    });
    let mut buffer = context.buffer();
    let length = body.length();
    if length == Some(0) {
        // There is nothing to decode, even if a coding is named, as in an answer to HEAD.
    } else if !context.limits.reads_body {
        let start = read_start(&mut body, length).await?;
        // A reason may quote the body, and should not quote compressed bytes.
        if let Ok(false) = is_gzip {
            buffer.bytes = start;
        }
    } else if is_gzip? {
        buffer = Box::pin(gunzip(&mut body, buffer)).await?;
    } else {
        buffer.expect_length(length.unwrap_or(0))?;
        while body.length() != Some(0) && body.read(buffer.with_spare_capacity()).await? > 0 {
            buffer.check_size()?;
        }
    }
    Ok(buffer.into_body_of(context.head.take().unwrap_or_default()))
}

/// Reads as much of a body as the kubelet would.
async fn read_start(body: &mut ResponseBody, length: Option<u64>) -> Fetched<Vec<u8>> {
    let wanted =
        length.map_or(KUBELET_BODY_LIMIT, |length| length.min(KUBELET_BODY_LIMIT as u64) as usize);
    let mut start = Vec::with_capacity(wanted);
    while start.len() < wanted && body.read(&mut start).await? > 0 {}
    start.truncate(wanted);
    Ok(start)
}

/// Reads a gzipped body, and decompresses it into `buffer`.
async fn gunzip(body: &mut ResponseBody, buffer: Buffer) -> Fetched<Buffer> {
    let refuse = |error: io::Error| {
        fetch_error_in(error)
            .unwrap_or_else(|error| FetchErrorKind::Encoding.because(format!("bad gzip: {error}")))
    };
    let mut decoder = MultiGzDecoder::new(buffer);
    let mut compressed = Vec::with_capacity(COMPRESSED_PIECE);
    while body.read(&mut compressed).await? > 0 {
        decoder.write_all(&compressed).map_err(refuse)?;
        compressed.clear();
    }
    decoder.finish().map_err(refuse)
}

/// Whether the body is gzipped. It is an error if it has a coding that cannot be decoded. A word
/// that names no coding, such as `UTF-8`, is ignored.
fn is_gzip(headers: &HeaderMap) -> Fetched<bool> {
    let mut gzip = false;
    for coding in
        list_items(headers, CONTENT_ENCODING).chain(list_items(headers, TRANSFER_ENCODING))
    {
        let coding = text::excerpt(coding).to_ascii_lowercase();
        let is_gzip = coding == "gzip" || coding == "x-gzip";
        if (is_gzip && gzip) || OTHER_CODINGS.contains(&&*coding) {
            let why = format!(
                "its coding is {coding}, and probeshim decodes only a single layer of gzip"
            );
            return Err(FetchErrorKind::Encoding.because(why));
        }
        gzip |= is_gzip;
    }
    Ok(gzip)
}
