//! The flags of `probeshim inject`, which come from its command line or from a KRM function's settings.

use super::wiring_flags::WiringFlags;

#[derive(clap::Args)]
pub(crate) struct InjectArgs {
    /// A workload to wire; may be repeated [default: the only one, or with no config, each that is labelled or wired]
    #[arg(long, value_name = "[[NAMESPACE/]KIND/]NAME")]
    pub workload: Vec<String>,
    /// Where the workload will be applied, if it does not say; needed only for some RBAC
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// What to print
    #[arg(short, long, value_enum, default_value = "manifests")]
    pub output: Output,
    #[command(flatten)]
    pub wiring: WiringFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Output {
    /// The input, wired
    Manifests,
    /// A Kustomize component's kustomization.yaml, which makes the same changes
    Patch,
}
