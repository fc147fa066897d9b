//! The config: YAML text goes in, and values that cannot be wrong come out. Only `load` does I/O.
//!
//! [`parse`] reads a [`Config`]. Each reader has a table of the keys that it takes, from which it
//! refuses all others, and from which [`schema`] is made.

mod check;
mod check_warnings;
mod drain;
mod label;
pub(crate) mod load;
mod memory;
mod mistakes;
mod operand;
mod pod_facts;
mod read_check;
mod read_root;
pub mod recipes;
mod root;
pub(crate) mod route;
mod rule;
mod rule_set;
mod schema;
mod size;
mod test_case;
mod test_run;

pub(crate) use check::Check;
pub use drain::Drain;
pub(crate) use drain::Notify;
pub(crate) use memory::MAX_EVIDENCE;
pub(crate) use pod_facts::{PodFacts, ReadinessProbe};
pub(crate) use read_root::DEFAULT_LISTEN;
pub use read_root::{DEFAULT_ADMIN, parse, parse_admin, parse_listen};
pub use root::Config;
pub(crate) use root::EVIDENCE_TIMEOUT;
pub use schema::schema;

pub use crate::support::variables::Env;
