//! The config's JSON Schema, for editors. It is made from the tables that the readers use. Pure.

use serde_json::{Map, json};

use super::{read_check, read_root, rule, test_case};
use crate::source::{KINDS, TLS};
use crate::yaml::settings::{Shape, object};

/// The text of `config/schema.json`.
pub fn schema() -> String {
    let source_settings: Vec<_> = read_check::source_settings().collect();
    let shared = [
        ("check", object(&read_check::settings(), true)),
        ("rule", object(rule::SETTINGS, false)),
        ("source", object(&source_settings, false)),
        ("test", object(test_case::SETTINGS, false)),
        ("tls", TLS.schema()),
    ];
    // A recipe's own keys can be removed with null.
    let sources = KINDS.iter().map(|kind| {
        (kind.key, json!({"anyOf": [Shape::Text.schema(), object(kind.settings, true)]}))
    });
    let definitions: Map<_, _> =
        shared.into_iter().chain(sources).map(|(name, schema)| (name.into(), schema)).collect();
    let mut schema = object(read_root::SETTINGS, false);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["minProperties"] = 1.into();
    schema["title"] = "probeshim config".into();
    schema["patternProperties"] =
        json!({"^x-": {"description": "probeshim ignores this key, so it can hold YAML anchors."}});
    schema["definitions"] = definitions.into();
    format!("{schema:#}\n")
}
