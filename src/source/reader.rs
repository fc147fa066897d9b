//! Reads a source's keys, fills in their references, and notes the secrets and files that they
//! name.
//!
//! No error message here repeats a value, since it may be a secret. Pure.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use super::form::Form;
use super::needs::Needs;
use super::scope::Scope;
use crate::support::credentials::{named_value, random_words};
use crate::support::variables::{BLANKS, Piece, pieces};
use crate::yaml::Node;
use crate::yaml::field::{Field, Read};

/// Stands in for a file's content until a fetch reads it.
const UNREAD_FILE: &str = "${file}";

/// The paths of the files whose content goes into a request, such as a token or a certificate.
/// Each may have advice for when it cannot be read.
pub(crate) type InputFiles = BTreeMap<String, Option<&'static str>>;
/// The content of each of those files, by its path.
pub(crate) type FileContents = BTreeMap<String, String>;

/// Reads the keys of one source, and gathers what the rest of the program must know about it.
pub(crate) struct Reader<'r, 's> {
    /// What is shared with the rest of the config.
    pub scope: &'r mut Scope<'s>,
    /// The source's map, or its short form.
    pub field: Field<'r>,
    /// The same source in the check's recipe.
    pub recipe: Option<&'r Node>,
    /// The form of the source's answers. Its kind sets this.
    pub form: Form,
    /// The target as it may be printed.
    pub display_text: String,
    /// What the keys read so far need from the pod.
    pub needs: Needs,
    /// The port for an `address` that has none.
    pub default_port: Option<u16>,
    /// The key whose value the short form gives.
    first_key: &'static str,
    /// The content of each input file. It is empty until a fetch has read them.
    contents: &'r FileContents,
    /// The input files that the keys read so far have named.
    pub input_files: InputFiles,
    /// The value of each variable that they have used.
    pub variables: BTreeMap<String, String>,
}

/// A string with its `${NAME}` and `${file:PATH}` filled in, as far as their values are known.
pub(crate) struct Expanded {
    pub text: String,
    /// False if `text` still holds a reference.
    pub is_resolved: bool,
    /// The values that variables put into it.
    variable_values: Vec<String>,
}

impl<'r, 's> Reader<'r, 's> {
    pub(crate) fn new(
        field: Field<'r>,
        first_key: &'static str,
        recipe: Option<&'r Node>,
        scope: &'r mut Scope<'s>,
        contents: &'r FileContents,
    ) -> Self {
        Self {
            scope,
            field,
            recipe,
            form: Form::default(),
            display_text: String::new(),
            needs: Needs::default(),
            default_port: None,
            first_key,
            contents,
            input_files: InputFiles::new(),
            variables: BTreeMap::new(),
        }
    }

    /// The value of the source's first key, such as `url`. In the short form, that is the whole
    /// source.
    pub(crate) fn target(&mut self) -> Read<Field<'r>> {
        let target = match self.field.node.as_map() {
            Some(_) => self.field.require(self.first_key)?,
            None => self.field.clone(),
        };
        self.display_text = target.filled_text()?.into();
        Ok(target)
    }

    /// Reads `key` if it is there.
    pub(crate) fn optional<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Self, &Field) -> Read<T>,
    ) -> Read<Option<T>> {
        self.field.get(key).map(|field| read(self, &field)).transpose()
    }

    /// Reads a boolean `key`, which is false if it is absent.
    pub(crate) fn flag(&self, key: &str) -> Read<bool> {
        Ok(self.field.read(key, Field::boolean)?.unwrap_or(false))
    }

    /// Reads text that is no secret, and that must not be empty.
    pub(crate) fn name(&mut self, field: &Field) -> Read<String> {
        match self.expand(field)?.text {
            text if text.is_empty() => field.refuse("must not be empty"),
            text => Ok(text),
        }
    }

    /// Reads a path that the sidecar opens, and notes that it needs the file.
    pub(crate) fn path(&mut self, field: &Field) -> Read<String> {
        let path = self.name(field)?;
        if !path.contains(UNREAD_FILE) {
            self.needs.files.push(path.clone());
        }
        Ok(path)
    }

    /// Notes `path` as an input file, and returns its content, or `None` until a fetch has read it.
    /// `advice` is added to the error if the file cannot be read.
    pub(crate) fn file_content(
        &mut self,
        path: &str,
        advice: Option<&'static str>,
    ) -> Option<&'r str> {
        self.input_files.insert(path.into(), advice);
        self.contents.get(path).map(String::as_str)
    }

    /// [`Self::file_content`] for a file that holds a credential.
    pub(crate) fn secret_file_content(
        &mut self,
        path: &str,
        advice: Option<&'static str>,
    ) -> Option<&'r str> {
        self.file_content(path, advice).inspect(|secret| self.scope.secrets.add(secret))
    }

    /// Reads a variable that the platform may set. Unlike a `${NAME}`, it need not be set, and
    /// wiring does not pass it to the sidecar.
    pub(crate) fn platform_variable(&mut self, name: &str) -> Option<String> {
        let value = self.scope.env.value_of(name).ok()??;
        self.variables.insert(name.into(), value.clone());
        Some(value)
    }

    /// Reads a value that is a credential as a whole, such as a password.
    pub(crate) fn credential(&mut self, field: &Field) -> Read<String> {
        let text = self.expand(field)?.text;
        self.scope.secrets.add(&text);
        self.note_if_literal(field, field.text()?);
        Ok(text)
    }

    /// Expands text that is sent to the server, and notes the values of its variables as secrets.
    /// With `separators`, it also cuts the text there, and looks for a literal credential in each
    /// piece.
    pub(crate) fn payload(
        &mut self,
        field: &Field,
        written: &str,
        separators: Option<&[char]>,
    ) -> Read<String> {
        let expanded = self.expand_part(field, written)?;
        expanded.variable_values.iter().for_each(|value| self.scope.secrets.add(value));
        for piece in separators.into_iter().flat_map(|separators| written.split(separators)) {
            self.note_secrets_in(field, piece);
        }
        Ok(expanded.text)
    }

    /// Notes as a secret whatever looks like a credential in `piece`, which has not been expanded.
    pub(crate) fn note_secrets_in(&mut self, field: &Field, piece: &str) {
        let literal = pieces(piece).into_iter().map(|piece| match piece {
            Piece::Text(text) => text,
            _ => " ",
        });
        let literal: String = literal.collect();
        random_words(&literal).for_each(|word| self.scope.secrets.add(word));
        if let Some(value) = named_value(piece) {
            self.scope.secrets.add(value);
            self.note_if_literal(field, value);
        }
    }

    /// Notes a `credential` that the config spells out. Wiring refuses to copy one into a pod
    /// template.
    pub(crate) fn note_if_literal(&mut self, field: &Field, credential: &str) {
        if !credential.is_empty() && !credential.contains("${") {
            self.scope
                .literal_credentials
                .push((field.problem("holds a credential"), credential.into()));
        }
    }

    /// Fills in the references in the text of `field`.
    pub(crate) fn expand(&mut self, field: &Field) -> Read<Expanded> {
        self.expand_part(field, field.text()?)
    }

    /// Fills in the references in `part`, and blames `field` for any problem.
    pub(crate) fn expand_part(&mut self, field: &Field, part: &str) -> Read<Expanded> {
        let mut whole =
            Expanded { text: String::new(), is_resolved: true, variable_values: Vec::new() };
        for piece in pieces(part) {
            match piece {
                Piece::Text(text) => whole.text.push_str(text),
                Piece::Variable(name) | Piece::Trimmed(name) => {
                    match self.scope.variable(name).map_err(|why| field.problem(why))? {
                        Some(value) => {
                            let is_trimmed = piece == Piece::Trimmed(name);
                            let used = if is_trimmed { value.trim_matches(BLANKS) } else { &value };
                            whole.text.push_str(used);
                            whole.variable_values.push(used.into());
                            self.variables.insert(name.into(), value);
                        }
                        None => whole.push_placeholder(&format!("${{{name}}}")),
                    }
                }
                Piece::File(path) => {
                    self.needs.files.push(path.into());
                    match self.secret_file_content(path, None) {
                        Some(content) => whole.text.push_str(content),
                        None => whole.push_placeholder(UNREAD_FILE),
                    }
                }
                Piece::Stray => {
                    return field.refuse(
                        "${ must be followed by a variable's name, or file: and a path, and then }; write $${ for a literal ${",
                    );
                }
            }
        }
        Ok(whole)
    }
}

impl Expanded {
    /// Appends what stands in for a value that is not known yet.
    fn push_placeholder(&mut self, placeholder: &str) {
        self.text.push_str(placeholder);
        self.is_resolved = false;
    }

    /// Whether it starts with the lower-case `prefix` in any case, or could once it is resolved.
    pub(crate) fn may_start_with(&self, prefix: &str) -> bool {
        let text = self.text.to_ascii_lowercase();
        match text.split_once("${") {
            Some((known, _)) if !self.is_resolved && prefix.starts_with(known) => true,
            _ => text.starts_with(prefix),
        }
    }

    /// Puts brackets around an IPv6 address that a variable supplied as the `written` host.
    pub(crate) fn bracket_host(&mut self, written: &str) {
        let is_ipv6 = |value: &&String| value.parse::<Ipv6Addr>().is_ok();
        if let Some(address) =
            self.variable_values.iter().find(is_ipv6).filter(|_| written.starts_with('$'))
        {
            self.text = self.text.replacen(address, &format!("[{address}]"), 1);
        }
    }

    /// The values that variables put into the text.
    pub(crate) fn variable_values(&self) -> impl Iterator<Item = &str> {
        self.variable_values.iter().map(String::as_str)
    }
}
