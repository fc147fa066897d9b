//! Service meshes, which stand between the probe port and its callers, and must outlast a drain.

mod configure;
mod kinds;
mod lint;

pub(crate) use configure::{configure, exempt_for_balancer};
pub(crate) use kinds::{is_proxy, owns_the_hook_of, set_by_namespace};
pub(crate) use lint::lint;
