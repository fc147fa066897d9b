//! What each kind of source implements in order to be fetched.

use std::pin::Pin;

use super::context::FetchContext;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, Fetched};

/// The future of a [`Client`]'s method. It is boxed so that the trait can be used as `dyn`.
pub(crate) type FetchFuture<'a, T = Observation> =
    Pin<Box<dyn Future<Output = Fetched<T>> + Send + 'a>>;

/// Speaks one source's protocol. It is built from the source's keys, and used for every fetch.
pub(crate) trait Client: Send + Sync {
    /// Asks the server once. The caller enforces the deadline.
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a>;

    /// Whether a server that gave no answer shows the sign of life that the config names.
    fn shows_life<'a>(
        &'a self,
        _: &'a mut FetchContext,
        _silence: &FetchError,
    ) -> FetchFuture<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    /// Treats an answer that a config's test gives as a fetch would have, had a server sent it.
    fn accept(&self, given: Observation) -> Fetched<Observation> {
        Ok(given)
    }
}
