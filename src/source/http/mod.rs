//! The `http` source and its keys.
//!
//! `read.rs` turns the keys into the client in `client.rs`. That sends a request with `request.rs`,
//! and reads the body with `response.rs`.

mod client;
mod read;
mod request;
mod response;
mod url_text;

pub(crate) use client::call_plainly;
pub(super) use request::{PROBESHIM_AGENT, PreparedRequest};
pub(crate) use url_text::UrlText;

use super::connection_keys::{HEADERS, SOCKET, USE_TLS};
use super::kind::Kind;
use super::tcp::ALIVE_IF_CONNECTS;
use crate::yaml::settings::Shape::{Flag, Keys, Text};
use crate::yaml::settings::setting;

pub(crate) const KIND: Kind = Kind {
    key: "http",
    about: "Fetch a URL.",
    settings: &[
        setting(
            "url",
            Text,
            "An http:// or https:// URL. With a recipe, the path may be left out.",
        ),
        setting("method", Text, "The request method.").or(r#""GET""#),
        HEADERS,
        setting("body", Text, "The request body."),
        setting("auth", Keys(read::AUTH), "Credentials, read anew for each fetch."),
        USE_TLS,
        SOCKET,
        setting("followRedirects", Flag, "Follow up to 10 redirects on the same host.").or("false"),
        setting("http2", Flag, "Speak HTTP/2, with prior knowledge on http://.").or("false"),
        setting(
            "alivePath",
            Text,
            "A cheap path to try after a timeout. Liveness passes if it answers.",
        ),
        ALIVE_IF_CONNECTS,
    ],
    is_shared: false,
    read: read::read,
};
