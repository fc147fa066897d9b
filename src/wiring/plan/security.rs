//! The sidecar's security context, with a user that can read the checks' files.

use super::Input;
use crate::wiring::Result;
use crate::wiring::contract::access::{self, Readers};
use crate::wiring::contract::needs;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::name_of;
use crate::yaml::{Node, node};

const IMAGE_USER: u64 = 65532;

/// The user is left to the image, or to OpenShift, unless the pod gives a reason to name one.
/// `env` is the sidecar's.
pub fn context(input: &Input, env: &Node, plan: &mut Plan) -> Result<Node> {
    let mut context = node!({
        "runAsNonRoot": true,
        "readOnlyRootFilesystem": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let (workload, owner) = (input.workload, files_owner(input, env, plan)?);
    for key in ["runAsUser", "runAsGroup"] {
        let inherits_root = workload.run_as(key, workload.pod()) == Some(0);
        let owners = owner.and_then(|owner| workload.run_as(key, owner)).filter(|id| *id != 0);
        if let Some(id) = owners.or(inherits_root.then_some(IMAGE_USER)) {
            context.set(key, id);
        }
    }
    Ok(context)
}

/// The container whose user the sidecar takes, since an app's files are often its user's alone.
fn files_owner<'a>(input: &Input<'a>, env: &Node, plan: &mut Plan) -> Result<Option<&'a Node>> {
    let (workload, files) = (input.workload, needs::files(input.config, env));
    let user = |container| workload.run_as("runAsUser", container).filter(|user| *user != 0);
    let sockets = input.config.sources().filter_map(|(_, source)| source.needs().socket.as_ref());
    let sockets: Vec<_> = sockets.map(|socket| needs::with_values(socket, env)).collect();
    let mut owner = None;
    for (check, file) in &files {
        let home = input.placement.home(check);
        let refuse = |why: String| {
            Err(workload.object.refusal(format_args!("the check {check} reads {file}, {why}")))
        };
        // The usual umask lets only its owner connect to a socket.
        let readers = match sockets.contains(file) {
            true => Readers::Owner,
            false => access::readers(&workload, home, file),
        };
        match (readers, owner) {
            (Readers::Root, _) if only_looks(input, check) => {}
            (Readers::Root, _) => {
                return refuse("whose mode lets only root read it, and the sidecar is not root; give the pod an fsGroup, or the volume a defaultMode of 0444".into());
            }
            (Readers::All, _) => {}
            (Readers::Owner, _) if user(home).is_none() => {}
            (Readers::Owner, Some(other)) if user(other) != user(home) => {
                let why = format!(
                    "but the containers {} and {} run as different users, and the sidecar can be only one",
                    name_of(home),
                    name_of(other)
                );
                if sockets.contains(file) {
                    return refuse(format!("{why}; give them one runAsUser"));
                }
                // The manifest does not show the file's mode, and most files are readable by all.
                plan.warnings.push(format!(
                    "the check {check} reads {file}, {why}; other users must be able to read it"
                ));
            }
            (Readers::Owner, _) => owner = Some(home),
        }
    }
    Ok(owner.or(files.first().map(|(check, _)| input.placement.home(check))))
}

/// Whether the check asks only if its file is there, or how old it is. Its mode does not matter then.
fn only_looks(input: &Input, name: &str) -> bool {
    let mut named = input.config.checks.iter().filter(|check| check.name == name);
    named.any(|check| check.source.kind.key == "file" && !check.rules.reads_body())
}
