//! Tables of the keys that a map in a config may have. Its reader refuses all other keys, and the
//! JSON Schema is made from the same tables.

use serde_json::{Map, Value, json};

/// One key that a map may have.
#[derive(Clone, Copy)]
pub struct Setting {
    pub key: &'static str,
    shape: Shape,
    /// The description that editors show.
    about: &'static str,
    /// The default value, as JSON.
    default: Option<&'static str>,
    is_required: bool,
}

/// The values that a key takes, as the schema describes them.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// Any scalar but null, since `8080` and `true` read as text too.
    Text,
    Flag,
    /// A whole number in this range.
    Whole(u32, u32),
    Duration,
    Null,
    Anything,
    /// One of these words.
    Words(&'static [&'static str]),
    List(&'static Shape),
    /// A map with any keys, whose values have this shape.
    MapOf(&'static Shape),
    /// A map with these keys.
    Keys(&'static [Setting]),
    Either(&'static [Shape]),
    /// One of the schema's definitions.
    Defined(&'static str),
}

/// An optional key with no default.
pub(crate) const fn setting(key: &'static str, shape: Shape, about: &'static str) -> Setting {
    Setting { key, shape, about, default: None, is_required: false }
}

impl Setting {
    /// Gives the key a default for the schema to show.
    pub(crate) const fn or(self, default_as_json: &'static str) -> Self {
        Self { default: Some(default_as_json), ..self }
    }

    pub(crate) const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }
}

impl Shape {
    /// The JSON Schema of values of this shape.
    pub(crate) fn schema(self) -> Value {
        match self {
            Self::Text => json!({"type": ["string", "number", "boolean"]}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Whole(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
            Self::Duration => {
                json!({"type": ["string", "number"], "pattern": r"^([0-9.]+ ?[a-zµ]* ?)+$|\$\{"})
            }
            Self::Null => json!({"type": "null"}),
            Self::Anything => json!({}),
            Self::Words(words) => json!({"enum": words}),
            Self::List(item) => json!({"type": "array", "items": item.schema()}),
            Self::MapOf(value) => json!({"type": "object", "additionalProperties": value.schema()}),
            Self::Keys(settings) => object(settings, false),
            Self::Either(shapes) => {
                json!({"anyOf": shapes.iter().map(|shape| shape.schema()).collect::<Value>()})
            }
            // In draft 7, a bare `$ref` would hide the description beside it.
            Self::Defined(name) => json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]}),
        }
    }
}

/// The schema of a map with these keys. With `allows_null`, each may also be null.
pub(crate) fn object(settings: &[Setting], allows_null: bool) -> Value {
    let property = |setting: &Setting| {
        let mut schema = match setting.shape.schema() {
            schema if allows_null => json!({"anyOf": [schema, Shape::Null.schema()]}),
            schema => schema,
        };
        schema["description"] = setting.about.into();
        if let Some(default) = setting.default.and_then(|json| json.parse().ok()) {
            schema["default"] = default;
        }
        (setting.key.to_owned(), schema)
    };
    let properties: Map<_, _> = settings.iter().map(property).collect();
    let mut schema =
        json!({"type": "object", "additionalProperties": false, "properties": properties});
    if settings.iter().any(|setting| setting.is_required) {
        schema["required"] = settings.iter().filter(|it| it.is_required).map(|it| it.key).collect();
    }
    schema
}
