//! Azure's two kinds of balancer, which share nothing.

pub(crate) mod agic;
pub(crate) mod lb;
