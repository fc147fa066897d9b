//! What the manifests show of one container: its variables and its files.

use std::path::{Component, Path};

use super::Understood;
use crate::rules::verdict::Probe;
use crate::wiring::contract::access::{Readers, mode, readers};
use crate::wiring::contract::conventions::probe_field;
use crate::wiring::contract::needs;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, mount_holding, mount_path, volume_sources};
use crate::yaml::Node;

const DEFAULT_FILE_MODE: u64 = 0o644;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The usual umask lets anyone see and read a file.
    Read,
    /// It lets only a socket's owner connect.
    Connect,
}

#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub node: &'a Node,
    pub workload: Workload<'a>,
    pub catalog: &'a Catalog<'a>,
}

pub enum Variable<'a> {
    /// Written in the pod's own `env`.
    Fixed(&'a str),
    /// It has a value when the pod runs. That of a ConfigMap in the input is known.
    Supplied(Option<&'a str>),
    /// It may or may not be set.
    Uncertain,
    Absent,
}

/// A file that a ConfigMap or a Secret supplies.
pub struct ProjectedFile<'a> {
    /// Never that of a Secret.
    pub text: Option<&'a str>,
    pub is_secret: bool,
    pub exists: bool,
    pub mode: u64,
}

impl<'a> Container<'a> {
    fn find(&self, kind: &str, name: &str) -> Option<&'a Node> {
        Some(self.catalog.find(kind, self.workload.object.namespace, name)?.node)
    }

    pub fn variable(&self, name: &str) -> Variable<'a> {
        if let Some(variable) = named(self.node.at(&["env"]), name) {
            return self.own_variable(variable);
        }
        let namespace = self.workload.object.namespace;
        for source in self.node.at(&["envFrom"]).items().iter().rev() {
            let key = name.strip_prefix(source.text("prefix").unwrap_or_default()).unwrap_or(name);
            match (needs::defines(source, name, self.catalog, namespace), source.get("secretRef")) {
                (None, _) => return Variable::Uncertain,
                (Some(true), Some(secret)) => return self.keyed("Secret", secret, key),
                (Some(true), None) => {
                    return self.keyed("ConfigMap", source.at(&["configMapRef"]), key);
                }
                (Some(false), _) => {}
            }
        }
        Variable::Absent
    }

    fn own_variable(&self, variable: &'a Node) -> Variable<'a> {
        let Some((kind, source)) = variable.at(&["valueFrom"]).entries().next() else {
            return match variable.text("value").unwrap_or_default() {
                // The kubelet expands these, perhaps to a Secret's value.
                value if value.contains("$(") || value.contains("$$") => Variable::Supplied(None),
                value => Variable::Fixed(value),
            };
        };
        let key = source.text("key").unwrap_or_default();
        match kind {
            "secretKeyRef" => self.keyed("Secret", source, key),
            "configMapKeyRef" => self.keyed("ConfigMap", source, key),
            // A label or an annotation may be missing.
            "fieldRef" if source.text("fieldPath").is_some_and(|path| !path.contains('[')) => {
                Variable::Supplied(None)
            }
            _ => Variable::Uncertain,
        }
    }

    /// Of a Secret's value, this looks only at whether it is empty.
    fn keyed(&self, kind: &str, reference: &Node, key: &str) -> Variable<'a> {
        match self.find(kind, name_of(reference)).and_then(|object| value_in(object, key)) {
            Some(value) => {
                Variable::Supplied((kind == "ConfigMap" || value.is_empty()).then_some(value))
            }
            None if reference.at(&["optional"]).as_flag() == Some(true) => Variable::Uncertain,
            None => Variable::Supplied(None),
        }
    }

    /// The volume that holds `path`, and the path within the mount.
    fn locate<'p>(&self, path: &'p str) -> Option<(&'a Node, &'a Node, &'p Path)> {
        let is_plain = Path::new(path).components().all(|part| part != Component::ParentDir);
        let mount = mount_holding(self.node, path).filter(|_| is_plain)?;
        let volume = named(self.workload.pod().at(&["volumes"]), name_of(mount));
        // A StatefulSet's claims are not among the pod's volumes.
        static CLAIM: Node = Node::NULL;
        let volume = volume.unwrap_or(&CLAIM);
        Some((mount, volume, Path::new(path).strip_prefix(mount_path(mount)).ok()?))
    }

    pub fn is_on_volume(&self, path: &str) -> bool {
        self.locate(path).is_some()
    }

    pub fn is_mount(&self, path: &str) -> bool {
        self.locate(path).is_some_and(|(_, _, within)| within.as_os_str().is_empty())
    }

    /// Whether `path` is a mount, or directly in one, so that its folder is always there.
    pub fn is_at_top_of_volume(&self, path: &str) -> bool {
        self.locate(path).is_some_and(|(_, _, within)| within.components().count() <= 1)
    }

    pub fn projected_file(&self, path: &str) -> Option<ProjectedFile<'a>> {
        let (mount, volume, within) = self.locate(path)?;
        let within = Path::new(mount.text("subPath").unwrap_or_default()).join(within);
        let mode = mode(volume, &within).unwrap_or(DEFAULT_FILE_MODE);
        let sources = volume_sources(volume).filter(|_| mount.get("subPathExpr").is_none());
        let files = sources.filter_map(|source| self.file_from(source, &within, mode));
        // Of a projected volume's sources, the last that has the file wins.
        files.max_by_key(|file| file.exists)
    }

    fn file_from(&self, source: &'a Node, within: &Path, mode: u64) -> Option<ProjectedFile<'a>> {
        let (kind, source) = match source.get("secret") {
            Some(secret) => ("Secret", secret),
            None => ("ConfigMap", source.get("configMap")?),
        };
        let name = source.text("secretName").or(source.text("name"))?;
        let items = source.at(&["items"]).items();
        let item =
            items.iter().find(|item| item.text("path").is_some_and(|own| Path::new(own) == within));
        let key = match items {
            [] => within
                .file_name()
                .filter(|_| within.components().count() == 1)
                .and_then(|key| key.to_str()),
            _ => item.and_then(|item| item.text("key")),
        };
        let object = self.find(kind, name);
        if object.is_none() && source.at(&["optional"]).as_flag() == Some(true) {
            return None;
        }
        let value = object.zip(key).and_then(|(object, key)| value_in(object, key));
        Some(ProjectedFile {
            text: value.filter(|_| kind == "ConfigMap"),
            is_secret: kind == "Secret",
            exists: value.is_some() || object.is_none() && key.is_some(),
            mode,
        })
    }

    /// Refuses a file or socket that the sidecar could not be sure to reach.
    pub fn check_shared(&self, path: &str, access: Access) -> Understood<()> {
        let Some((mount, ..)) = self.locate(path) else {
            return Err(format!("{path} is on no volume, so the sidecar cannot see it"));
        };
        let is_public = readers(&self.workload, self.node, path) == Readers::All;
        let (is_open, fix) = match self.workload.is_projected(name_of(mount)) {
            true => (is_public, "give the pod an fsGroup"),
            false => (
                self.shares_its_user() || is_public && access == Access::Read,
                "give the pod one runAsUser other than root",
            ),
        };
        match is_open {
            true => Ok(()),
            false => Err(format!("the sidecar's user may have no right to {path}; {fix}")),
        }
    }

    /// The sidecar takes the user, unless that is root, of any one container whose files it reads.
    fn shares_its_user(&self) -> bool {
        let user = |container| self.workload.run_as("runAsUser", container);
        let runs_a_command = |container: &&Node| {
            Probe::ALL.iter().any(|probe| !container.at(&[probe_field(*probe), "exec"]).is_null())
        };
        let mut others = self.workload.containers().iter().filter(runs_a_command);
        user(self.node).is_some_and(|own| own != 0 && others.all(|other| user(other) == Some(own)))
    }

    /// Whether `path` is named like a log, and on a volume where it can grow without bound.
    pub fn may_be_log(&self, path: &str) -> bool {
        let mut words = path.split(|c: char| !c.is_ascii_alphabetic());
        words.any(|word| ["log", "logs", "out", "stdout", "stderr"].contains(&word))
            && self
                .locate(path)
                .is_none_or(|(mount, ..)| !self.workload.is_projected(name_of(mount)))
    }

    pub fn mount_paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.node.at(&["volumeMounts"]).items().iter().map(mount_path)
    }

    /// How many entries the lists have that a look-up of a variable or a file searches.
    pub fn list_entries(&self) -> usize {
        let lists =
            ["env", "envFrom", "volumeMounts"].map(|key| self.node.at(&[key]).items().len());
        lists.iter().sum::<usize>() + self.workload.pod().at(&["volumes"]).items().len()
    }

    pub fn image(&self) -> &'a str {
        self.node.text("image").unwrap_or_default()
    }
}

fn value_in<'a>(object: &'a Node, key: &str) -> Option<&'a str> {
    let value = ["stringData", "data"].iter().find_map(|field| object.at(&[field]).get(key))?;
    Some(value.as_text().unwrap_or_default())
}
