//! What the manifests show of the container that a probe runs in: its variables and its files.

use std::path::{Component, Path};

use super::reason::OrReason;
use crate::rules::verdict::Probe;
use crate::wiring::contract::access::{Readers, readers};
use crate::wiring::contract::needs;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{
    Container, DataKind, DataObject, DataRef, EnvVar, PodSpec, ValueFrom, VolumeMount, VolumeSource,
};
use crate::wiring::objects::workload::Workload;

/// The mode of a ConfigMap's or a Secret's file, unless its volume sets another.
const DEFAULT_FILE_MODE: u64 = 0o644;

/// A container, with its pod and the other objects of the input.
#[derive(Clone, Copy)]
pub(crate) struct ProbedContainer<'a> {
    pub spec: Container<'a>,
    pub workload: Workload<'a>,
    pub catalog: &'a Catalog<'a>,
}

/// What the manifests tell of one of the container's variables.
pub(crate) enum Variable<'a> {
    /// Its value is written in the container's `env`.
    Fixed(&'a str),
    /// It has a value when the pod runs. That is known if it comes from a ConfigMap in the input.
    Supplied(Option<&'a str>),
    /// It may or may not be set.
    Uncertain,
    /// The manifests do not set it, although the image may.
    Absent,
}

/// A file that a ConfigMap or a Secret supplies.
pub(crate) struct ProjectedFile<'a> {
    /// Its content, if it comes from a ConfigMap in the input.
    pub text: Option<&'a str>,
    pub is_secret: bool,
    pub exists: bool,
    pub mode: u64,
}

impl<'a> ProbedContainer<'a> {
    pub(crate) fn pod(&self) -> PodSpec<'a> {
        self.workload.pod_spec()
    }

    /// The ConfigMap or Secret that `reference` names, if it is in the input.
    fn find(&self, reference: DataRef) -> Option<DataObject<'a>> {
        let namespace = self.workload.object.namespace;
        let object = self.catalog.find(reference.kind.as_str(), namespace, reference.name())?;
        Some(DataObject::new(object.node))
    }

    /// Looks a variable up in the container's `env`, and then in its `envFrom`, last entry first.
    pub(crate) fn variable(&self, name: &str) -> Variable<'a> {
        if let Some(variable) = self.spec.env().named(name) {
            return self.variable_in_env(variable);
        }
        let namespace = self.workload.object.namespace;
        for entry in self.spec.env_from().iter().rev() {
            match needs::defines(entry, name, self.catalog, namespace) {
                None => return Variable::Uncertain,
                Some(true) => {
                    let key = name.strip_prefix(entry.prefix()).unwrap_or(name);
                    return self.variable_from_key(entry.source(), key);
                }
                Some(false) => {}
            }
        }
        Variable::Absent
    }

    /// Whether a variable that the container has takes its value from a ConfigMap or a Secret.
    pub(crate) fn is_from_an_object(&self, name: &str) -> bool {
        match self.spec.env().named(name) {
            Some(variable) => matches!(variable.value_from(), Some(ValueFrom::Data(_))),
            None => matches!(self.variable(name), Variable::Supplied(_)),
        }
    }

    /// Refuses a container whose own `POD_IP` would give the sidecar's another meaning.
    pub(crate) fn check_pod_ip(&self) -> OrReason<()> {
        let is_set = matches!(self.variable("POD_IP"), Variable::Fixed(_) | Variable::Supplied(_));
        if is_set && !self.spec.env().named("POD_IP").is_some_and(EnvVar::is_pod_address) {
            return Err("the container's POD_IP is not the pod's address".into());
        }
        Ok(())
    }

    fn variable_in_env(&self, variable: EnvVar<'a>) -> Variable<'a> {
        match variable.value_from() {
            None => match variable.value().unwrap_or_default() {
                // The kubelet expands these, perhaps to a Secret's value.
                value if value.contains("$(") || value.contains("$$") => Variable::Supplied(None),
                value => Variable::Fixed(value),
            },
            Some(ValueFrom::Data(reference)) => self.variable_from_key(reference, reference.key()),
            // A path with a `[` names a label or an annotation, which may be missing.
            Some(ValueFrom::PodField(path)) if !path.contains('[') => Variable::Supplied(None),
            Some(_) => Variable::Uncertain,
        }
    }

    /// A variable that a ConfigMap or a Secret supplies. Of a Secret's value, this looks only at
    /// whether it is empty.
    fn variable_from_key(&self, reference: DataRef, key: &str) -> Variable<'a> {
        match self.find(reference).and_then(|object| object.value(key)) {
            Some(value) => {
                let may_be_shown = reference.kind == DataKind::ConfigMap || value.is_empty();
                Variable::Supplied(may_be_shown.then_some(value))
            }
            None if reference.is_optional() => Variable::Uncertain,
            None => Variable::Supplied(None),
        }
    }

    /// The mount that holds `path`, and the path within that mount.
    fn locate<'p>(&self, path: &'p str) -> Option<(VolumeMount<'a>, &'p Path)> {
        if Path::new(path).components().any(|part| part == Component::ParentDir) {
            return None;
        }
        let mount = self.spec.mount_holding(path)?;
        Some((mount, Path::new(path).strip_prefix(mount.mount_path()).ok()?))
    }

    pub(crate) fn is_on_volume(&self, path: &str) -> bool {
        self.locate(path).is_some()
    }

    pub(crate) fn is_mount(&self, path: &str) -> bool {
        self.locate(path).is_some_and(|(_, within)| within.as_os_str().is_empty())
    }

    /// Whether `path` is a mount, or directly in one, so that its folder is always there.
    pub(crate) fn is_at_top_of_volume(&self, path: &str) -> bool {
        self.locate(path).is_some_and(|(_, within)| within.components().count() <= 1)
    }

    /// What is known of the file at `path`, if it is on a volume of ConfigMaps or Secrets.
    pub(crate) fn projected_file(&self, path: &str) -> Option<ProjectedFile<'a>> {
        let (mount, _) = self.locate(path)?;
        if mount.sub_path_expr().is_some() {
            return None;
        }
        let volume = self.pod().volumes().named(mount.name())?;
        let within = mount.path_in_volume(path);
        let mode = volume.mode_of(&within).unwrap_or(DEFAULT_FILE_MODE);
        let files = volume.sources().filter_map(|source| self.file_from(source, &within, mode));
        // Of a projected volume's sources, the last that has the file wins.
        files.max_by_key(|file| file.exists)
    }

    /// The file that one source of a volume puts at `within`. `None` if that cannot be known.
    fn file_from(
        &self,
        source: VolumeSource<'a>,
        within: &Path,
        mode: u64,
    ) -> Option<ProjectedFile<'a>> {
        let reference = source.data()?;
        let object = self.find(reference);
        if object.is_none() && reference.is_optional() {
            return None;
        }
        let key = if source.items().next().is_some() {
            source.items().find(|item| item.is_at(within)).and_then(|item| item.key())
        } else if within.components().count() == 1 {
            // With no `items`, each key is a file at the top of the volume.
            within.file_name().and_then(|name| name.to_str())
        } else {
            None
        };
        let value = object.zip(key).and_then(|(object, key)| object.value(key));
        Some(ProjectedFile {
            text: value.filter(|_| reference.kind == DataKind::ConfigMap),
            is_secret: reference.kind == DataKind::Secret,
            // An object that is not in the input is taken to have the keys that the pod needs.
            exists: value.is_some() || (object.is_none() && key.is_some()),
            mode,
        })
    }

    /// Refuses a file or socket that the sidecar could not be sure to reach. An app may close any
    /// volume that it can write to, as with `chmod 700`, so only its own user is sure to get in.
    pub(crate) fn check_shared(&self, path: &str) -> OrReason<()> {
        let Some((mount, _)) = self.locate(path) else {
            return Err(format!("{path} is on no volume, so the sidecar cannot see it"));
        };
        let refusal = |fix| Err(format!("the sidecar's user may not have access to {path}; {fix}"));
        let is_public = readers(self.pod(), self.spec, path) == Readers::All;
        if self.pod().has_projected_volume(mount.name()) {
            if is_public { Ok(()) } else { refusal("give the pod an fsGroup") }
        } else if self.sidecar_gets_its_user() {
            Ok(())
        } else {
            refusal("give the pod one runAsUser other than root")
        }
    }

    /// Whether the sidecar is sure to run as this container's user. It takes the user, unless that
    /// is root, of any one container whose files it reads. So all with an exec probe must agree.
    fn sidecar_gets_its_user(&self) -> bool {
        let pod = self.pod();
        let has_exec_probe = |container: &Container| {
            Probe::ALL.iter().any(|kind| container.probe(*kind).exec().is_some())
        };
        let mut probed = pod.containers().iter().filter(has_exec_probe);
        pod.user_of(self.spec)
            .is_some_and(|user| user != 0 && probed.all(|other| pod.user_of(other) == Some(user)))
    }

    /// Whether `path` is named like a log, and on a volume where it can grow without bound.
    pub(crate) fn may_be_log(&self, path: &str) -> bool {
        let mut words = path.split(|c: char| !c.is_ascii_alphabetic());
        let is_projected = self
            .locate(path)
            .is_some_and(|(mount, _)| self.pod().has_projected_volume(mount.name()));
        !is_projected
            && words.any(|word| ["log", "logs", "out", "stdout", "stderr"].contains(&word))
    }

    pub(crate) fn mount_paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.spec.volume_mounts().iter().map(VolumeMount::mount_path)
    }

    /// How many entries the lists have that a look-up of a variable or a file searches.
    pub(crate) fn list_entries(&self) -> usize {
        let variables = self.spec.env().len() + self.spec.env_from().len();
        variables + self.spec.volume_mounts().len() + self.pod().volumes().len()
    }

    /// The last part of the image's reference, such as `mysql:8`.
    pub(crate) fn image_name(&self) -> &'a str {
        self.spec.image().unwrap_or_default().rsplit('/').next().unwrap_or_default()
    }
}
