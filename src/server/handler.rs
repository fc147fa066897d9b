//! What a port must supply to be served, and the limits that HTTP/1 and HTTP/2 share.

use std::time::Duration;

use http::Response;
use hyper::body::Bytes;

use super::connections::Caller;
use super::request::Request;

/// The most bytes that a request's line and headers may take.
pub(super) const MAX_HEAD: usize = 16 << 10;
/// A connection is closed after this long with no request. That is longer than the intervals at
/// which balancers reuse a connection.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// Answers the requests to one port.
pub(crate) trait Handler: Send + Sync + 'static {
    fn handle(
        &self,
        request: Request,
        caller: &Caller,
    ) -> impl Future<Output = Response<Bytes>> + Send;
}
