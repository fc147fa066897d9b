//! `inject`, `lint` and the charts, through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod adopt;
mod balancers;
mod charts;
mod common;
mod costs;
mod credentials;
mod defaults;
mod hooks;
mod inject;
mod injector_chart;
mod krm;
mod lint;
mod namespace_limits;
mod needs;
mod no_checks;
mod no_worse;
mod platforms;
mod quantities;
mod record;
mod several_containers;
mod streams;
mod tools;
mod upgrade;
mod upgrade_configs;
mod upgrade_from_0_2;
mod upgrade_image_only;
mod variables;
mod which_probes;
mod whole_charts;
