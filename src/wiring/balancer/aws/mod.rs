//! The two kinds of balancer that the AWS Load Balancer Controller creates.

pub mod alb;
pub mod nlb;
mod target_group;
