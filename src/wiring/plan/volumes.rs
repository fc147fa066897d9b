//! Finds the volumes that the sidecar mounts. All but the one for hooks are read-only.

use std::path::{Component, Path, PathBuf};

use super::env::SidecarEnv;
use super::input::Input;
use crate::wiring::Result;
use crate::wiring::contract::conventions::{MOUNTED_ANNOTATION, TOKEN_FOLDER, TOKEN_VOLUME};
use crate::wiring::contract::{hooks, needs};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{
    Container, List, Volume, VolumeItem, VolumeMount, VolumeMountMut,
};
use crate::yaml::{Node, node};

/// The paths that the sidecar's image and its hook volume take up.
const RESERVED_PATHS: [&str; 2] = ["/probeshim", hooks::FOLDER];

/// Adds the sidecar's own volumes to the pod, and returns its `volumeMounts`: those, and the app's
/// volumes that hold the checks' files.
pub(crate) fn add(
    input: &Input,
    wraps_hooks: bool,
    env: &mut SidecarEnv,
    plan: &mut Plan,
) -> Result<Node> {
    let mut mounts = Vec::new();
    if needs::token(input.config) {
        input.edit_pod(plan).add_volume(token_volume());
        mounts.push(VolumeMount::build_read_only(TOKEN_VOLUME, TOKEN_FOLDER));
    }
    if wraps_hooks {
        let in_memory = node!({"medium": "Memory", "sizeLimit": "64Mi"});
        input.edit_pod(plan).add_volume(node!({"name": (hooks::VOLUME), "emptyDir": in_memory}));
        mounts.push(VolumeMount::build(hooks::VOLUME, hooks::FOLDER));
    }
    let mut mounted_files = Vec::<MountedFile>::new();
    for (check, file) in needs::files(input.config, List::new(&env.variables())) {
        let is_mounted = input.pod().all_containers().any(|it| it.mount_holding(&file).is_some());
        if !is_mounted && needs::is_mounted_at_admission(input.workload.pod_template(), &file) {
            continue;
        }
        let refusal = |why: &str| {
            input.workload.object.refusal(format_args!("the check {check} reads {file}, {why}"))
        };
        let app = input.placement.container_of(check);
        let node = mount_for(input, app, &file).map_err(|why| refusal(&why))?;
        let mount = VolumeMount::new(&node);
        if mount.sub_path().is_some() && Path::new(mount.mount_path()) == Path::new(&file) {
            plan.warnings.push(format!(
                "{file} is a subPath mount, so the check {check} will not see it replaced or removed"
            ));
        }
        let expression = mount.sub_path_expr().unwrap_or_default();
        let mounted = MountedFile {
            file: PathBuf::from(&file),
            mount_path: mount.mount_path().into(),
            folder: folder_in_volume(mount).map(String::from),
            variables: env.digests_of_references(expression, app),
        };
        if mounted_files.iter().any(|other| mounted.hides(other) || other.hides(&mounted)) {
            return Err(refusal(
                "but the sidecar needs that folder for another volume or subPath; move the file",
            ));
        }
        env.provide_for_sub_path(expression, app)?;
        let is_there =
            |other| Path::new(VolumeMount::new(other).mount_path()) == mounted.mount_path;
        if !mounts.iter().any(is_there) {
            mounts.push(node);
        }
        mounted_files.push(mounted);
    }
    Ok(Node::list(mounts))
}

/// A file that the sidecar reads, and the mount that holds it.
struct MountedFile {
    file: PathBuf,
    mount_path: PathBuf,
    /// The folder that is mounted there, and digests of the variables in its `subPathExpr`.
    folder: [String; 3],
    variables: Vec<u64>,
}

impl MountedFile {
    /// Whether this file's mount would cover the other file. Of two different mounts that hold a
    /// file, the deeper one hides the other.
    fn hides(&self, other: &Self) -> bool {
        let is_same_mount = self.mount_path == other.mount_path
            && self.folder == other.folder
            && self.variables == other.variables;
        !is_same_mount
            && self.mount_path.starts_with(&other.mount_path)
            && other.file.starts_with(&self.mount_path)
    }
}

/// Which folder of which volume a mount shows: the volume's name, the `subPath` and the `subPathExpr`.
fn folder_in_volume(mount: VolumeMount<'_>) -> [&str; 3] {
    [mount.name(), mount.sub_path().unwrap_or_default(), mount.sub_path_expr().unwrap_or_default()]
}

/// The volume with a token for the Kubernetes API. It is the sidecar's alone, so that
/// `automountServiceAccountToken: false` still holds for the app.
fn token_volume() -> Node {
    node!({"name": TOKEN_VOLUME, "projected": {"sources": [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]}})
}

/// The read-only mount that shows the sidecar the file that `app` has at this path. The error
/// continues the sentence "the check reads the file, ...".
fn mount_for(input: &Input, app: Container, file: &str) -> std::result::Result<Node, String> {
    let goes_up = Path::new(file).components().any(|part| part == Component::ParentDir);
    if !file.starts_with('/') || goes_up {
        return Err(
            "but that path does not show which volume holds it; write an absolute path without .."
                .into(),
        );
    }
    let mut mount = match app.mount_holding(file) {
        Some(mount) => mount.node().clone(),
        None => mount_from_elsewhere(input, app, file)?,
    };
    let path = VolumeMount::new(&mount).mount_path();
    if path == "/" || RESERVED_PATHS.iter().any(|reserved| Path::new(path).starts_with(reserved)) {
        return Err(
            "but the sidecar needs that folder for itself; mount the volume elsewhere".into()
        );
    }
    VolumeMountMut::new(&mut mount).make_read_only();
    Ok(mount)
}

/// Finds a mount for a file that `app` does not mount. It is another container's, or else the old
/// sidecar's, or else a new one for a volume that lists the file.
fn mount_from_elsewhere(
    input: &Input,
    app: Container,
    file: &str,
) -> std::result::Result<Node, String> {
    let mount_of = |container: Container| Some(container.mount_holding(file)?.node().clone());
    let mut found: Vec<_> = input.pod().all_containers().filter_map(mount_of).collect();
    if found.is_empty() {
        found.extend(input.old_sidecar().and_then(mount_of));
    }
    if found.is_empty() {
        found.extend(input.pod().volumes().iter().filter_map(|it| mount_if_listed(it, file)));
    }
    found.dedup_by(|a, b| {
        let (a, b) = (VolumeMount::new(a), VolumeMount::new(b));
        folder_in_volume(a) == folder_in_volume(b) && a.mount_path() == b.mount_path()
    });
    let app = app.name();
    match &found[..] {
        [mount] => Ok(mount.clone()),
        [] => Err(format!(
            "which is on no volume, so the sidecar cannot see it; mount a volume, such as an emptyDir, at its folder in the container {app}, or name the folder in the annotation {MOUNTED_ANNOTATION} if another injector mounts it"
        )),
        _ => Err(format!(
            "which could be on several volumes; mount the right one in the container {app}"
        )),
    }
}

/// A mount that shows `file`, if the volume lists the end of that path in its `items`.
fn mount_if_listed(volume: Volume, file: &str) -> Option<Node> {
    let listed = volume.items().filter_map(VolumeItem::path);
    let mut folders = listed.filter_map(|path| file.strip_suffix(path)?.strip_suffix('/'));
    let folder = folders.find(|folder| !folder.is_empty())?;
    (volume.name() != TOKEN_VOLUME).then(|| VolumeMount::build(volume.name(), folder))
}
