//! What a probe or a hook does: run a command, call a port, or sleep.

use super::key;
use super::port::PortRef;
use super::view::{List, count, name_of, present, texts, view};
use crate::yaml::Node;

/// The action of a probe or a hook.
#[derive(Clone, Copy)]
pub(crate) enum Handler<'a> {
    Exec,
    HttpGet(HttpGet<'a>),
    TcpSocket(TcpSocket<'a>),
    Grpc(Grpc<'a>),
    /// Kubernetes allows this only in a hook.
    Sleep,
}

impl<'a> Handler<'a> {
    /// Every handler in a probe or a hook. A valid one has exactly one.
    pub(crate) fn all_in(owner: &'a Node) -> impl Iterator<Item = Self> {
        let handlers = [
            present(owner, key::EXEC).map(|_| Self::Exec),
            present(owner, key::HTTP_GET).map(HttpGet).map(Self::HttpGet),
            present(owner, key::TCP_SOCKET).map(TcpSocket).map(Self::TcpSocket),
            present(owner, key::GRPC).map(Grpc).map(Self::Grpc),
            present(owner, key::SLEEP).map(|_| Self::Sleep),
        ];
        handlers.into_iter().flatten()
    }

    /// The key that it is written under, such as `httpGet`.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Exec => key::EXEC,
            Self::HttpGet(_) => key::HTTP_GET,
            Self::TcpSocket(_) => key::TCP_SOCKET,
            Self::Grpc(_) => key::GRPC,
            Self::Sleep => key::SLEEP,
        }
    }

    /// The port that it calls. `None` for a handler that calls nothing.
    pub(crate) fn port(self) -> Option<PortRef<'a>> {
        match self {
            Self::HttpGet(get) => Some(get.port()),
            Self::TcpSocket(TcpSocket(node)) | Self::Grpc(Grpc(node)) => Some(port_of(node)),
            Self::Exec | Self::Sleep => None,
        }
    }

    /// The host that it names. With none, the kubelet calls the pod's address.
    pub(crate) fn host(self) -> Option<&'a str> {
        match self {
            Self::HttpGet(get) => get.host(),
            Self::TcpSocket(TcpSocket(node)) | Self::Grpc(Grpc(node)) => host_of(node),
            Self::Exec | Self::Sleep => None,
        }
    }
}

fn port_of(handler: &Node) -> PortRef<'_> {
    PortRef::new(handler.at(&[key::PORT]))
}

fn host_of(handler: &Node) -> Option<&str> {
    handler.text(key::HOST).filter(|host| !host.is_empty())
}

view! {
    /// A container's preStop hook.
    Hook
}

impl<'a> Hook<'a> {
    pub(crate) fn exec(self) -> Option<Exec<'a>> {
        present(self.0, key::EXEC).map(Exec)
    }

    pub(crate) fn http_get(self) -> Option<HttpGet<'a>> {
        present(self.0, key::HTTP_GET).map(HttpGet)
    }

    pub(crate) fn sleep(self) -> Option<Sleep<'a>> {
        present(self.0, key::SLEEP).map(Sleep)
    }

    /// The words of its command. There are none unless it is an `exec` hook.
    pub(crate) fn command(self) -> Vec<&'a str> {
        self.exec().map(Exec::command).unwrap_or_default()
    }
}

view! {
    /// A handler that runs a command in the container.
    Exec
}

impl<'a> Exec<'a> {
    /// Makes a probe or a hook that runs `command`.
    pub(crate) fn build(command: impl IntoIterator<Item: Into<Node>>) -> Node {
        Node::map([(key::EXEC, Node::map([(key::COMMAND, Node::list(command))]))])
    }

    pub(crate) fn command(self) -> Vec<&'a str> {
        texts(self.0, key::COMMAND)
    }

    /// The words of the command as nodes, so that a copy keeps their quoting and comments.
    pub(crate) fn command_nodes(self) -> &'a [Node] {
        self.0.at(&[key::COMMAND]).items()
    }
}

view! {
    /// A handler that sends an HTTP GET request.
    HttpGet
}

impl<'a> HttpGet<'a> {
    /// Makes a probe or a hook that gets `path` from a port of the pod.
    pub(crate) fn build(path: &str, port: u64) -> Node {
        let get = Node::map([(key::PATH, path.into()), (key::PORT, port.into())]);
        Node::map([(key::HTTP_GET, get)])
    }

    pub(crate) fn port(self) -> PortRef<'a> {
        port_of(self.0)
    }

    /// The host that it names. With none, the kubelet calls the pod's address.
    pub(crate) fn host(self) -> Option<&'a str> {
        host_of(self.0)
    }

    /// The path as the manifest has it.
    pub(crate) fn written_path(self) -> Option<&'a str> {
        self.0.text(key::PATH)
    }

    /// The path with its query, and with exactly one slash in front.
    pub(crate) fn path(self) -> String {
        format!("/{}", self.written_path().unwrap_or_default().trim_start_matches('/'))
    }

    /// The scheme, in the capitals that Kubernetes uses.
    pub(crate) fn scheme(self) -> &'a str {
        self.0.text(key::SCHEME).unwrap_or("HTTP")
    }

    pub(crate) fn is_https(self) -> bool {
        self.scheme() == "HTTPS"
    }

    /// The version of HTTP, in the capitals that Kubernetes uses.
    pub(crate) fn protocol(self) -> &'a str {
        self.0.text(key::PROTOCOL).unwrap_or("HTTP1")
    }

    pub(crate) fn is_http2(self) -> bool {
        self.protocol() == "HTTP2"
    }

    pub(crate) fn headers(self) -> List<'a, HttpHeader<'a>> {
        List::under(self.0, key::HTTP_HEADERS)
    }
}

view! {
    /// One entry of `httpHeaders`.
    HttpHeader
}

impl<'a> HttpHeader<'a> {
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    pub(crate) fn value(self) -> &'a str {
        self.0.text(key::VALUE).unwrap_or_default()
    }
}

view! {
    /// A handler that opens a TCP connection. [`Handler`] gives its host and port.
    TcpSocket
}

view! {
    /// A handler that calls the gRPC health service. [`Handler`] gives its port.
    Grpc
}

impl<'a> Grpc<'a> {
    /// The service that it asks about. With none, it asks about the whole server.
    pub(crate) fn service(self) -> Option<&'a str> {
        self.0.text(key::SERVICE).filter(|service| !service.is_empty())
    }

    /// `Plaintext` or `TLS`. With `TLS`, the kubelet accepts any certificate.
    pub(crate) fn mode(self) -> &'a str {
        self.0.text(key::MODE).unwrap_or("Plaintext")
    }
}

view! {
    /// A handler that only waits.
    Sleep
}

impl Sleep<'_> {
    pub(crate) fn seconds(self) -> Option<u64> {
        count(self.0, key::SECONDS)
    }
}
