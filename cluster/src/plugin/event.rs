//! The fields of a Kubernetes Event that the plugin reads. Pure.

use std::time::SystemTime;

use probeshim::api::status::Time;
use serde::Deserialize;

use super::pod::optional_time;

/// Each field has the API's own name. One that is missing reads as empty.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub involved_object: InvolvedObject,
    pub reason: String,
    pub message: String,
    r#type: String,
    source: Source,
    series: Option<Series>,
    #[serde(deserialize_with = "optional_time")]
    last_timestamp: Option<Time>,
    #[serde(deserialize_with = "optional_time")]
    event_time: Option<Time>,
}

/// The object that an Event is about.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InvolvedObject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    component: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Series {
    #[serde(deserialize_with = "optional_time")]
    last_observed_time: Option<Time>,
}

impl Event {
    pub fn is_warning(&self) -> bool {
        self.r#type == "Warning"
    }

    pub fn is_from_sidecar(&self) -> bool {
        self.source.component == "probeshim"
    }

    /// When it last happened. Old and new writers of Events keep that in different fields.
    pub fn last_seen(&self) -> Option<SystemTime> {
        let in_series = self.series.as_ref().and_then(|series| series.last_observed_time);
        in_series.or(self.last_timestamp).or(self.event_time).map(|time| time.0)
    }
}
