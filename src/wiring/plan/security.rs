//! Builds the sidecar's security context, with a user that can read the checks' files.

use super::input::Input;
use crate::wiring::Result;
use crate::wiring::contract::access::{self, Readers};
use crate::wiring::contract::needs;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{Container, EnvVar, List, key};
use crate::yaml::{Node, node};

const ROOT: u64 = 0;
/// The user and the group that the sidecar's image runs as.
const IMAGE_USER: u64 = 65532;

/// Returns the `securityContext`. It leaves the user to the image, or to OpenShift, unless the pod
/// gives a reason to name one. `env` is the sidecar's.
pub(crate) fn context(input: &Input, env: List<EnvVar>, plan: &mut Plan) -> Result<Node> {
    let mut context = node!({
        "runAsNonRoot": true,
        "readOnlyRootFilesystem": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
    });
    let pod = input.pod();
    // A pod that meets `restricted` names a profile. One that names none may need OpenShift's
    // `anyuid`, which refuses every profile.
    if pod.all_security_contexts().any(|context| context.has_seccomp_profile()) {
        context.set(key::SECCOMP_PROFILE, node!({"type": "RuntimeDefault"}));
    }
    let inherited = pod.security_context();
    let owner = owner_of_files(input, env, plan)?;
    for (field, owners_id, inherited_id) in [
        (key::RUN_AS_USER, owner.and_then(|it| pod.user_of(it)), inherited.run_as_user()),
        (key::RUN_AS_GROUP, owner.and_then(|it| pod.group_of(it)), inherited.run_as_group()),
    ] {
        if let Some(id) = owners_id.filter(|id| *id != ROOT) {
            context.set(field, id);
        } else if inherited_id == Some(ROOT) {
            context.set(field, IMAGE_USER);
        }
    }
    Ok(context)
}

/// The container whose user the sidecar takes, since an app's files are often its user's alone.
/// `None` if the checks read no files.
fn owner_of_files<'a>(
    input: &Input<'a>,
    env: List<EnvVar>,
    plan: &mut Plan,
) -> Result<Option<Container<'a>>> {
    let pod = input.pod();
    let files = needs::files(input.config, env);
    let sockets = input.config.sources().filter_map(|(_, source)| source.needs().socket.as_ref());
    let sockets: Vec<_> = sockets.map(|socket| needs::with_values(socket, env)).collect();
    let non_root_user = |container| pod.user_of(container).filter(|user| *user != ROOT);
    let mut owner: Option<Container> = None;
    for (check, file) in &files {
        let container = input.placement.container_of(check);
        let refusal = |why: &str| {
            input.workload.object.refusal(format_args!("the check {check} reads {file}, {why}"))
        };
        // The usual umask lets only its owner connect to a socket.
        let is_socket = sockets.contains(file);
        let readers =
            if is_socket { Readers::Owner } else { access::readers(pod, container, file) };
        if readers == Readers::Root && !reads_only_metadata(input, check) {
            return Err(refusal(
                "whose mode lets only root read it, and the sidecar is not root; give the pod an fsGroup, or the volume a defaultMode of 0444",
            ));
        }
        if readers != Readers::Owner || non_root_user(container).is_none() {
            continue;
        }
        let Some(other) = owner.filter(|it| non_root_user(*it) != non_root_user(container)) else {
            owner = Some(container);
            continue;
        };
        let conflict = format!(
            "but the containers {} and {} run as different users, and the sidecar can be only one",
            container.name(),
            other.name()
        );
        if is_socket {
            return Err(refusal(&format!("{conflict}; give them one runAsUser")));
        }
        // The manifest does not show the file's mode, and most files are readable by all.
        plan.warnings.push(format!(
            "the check {check} reads {file}, {conflict}; other users must be able to read it"
        ));
    }
    Ok(owner.or(files.first().map(|(check, _)| input.placement.container_of(check))))
}

/// Whether the check asks only if its file is there, or how old it is. Its mode does not matter then.
fn reads_only_metadata(input: &Input, name: &str) -> bool {
    let check = input.config.checks.iter().find(|check| check.name == name);
    check.is_some_and(|check| check.source.kind.key == "file" && !check.rules.reads_body())
}
