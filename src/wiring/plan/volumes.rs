//! The volumes that the sidecar mounts. All but the hooks' are read-only.

use std::path::{Component, Path, PathBuf};

use super::Input;
use super::env::Env;
use super::hooks::Stopping;
use crate::wiring::Result;
use crate::wiring::contract::conventions::{MOUNTED_ANNOTATION, TOKEN_FOLDER, TOKEN_VOLUME};
use crate::wiring::contract::{hooks, needs};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::{mount_holding, mount_path, volume_sources};
use crate::yaml::{Node, node};

/// Adds the sidecar's own volumes to the pod, and returns its `volumeMounts`.
pub fn add<'a>(
    input: &Input<'a>,
    stopping: &Stopping,
    env: &mut Env<'a>,
    plan: &mut Plan,
) -> Result<Node> {
    let token = needs::token(input.config).then(|| {
        (token_volume(), node!({"name": TOKEN_VOLUME, "mountPath": TOKEN_FOLDER, "readOnly": true}))
    });
    let wrapper = stopping.wraps_hooks.then(|| {
        let volume =
            node!({"name": (hooks::VOLUME), "emptyDir": {"medium": "Memory", "sizeLimit": "64Mi"}});
        (volume, node!({"name": (hooks::VOLUME), "mountPath": (hooks::FOLDER)}))
    });
    let mut mounts = Vec::new();
    for (volume, mount) in token.into_iter().chain(wrapper) {
        input.pod(plan).entry(&["volumes"]).list_mut().push(volume);
        mounts.push(mount);
    }
    let mut placed = Vec::<Placed>::new();
    for (check, file) in needs::files(input.config, &env.variables()) {
        let app = input.placement.home(check);
        let is_mounted =
            input.workload.all_containers().any(|own| mount_holding(own, &file).is_some());
        if !is_mounted && needs::is_mounted_at_admission(input.workload.template(), &file) {
            continue;
        }
        let refuse = |why: &str| {
            input.workload.object.refusal(format_args!("the check {check} reads {file}, {why}"))
        };
        let mount = mount_for(input, app, &file).map_err(|why| refuse(&why))?;
        let expression = mount.text("subPathExpr").unwrap_or_default();
        env.copy_references(expression, app);
        let shown = (folder_of(&mount).map(String::from), env.meaning_of(expression, app));
        if mount.get("subPath").is_some() && Path::new(mount_path(&mount)) == Path::new(&file) {
            plan.warnings.push(format!("{file} is a subPath mount, so the check {check} will not see it replaced or removed"));
        }
        let own =
            Placed { file: PathBuf::from(&file), mount_path: mount_path(&mount).into(), shown };
        if placed.iter().any(|other| own.hides(other) || other.hides(&own)) {
            return Err(refuse(
                "but the sidecar needs that folder for another volume or subPath; move the file",
            ));
        }
        if mounts.iter().all(|other| Path::new(mount_path(other)) != own.mount_path) {
            mounts.push(mount);
        }
        placed.push(own);
    }
    Ok(Node::list(mounts))
}

/// A file that the sidecar reads, and the mount that holds it.
struct Placed {
    file: PathBuf,
    mount_path: PathBuf,
    /// The folder that the mount shows, with the variables of its `subPathExpr`.
    shown: ([String; 3], Vec<serde_json::Value>),
}

impl Placed {
    /// Of two different mounts that hold a file, the deeper one hides the other.
    fn hides(&self, other: &Self) -> bool {
        (&self.mount_path, &self.shown) != (&other.mount_path, &other.shown)
            && self.mount_path.starts_with(&other.mount_path)
            && other.file.starts_with(&self.mount_path)
    }
}

/// Which folder of which volume a mount shows.
fn folder_of(mount: &Node) -> [&str; 3] {
    ["name", "subPath", "subPathExpr"].map(|key| mount.text(key).unwrap_or_default())
}

/// For the sidecar alone, so that `automountServiceAccountToken: false` still holds for the app.
fn token_volume() -> Node {
    node!({"name": TOKEN_VOLUME, "projected": {"sources": [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]}})
}

fn mount_for(input: &Input, app: &Node, file: &str) -> std::result::Result<Node, String> {
    if !file.starts_with('/')
        || Path::new(file).components().any(|part| part == Component::ParentDir)
    {
        return Err(
            "and its volume cannot be told from that; write an absolute path with no ..".into()
        );
    }
    let mut mount = match mount_holding(app, file) {
        Some(mount) => mount.clone(),
        None => elsewhere(input, app, file)?,
    };
    if ["/probeshim", hooks::FOLDER]
        .iter()
        .any(|own| Path::new(mount_path(&mount)).starts_with(own))
        || mount_path(&mount) == "/"
    {
        return Err(
            "but the sidecar needs that folder for itself; mount the volume elsewhere".into()
        );
    }
    if mount.text("mountPropagation") == Some("Bidirectional") {
        mount.set("mountPropagation", "HostToContainer");
    }
    mount.set("readOnly", true);
    Ok(mount)
}

/// For a file that the app does not mount: another container's volume, or one that lists the file.
fn elsewhere(input: &Input, app: &Node, file: &str) -> std::result::Result<Node, String> {
    let others = input.workload.all_containers();
    let mut found: Vec<_> =
        others.filter_map(|other| mount_holding(other, file)).cloned().collect();
    if found.is_empty() {
        found.extend(input.old_sidecar().and_then(|old| mount_holding(old, file)).cloned());
    }
    if found.is_empty() {
        found.extend(
            input
                .workload
                .pod()
                .at(&["volumes"])
                .items()
                .iter()
                .filter_map(|volume| listing(volume, file)),
        );
    }
    found.dedup_by(|a, b| folder_of(a) == folder_of(b) && mount_path(a) == mount_path(b));
    let app = name_of(app);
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

/// A mount that shows `file`, if the volume lists it in `items`.
fn listing(volume: &Node, file: &str) -> Option<Node> {
    let sources = volume_sources(volume).flat_map(Node::entries);
    let paths = sources
        .flat_map(|(_, source)| source.at(&["items"]).items())
        .filter_map(|item| item.text("path"));
    let folder = paths
        .filter_map(|path| file.strip_suffix(path)?.strip_suffix('/'))
        .find(|folder| !folder.is_empty())?;
    (name_of(volume) != TOKEN_VOLUME)
        .then(|| node!({"name": (name_of(volume)), "mountPath": folder}))
}
