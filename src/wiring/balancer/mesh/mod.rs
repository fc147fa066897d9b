//! Service meshes that stand between a balancer's check, or the app's hook, and the probe port.

mod configure;
mod kinds;
mod lint;

pub(crate) use configure::{
    ask_for_native_proxy, exempt_for_balancer, exempt_for_hook, refuse_after_istio,
};
pub(crate) use kinds::is_proxy;
pub(crate) use lint::{lint_exemptions, lint_native_proxy};
