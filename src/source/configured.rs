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

/// How many characters of a source's target are printed.
const DISPLAY_WIDTH: usize = 200;

/// A source with its keys read and checked, such as one check's `http`.
pub struct Source {
    pub kind: &'static Kind,
    pub form: Form,
    /// The target as written, without credentials or query. It is safe to print.
    display_text: String,
    pub(super) needs: Needs,
    /// The client as built without the content of `input_files`. If there are any, the fetcher
    /// builds another.
    pub(super) client: Arc<dyn Client>,
    /// The files whose content goes into the request.
    pub(super) input_files: InputFiles,
    /// The source's YAML. With `recipe` and `variables`, it lets the source be read again when its
    /// input files change.
    written: Node,
    /// The same source in the check's recipe.
    recipe: Option<Node>,
    /// The value of each variable that the source uses.
    variables: BTreeMap<String, String>,
}

impl Source {
    /// Reads a source of this `kind` from `field`. `recipe` is the same source in the check's
    /// recipe.
    pub(crate) fn read(
        kind: &'static Kind,
        field: &Field,
        recipe: Option<&Node>,
        scope: &mut Scope,
    ) -> Read<Self> {
        Self::read_with(kind, field, recipe, scope, &FileContents::new())
    }

    /// Reads the source again, now that its input files have been read. Returns the new client, and
    /// the secrets that it holds.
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

    /// Reads a source, with the `contents` of as many input files as are known.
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

    /// What the source needs from its pod.
    pub(crate) fn needs(&self) -> &Needs {
        &self.needs
    }

    /// Whether a fetch may hold up to `maxBody`. `reads_body` is whether a rule looks at the body.
    pub(crate) fn holds_answers(&self, reads_body: bool) -> bool {
        // A body that no rule reads is skipped, except for the Kubernetes API's, which may name a
        // next page.
        let skips_unread = matches!(self.form, Form::Http | Form::File) && !self.kind.is_shared;
        self.form.has_body() && (reads_body || !skips_unread)
    }

    /// Whether the source asks this pod's own app, and not a dependency.
    pub(crate) fn is_inside_pod(&self) -> bool {
        match &self.needs.address {
            Some(address) => address.is_in_this_pod(),
            None => !self.kind.is_shared,
        }
    }

    /// Treats an answer that a config's test gives as a fetch would have, had a server sent it.
    pub(crate) fn accept(&self, given: Observation) -> Fetched<Observation> {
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
