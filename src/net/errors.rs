//! Sorts the libraries' errors into kinds of failed fetch.

use std::error::Error;
use std::io;

use rustls::AlertDescription as Alert;

use crate::support::failure::{FetchError, FetchErrorKind};

/// Turns a library's error into a failed fetch, of the kind `otherwise` unless its cause shows a
/// better one. Only the innermost message is kept, which is the one that names the cause.
pub(crate) fn classify(error: &(dyn Error + 'static), otherwise: FetchErrorKind) -> FetchError {
    let mut cause = error;
    loop {
        if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
            return classify_tls(tls);
        }
        let io = cause.downcast_ref::<io::Error>();
        match io.and_then(io::Error::raw_os_error) {
            Some(libc::ECONNREFUSED) => return FetchErrorKind::Refused.because(""),
            // No descriptor, memory, local port or permission: none of it is the server's doing.
            Some(
                libc::EMFILE
                | libc::ENFILE
                | libc::ENOMEM
                | libc::ENOBUFS
                | libc::ENOSPC
                | libc::EADDRNOTAVAIL
                | libc::EAFNOSUPPORT
                | libc::EACCES
                | libc::EPERM,
            ) => return FetchErrorKind::Exhausted.because(cause),
            _ => {}
        }
        // `io::Error::source` skips the error that it wraps.
        let wrapped = io.and_then(io::Error::get_ref).map(|inner| inner as &(dyn Error + 'static));
        match wrapped.or_else(|| cause.source()) {
            Some(inner) => cause = inner,
            None => return otherwise.because(cause),
        }
    }
}

/// [`classify`] for an error that came while an answer was being read or parsed.
pub(crate) fn protocol_error(error: impl Error + 'static) -> FetchError {
    classify(&error, FetchErrorKind::Protocol)
}

/// The error for an answer that breaks its protocol, where `what` says how.
pub(crate) fn malformed(what: &str) -> FetchError {
    FetchErrorKind::Protocol.because(what)
}

/// The error for a connection that ends while more is expected. The fetcher turns it into a broken
/// answer if the server had sent anything before.
pub(crate) fn closed_early() -> FetchError {
    FetchErrorKind::Closed.because("")
}

/// Advice for a TLS handshake that the server turned down.
pub(super) const NO_COMMON_CIPHER: &str = "the server may share no cipher or version with probeshim, \
    which needs TLS 1.2 or 1.3 with ECDHE, and AES-GCM or ChaCha20, not CBC";

/// Turns a TLS error into a failed fetch, with advice on its likely cause.
fn classify_tls(error: &rustls::Error) -> FetchError {
    let failure = FetchErrorKind::Tls.because(error);
    match error {
        rustls::Error::AlertReceived(Alert::HandshakeFailure) => {
            failure.advising(NO_COMMON_CIPHER).advising("or it wants a client certificate")
        }
        rustls::Error::AlertReceived(Alert::ProtocolVersion | Alert::InsufficientSecurity)
        | rustls::Error::PeerIncompatible(_) => failure.advising(NO_COMMON_CIPHER),
        rustls::Error::AlertReceived(Alert::NoApplicationProtocol) => {
            failure.advising("does the server want http2?")
        }
        rustls::Error::InvalidMessage(_) => failure.advising("does the port speak TLS?"),
        _ => failure,
    }
}
