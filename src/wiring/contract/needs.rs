//! What a config needs from the pod that it runs in.

use std::path::Path;

use super::conventions::{MOUNTED_ANNOTATION, TOKEN_FOLDER};
use crate::config::Config;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{ANNOTATIONS, name_of, named};
use crate::yaml::Node;

/// Every container has these variables and files without asking for them.
const GIVEN_VARIABLES: [&str; 3] =
    ["HOSTNAME", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"];
const GIVEN_FILES: [&str; 7] = [
    "/proc",
    "/sys",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/ssl/certs/ca-certificates.crt",
    TOKEN_FOLDER,
];

/// What the injectors of Vault, OpenBao, and AWS's and Azure's workload identity mount.
const INJECTED_FOLDERS: [&str; 5] = [
    "/vault/secrets",
    "/openbao/secrets",
    "/var/run/secrets/eks.amazonaws.com",
    "/var/run/secrets/pods.eks.amazonaws.com",
    "/var/run/secrets/azure",
];

pub fn variables(config: &Config) -> impl Iterator<Item = &str> {
    config.variables.iter().map(String::as_str).filter(|name| !GIVEN_VARIABLES.contains(name))
}

/// Each file that must come from a volume, as the name of its check and its path.
pub fn files<'a>(config: &'a Config, env: &Node) -> Vec<(&'a str, String)> {
    let files = config.sources().flat_map(|(name, source)| {
        source.needs().files.iter().map(move |file| (name, with_values(file, env)))
    });
    files
        .filter(|(_, file)| !GIVEN_FILES.iter().any(|given| Path::new(file).starts_with(given)))
        .collect()
}

/// Whether another injector will mount the file into every container of the pod, the sidecar too.
pub fn is_mounted_at_admission(template: &Node, file: &str) -> bool {
    let annotations = template.at(&ANNOTATIONS);
    let of_vault = |key: &str| key.starts_with("vault.hashicorp.com/secret-volume-path");
    let named =
        annotations.entries().filter(|(key, _)| *key == MOUNTED_ANNOTATION || of_vault(key));
    let named =
        named.filter_map(|(_, folders)| folders.as_text()).flat_map(|folders| folders.split(','));
    let mut folders = named.map(str::trim).chain(INJECTED_FOLDERS);
    folders.any(|folder| folder.starts_with('/') && Path::new(file).starts_with(folder))
}

pub fn api_paths(config: &Config) -> impl Iterator<Item = &str> {
    config.sources().filter_map(|(_, source)| source.needs().api_path.as_deref())
}

/// Whether the sidecar needs the service account's token.
pub fn token(config: &Config) -> bool {
    let mut files = config.sources().flat_map(|(_, source)| &source.needs().files);
    config.events
        || api_paths(config).next().is_some()
        || files.any(|file| file.starts_with(TOKEN_FOLDER))
}

/// Fills in each `${NAME}` to which a container's `env` gives a fixed value.
pub fn with_values(template: &str, env: &Node) -> String {
    env.items().iter().rev().fold(template.into(), |text, variable| match variable.text("value") {
        Some(value) if !value.contains("$(") => {
            text.replace(&format!("${{{}}}", name_of(variable)), value)
        }
        _ => text,
    })
}

/// Whether an `envFrom` entry defines a variable. `None` if only the cluster knows.
pub fn defines(source: &Node, name: &str, catalog: &Catalog, namespace: &str) -> Option<bool> {
    let Some(key) = name.strip_prefix(source.text("prefix").unwrap_or_default()) else {
        return Some(false);
    };
    let (kind, reference) = match source.get("secretRef") {
        Some(reference) => ("Secret", reference),
        None => ("ConfigMap", source.at(&["configMapRef"])),
    };
    let object = catalog.find(kind, namespace, name_of(reference))?;
    Some(["data", "stringData"].iter().any(|field| object.node.at(&[field]).get(key).is_some()))
}

pub fn may_have_variable(container: &Node, name: &str, catalog: &Catalog, namespace: &str) -> bool {
    let sources = container.at(&["envFrom"]).items();
    named(container.at(&["env"]), name).is_some()
        || sources.iter().any(|source| defines(source, name, catalog, namespace) != Some(false))
}
