//! Reads the guard's AdmissionReviews, which are about an edit of a workload or a Namespace. Pure.

use probeshim::api::terminal::one_line;
use probeshim::api::wiring::Holder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::review::{Request, malformed};

/// The annotations of a pod template or of a Namespace, before and after an edit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    /// For a Namespace, its own name.
    pub namespace: String,
    /// `KIND NAMESPACE/NAME`, safe to print.
    pub printable_name: String,
    pub holder: Holder,
    /// `None` if the object is new, or had no annotations.
    pub old: Option<Box<RawValue>>,
    pub new: Box<RawValue>,
}

/// A Namespace, a workload, or a template inside a workload.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Option<Metadata>,
    spec: Option<Box<Spec>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    template: Option<Object>,
    job_template: Option<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    annotations: Option<Box<RawValue>>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Deserialize)]
struct Owner {
    controller: Option<bool>,
}

impl Edit {
    /// The edit that a request makes. `None` if there is nothing to judge.
    pub fn of(request: &Request) -> Result<Option<Self>, String> {
        let kind = request.kind().unwrap_or_default();
        let Some(new) = request.object.filter(|_| kind != "Pod") else { return Ok(None) };
        let parse = |json: &RawValue| serde_json::from_str::<Object>(json.get()).map_err(malformed);
        let new = parse(new)?;
        // A controller cannot correct a mistake, and would stop managing what it owns.
        if new.has_controller() {
            return Ok(None);
        }
        let holder = if kind == "Namespace" { Holder::Namespace } else { Holder::Pod };
        let old = request.old_object.map(parse).transpose()?;
        let old = old.and_then(|old| old.annotations(holder));
        let Some(new) = new.annotations(holder) else { return Ok(None) };
        if old.as_ref().is_some_and(|old| old.get() == new.get()) {
            return Ok(None);
        }
        let name = request.name.as_deref().unwrap_or_default();
        let namespace = request.namespace.as_deref().unwrap_or(name).to_owned();
        let printable_name = one_line(&format!("{kind} {namespace}/{name}"), 400);
        Ok(Some(Self { namespace, printable_name, holder, old, new }))
    }

    /// The bytes of its JSON.
    pub fn size(&self) -> usize {
        self.new.get().len() + self.old.as_ref().map_or(0, |old| old.get().len())
    }
}

impl Object {
    fn has_controller(&self) -> bool {
        let mut owners = self.metadata.iter().flat_map(|it| it.owner_references.iter().flatten());
        owners.any(|owner| owner.controller == Some(true))
    }

    /// A Namespace's own annotations, or those of a workload's pod template.
    fn annotations(self, holder: Holder) -> Option<Box<RawValue>> {
        let annotated = match holder {
            Holder::Namespace => self,
            Holder::Pod => self.pod_template()?,
        };
        annotated.metadata?.annotations
    }

    fn pod_template(self) -> Option<Self> {
        let Spec { template, job_template } = *self.spec?;
        template.or_else(|| job_template?.pod_template())
    }
}
