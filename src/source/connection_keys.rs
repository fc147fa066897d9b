//! Reads the keys that say how to reach a server, which several sources share: `address`, `socket`,
//! `tls` and `headers`. Pure.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use rustls::pki_types::ServerName;

use super::reader::Reader;
use crate::net::address::Address;
use crate::net::tls::{Pem, Tls};
use crate::net::transport::Endpoint;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{Defined, Either, Flag, Keys, MapOf, Text};
use crate::yaml::settings::{Setting, Shape, setting};

pub(crate) const ADDRESS: Setting =
    setting("address", Text, "HOST:PORT. A bare port means localhost.");
pub(crate) const SOCKET: Setting =
    setting("socket", Text, "A Unix socket to connect to, instead of the host and port.");
pub(crate) const HEADERS: Setting = setting("headers", MapOf(&Text), "Request headers.");
pub(crate) const USE_TLS: Setting =
    setting("tls", Defined("tls"), "TLS settings. Write true to use TLS with the defaults.");

/// The shape of the `tls` key, which the schema defines once for all sources.
pub(crate) const TLS: Shape = Either(&[Flag, Keys(TLS_SETTINGS)]);

const TLS_SETTINGS: &[Setting] = &[
    setting("caFile", Text, "Trust only the certificates in this PEM file."),
    setting("certFile", Text, "The client certificate, as PEM. Needs keyFile."),
    setting("keyFile", Text, "The client certificate's key, as PEM."),
    setting("serverName", Text, "The name to ask for and to verify, instead of the host."),
    setting("insecure", Flag, "Accept any certificate.").or("false"),
];

impl Reader<'_, '_> {
    /// Reads `address`, `socket` and `tls`.
    pub(crate) fn endpoint(&mut self) -> Read<Endpoint> {
        let socket = self.socket()?;
        let address = match (self.field.get("socket"), self.field.get("address")) {
            (Some(socket), None) => {
                self.display_text = socket.text()?.into();
                None
            }
            _ => self.address()?,
        };
        self.needs.address = address.clone().filter(|_| socket.is_none());
        // With a socket, TLS and HTTP/2 still need a name for the server.
        let address = address.filter(|it| !it.host.contains("${"));
        let port = self.default_port.unwrap_or(80);
        let address = address.unwrap_or(Address { host: "localhost".into(), port });
        Ok(Endpoint { address, socket, tls: self.tls()? })
    }

    /// Reads `address`, and adds the default port if it has none. Returns `None` if its port is a
    /// variable that is left unresolved.
    pub(crate) fn address(&mut self) -> Read<Option<Address>> {
        let target = self.target()?;
        let mut written = self.expand(&target)?;
        written.bracket_host(target.text()?);
        let is_bare_host = written.text.ends_with(']')
            || !(written.text.contains(':') || written.text.parse::<u32>().is_ok());
        if let Some(port) = self.default_port.filter(|_| is_bare_host) {
            written.text = format!("{}:{port}", written.text);
        }
        if !written.is_resolved {
            return Ok(unresolved_address(&written.text));
        }
        match Address::parse(&written.text) {
            None => target.refuse("expected HOST:PORT, such as localhost:6379 or [::1]:6379"),
            address => Ok(address),
        }
    }

    /// Reads `socket`, the path of a Unix socket.
    pub(crate) fn socket(&mut self) -> Read<Option<String>> {
        self.needs.socket = self.optional("socket", Self::path)?;
        Ok(self.needs.socket.clone())
    }

    /// Reads `headers`, and notes the secrets in them.
    pub(crate) fn headers(&mut self) -> Read<HeaderMap> {
        let mut headers = HeaderMap::new();
        let Some(map) = self.field.get("headers") else {
            return Ok(headers);
        };
        for (key, field) in map.entries()? {
            let name: HeaderName = key.parse().map_err(|_| {
                // The key may be a whole `Name:secret`, so it is left out.
                map.holding(field.node)
                    .problem("not a header name; is the space after its colon missing?")
            })?;
            let text = self.payload(&field, field.text()?, None)?;
            self.note_secrets_in(&field, &format!("{key}: {}", field.text()?));
            // Secrets often end in a newline, which is no part of them.
            let value = HeaderValue::from_bytes(text.trim_ascii().as_bytes());
            let value = value.map_err(|_| {
                field.problem("a header's value cannot hold a line break or control code")
            })?;
            match headers.try_insert(name, value) {
                Ok(None) => {}
                Ok(Some(_)) => return field.refuse("duplicate header; names ignore case"),
                Err(_) => return field.refuse("too many headers"),
            }
        }
        Ok(headers)
    }

    /// Reads `tls`, which is a flag or a map. Returns `None` if TLS is off.
    pub(crate) fn tls(&mut self) -> Read<Option<Arc<Tls>>> {
        let Some(field) = &self.field.get("tls") else {
            return Ok(None);
        };
        if field.node.as_text().is_some() {
            return Ok(field.boolean()?.then(Arc::default));
        }
        field.allow_only(TLS_SETTINGS)?;
        let mut pem = |key| field.read(key, |path| self.pem(path));
        let (ca, cert, key) = (pem("caFile")?, pem("certFile")?, pem("keyFile")?);
        if cert.is_some() != key.is_some() {
            return field.refuse("certFile and keyFile go together; give both or neither");
        }
        Ok(Some(Arc::new(Tls {
            ca,
            identity: cert.zip(key),
            server_name: field.read("serverName", |name| self.server_name(name))?,
            insecure: field.read("insecure", Field::boolean)?.unwrap_or(false),
            ..Tls::default()
        })))
    }

    /// Reads the path of a PEM file. Its content is empty until a fetch has read the file.
    fn pem(&mut self, field: &Field) -> Read<Pem> {
        let path = self.path(field)?;
        Ok(Pem { content: self.file_content(&path, None).unwrap_or_default().into(), path })
    }

    fn server_name(&mut self, field: &Field) -> Read<String> {
        let name = self.expand(field)?;
        if name.is_resolved && ServerName::try_from(name.text.as_str()).is_err() {
            return field.refuse("expected a DNS name or an IP address");
        }
        Ok(name.text)
    }
}

/// Splits a `HOST:PORT` that still holds variables. The host stays as it is written, such as
/// `${POD_IP}`, so that wiring can tell what it stands for.
pub(crate) fn unresolved_address(text: &str) -> Option<Address> {
    let (host, port) = text.rsplit_once(':')?;
    Some(Address { host: host.trim_matches(['[', ']']).into(), port: port.parse().ok()? })
}
