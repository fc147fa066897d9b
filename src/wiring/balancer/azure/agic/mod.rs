//! Azure Application Gateway, which its Ingress controller, AGIC, sets up from annotations on an
//! Ingress.

mod configure;
mod ingress;
mod lint;
mod pin;

pub use configure::{PACE, configure, restore};
pub use ingress::PREFIX;
pub use lint::lint;
pub use pin::keep_on_the_app;
