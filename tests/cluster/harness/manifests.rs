//! Manifests that a test can edit, and pipe through `probeshim inject`.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::variable;
use crate::support::{output_of, probeshim};

/// Kept as text until it is edited, so that kubectl reads just what `inject` wrote.
pub struct Manifests(pub String);

impl Manifests {
    /// Changes the first object of this kind.
    pub fn edit(self, kind: &str, change: impl FnOnce(&mut Value)) -> Self {
        let documents = serde_yaml::Deserializer::from_str(&self.0);
        let mut objects: Vec<_> = documents.map(|text| Value::deserialize(text).unwrap()).collect();
        let object = objects.iter_mut().find(|object| object["kind"] == kind);
        change(object.unwrap_or_else(|| panic!("no {kind} in:\n{self}")));
        Self(objects.iter().map(|object| format!("---\n{object:#}\n")).collect())
    }

    /// Changes the Deployment's pod spec.
    pub fn edit_pod(self, change: impl FnOnce(&mut Value)) -> Self {
        self.edit("Deployment", |object| change(&mut object["spec"]["template"]["spec"]))
    }

    /// Sets a field of the app's container.
    pub fn with_app(self, field: &str, value: Value) -> Self {
        self.edit_pod(|pod| pod["containers"][0][field] = value)
    }

    /// Spares a test the 40 s or more of failure that wiring allows before a restart.
    pub fn restarting_soon(self) -> Self {
        self.edit_pod(|pod| {
            for container in pod["containers"].as_array_mut().unwrap() {
                container["livenessProbe"]["periodSeconds"] = 2.into();
                container["livenessProbe"]["failureThreshold"] = 8.into();
            }
        })
    }

    #[track_caller]
    pub fn inject(self, config: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        self.inject_with(&["-c", file.path().to_str().unwrap()])
    }

    #[track_caller]
    pub fn inject_with(self, args: &[&str]) -> Self {
        let image = variable("PROBESHIM_IMAGE");
        Self(output_of(probeshim().args(["inject", "--image", &image]).args(args), &self.0))
    }
}

impl fmt::Display for Manifests {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
