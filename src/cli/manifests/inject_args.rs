//! The flags of `probeshim inject`, which come from its command line or from a KRM function's settings.

use super::wiring_flags::WiringFlags;

#[derive(clap::Args)]
pub(crate) struct InjectArgs {
    /// A workload to add the sidecar to; may be repeated [default: the only workload; with no config, each one that is labelled or has the sidecar]
    #[arg(long, value_name = "[[NAMESPACE/]KIND/]NAME")]
    pub workload: Vec<String>,
    /// The workload's namespace, if its manifest has none; used for RBAC bindings, LimitRanges and quotas
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// What to print
    #[arg(short, long, value_enum, default_value = "manifests")]
    pub output: Output,
    /// kubectl's flag for a file of manifests. It exists only so that the error can point to stdin.
    #[arg(short, long, hide = true)]
    pub filename: Option<String>,
    #[command(flatten)]
    pub wiring: WiringFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Output {
    /// The input, with the sidecar added
    Manifests,
    /// A Kustomize component's kustomization.yaml, which makes the same changes
    Patch,
}
