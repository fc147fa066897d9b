//! The two kinds of balancer that the AWS Load Balancer Controller creates.

pub(crate) mod alb;
pub(crate) mod nlb;
mod target_group;
