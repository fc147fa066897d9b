//! Lists the variables, files and API access that a config needs from the pod that it runs in.

use std::path::Path;

use super::conventions::{MOUNTED_ANNOTATION, TOKEN_FOLDER};
use crate::config::Config;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{Container, DataObject, EnvFrom, EnvVar, List, PodTemplate};

/// The variables that every container has without asking for them.
pub(crate) const GIVEN_VARIABLES: [&str; 3] =
    ["HOSTNAME", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"];
/// The files and folders that the sidecar has without a volume of the app's.
const GIVEN_FILES: [&str; 7] = [
    "/proc",
    "/sys",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/ssl/certs/ca-certificates.crt",
    TOKEN_FOLDER,
];

/// The folders that the injectors of Vault, OpenBao, and AWS's and Azure's workload identity mount.
const INJECTED_FOLDERS: [&str; 5] = [
    "/vault/secrets",
    "/openbao/secrets",
    "/var/run/secrets/eks.amazonaws.com",
    "/var/run/secrets/pods.eks.amazonaws.com",
    "/var/run/secrets/azure",
];

/// The names of the variables that the sidecar's container must be given.
pub(crate) fn variables(config: &Config) -> impl Iterator<Item = &str> {
    config.variables.iter().map(String::as_str).filter(|name| !GIVEN_VARIABLES.contains(name))
}

/// Each file that must come from a volume, as the name of its check and its path. `env` is the
/// sidecar's.
pub(crate) fn files<'a>(config: &'a Config, env: List<EnvVar>) -> Vec<(&'a str, String)> {
    let files = config.sources().flat_map(|(name, source)| {
        source.needs().files.iter().map(move |file| (name, with_values(file, env)))
    });
    files
        .filter(|(_, file)| !GIVEN_FILES.iter().any(|given| Path::new(file).starts_with(given)))
        .collect()
}

/// Whether another injector will mount the file into every container of the pod, the sidecar too.
pub(crate) fn is_mounted_at_admission(template: PodTemplate, file: &str) -> bool {
    let mut folders = INJECTED_FOLDERS.to_vec();
    for (key, list) in template.annotations().iter() {
        if key == MOUNTED_ANNOTATION || key.starts_with("vault.hashicorp.com/secret-volume-path") {
            folders.extend(list.split(',').map(str::trim));
        }
    }
    folders.iter().any(|folder| folder.starts_with('/') && Path::new(file).starts_with(folder))
}

/// The paths of the Kubernetes API that the config's sources read.
pub(crate) fn api_paths(config: &Config) -> impl Iterator<Item = &str> {
    config.sources().filter_map(|(_, source)| source.needs().api_path.as_deref())
}

/// Whether the sidecar needs the service account's token.
pub(crate) fn token(config: &Config) -> bool {
    let mut files = config.sources().flat_map(|(_, source)| &source.needs().files);
    config.events
        || api_paths(config).next().is_some()
        || files.any(|file| file.starts_with(TOKEN_FOLDER))
}

/// Fills in each `${NAME}` to which a container's `env` gives a fixed value.
pub(crate) fn with_values(template: &str, env: List<EnvVar>) -> String {
    let mut text = template.to_owned();
    // Of two variables with one name, the later one counts.
    for variable in env.iter().rev() {
        if let Some(value) = variable.value().filter(|value| !value.contains("$(")) {
            text = text.replace(&format!("${{{}}}", variable.name()), value);
        }
    }
    text
}

/// Whether an `envFrom` entry defines a variable. `None` if its ConfigMap or Secret is not in the
/// input, so that only the cluster knows.
pub(crate) fn defines(
    entry: EnvFrom,
    name: &str,
    catalog: &Catalog,
    namespace: &str,
) -> Option<bool> {
    let Some(key) = name.strip_prefix(entry.prefix()) else { return Some(false) };
    let source = entry.source();
    let object = catalog.find(source.kind.as_str(), namespace, source.name())?;
    Some(DataObject::new(object.node).value(key).is_some())
}

/// Whether a container has the variable, or may have it from an object that is not in the input.
pub(crate) fn may_have_variable(
    container: Container,
    name: &str,
    catalog: &Catalog,
    namespace: &str,
) -> bool {
    let may_define = |entry| defines(entry, name, catalog, namespace) != Some(false);
    container.env().named(name).is_some() || container.env_from().iter().any(may_define)
}
