//! What each kind of source implements in order to be fetched.

use std::pin::Pin;

use super::context::FetchContext;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, Fetched};

pub type FetchFuture<'a, T = Observation> = Pin<Box<dyn Future<Output = Fetched<T>> + Send + 'a>>;

/// A source that has been read, and can be asked any number of times.
pub trait Client: Send + Sync {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a>;

    /// Whether a server that gave no answer shows the sign of life that the config names.
    fn shows_life<'a>(
        &'a self,
        _: &'a mut FetchContext,
        _silence: &FetchError,
    ) -> FetchFuture<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    /// What a fetch would have made of an answer that a config's test gives.
    fn accept(&self, given: Observation) -> Fetched<Observation> {
        Ok(given)
    }
}
