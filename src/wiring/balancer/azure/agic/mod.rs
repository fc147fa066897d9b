//! Azure Application Gateway, which its Ingress controller, AGIC, sets up from annotations on an
//! Ingress.

mod configure;
mod ingress;
mod lint;
mod pin;

pub(crate) use configure::{PACE, configure, restore};
pub(crate) use ingress::PREFIX;
pub(crate) use lint::lint;
pub(crate) use pin::keep_on_the_app;
