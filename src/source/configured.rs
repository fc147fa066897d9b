//! One source of a config, as it has been read and checked.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::client::Client;
use super::form::Form;
use super::kind::Kind;
use super::needs::Needs;
use super::reader::{FileContents, InputFiles, Reader};
use super::scope::Scope;
use crate::rules::observation::Observation;
use crate::support::failure::Fetched;
use crate::support::secrets::Secrets;
use crate::support::text::one_line;
use crate::support::variables::Env;
use crate::yaml::Node;
use crate::yaml::field::{Field, Read};

const DISPLAY_WIDTH: usize = 200;

pub struct Source {
    pub kind: &'static Kind,
    pub form: Form,
    /// The target as written, without credentials or query. Safe to print.
    display_text: String,
    pub(super) needs: Needs,
    /// Read without the content of `inputs`. If there are any, the fetcher reads the source again.
    pub(super) client: Arc<dyn Client>,
    /// The files whose content goes into the request, each with advice for when it is missing.
    pub(super) input_files: InputFiles,
    /// With these three, the source can be read again when its `inputs` change.
    written: Node,
    recipe: Option<Node>,
    variables: BTreeMap<String, String>,
}

impl Source {
    /// `recipe` is the same source in the check's recipe.
    pub fn read(
        kind: &'static Kind,
        field: &Field,
        recipe: Option<&Node>,
        scope: &mut Scope,
    ) -> Read<Self> {
        Self::read_with(kind, field, recipe, scope, &FileContents::new())
    }

    /// Reads the source again, now that the content of its inputs is known.
    pub(super) fn with_file_contents(
        &self,
        contents: &FileContents,
    ) -> Read<(Arc<dyn Client>, Secrets)> {
        let lookup = |name: &str| self.variables.get(name).cloned();
        let mut scope = Scope::new(Env::Resolve(&lookup));
        let field = Field::root(&self.written);
        let recipe = self.recipe.as_ref();
        let source = Self::read_with(self.kind, &field, recipe, &mut scope, contents)?;
        Ok((source.client, scope.secrets))
    }

    fn read_with(
        kind: &'static Kind,
        field: &Field,
        recipe: Option<&Node>,
        scope: &mut Scope,
        contents: &FileContents,
    ) -> Read<Self> {
        if field.node.as_map().is_some() {
            field.allow_only(kind.settings)?;
        }
        let mut reader = Reader::new(field.clone(), kind.short_key(), recipe, scope, contents);
        let client = (kind.read)(&mut reader)?.into();
        // A string that is read in parts names its files more than once.
        reader.needs.files.sort();
        reader.needs.files.dedup();
        Ok(Self {
            kind,
            form: reader.form,
            display_text: one_line(&reader.display_text, DISPLAY_WIDTH),
            needs: reader.needs,
            client,
            input_files: reader.input_files,
            written: field.node.clone(),
            recipe: recipe.cloned(),
            variables: reader.variables,
        })
    }

    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    /// Whether a fetch may hold up to `maxBody`. `reads_body` is whether a rule looks at the body.
    pub fn holds_answers(&self, reads_body: bool) -> bool {
        let skips_unread = matches!(self.form, Form::Http | Form::File) && !self.kind.is_shared;
        self.form.has_body() && (reads_body || !skips_unread)
    }

    /// Whether it asks the app itself, and not a dependency.
    pub fn is_inside_pod(&self) -> bool {
        match &self.needs.address {
            Some(address) => address.is_in_this_pod(),
            None => !self.kind.is_shared,
        }
    }

    /// What a fetch would have made of an answer that a config's test gives.
    pub fn accept(&self, given: Observation) -> Fetched<Observation> {
        self.client.accept(given)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.display_text.contains("://") {
            f.write_str(&self.display_text)
        } else {
            write!(f, "{} {}", self.kind.key, self.display_text)
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.kind.key == other.kind.key && self.written == other.written
    }
}
