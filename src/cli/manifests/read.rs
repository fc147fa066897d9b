//! Reads manifests from files and stdin.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::path::Path;

use crate::cli::Error;
use crate::support::text::one_line;
use crate::support::user_file;
use crate::wiring::{Documents, Refusal};

/// The largest input, in bytes. Reading takes up to fifty times a file's size in memory.
const MAX_SIZE: usize = 128 << 20;
/// The path that stands for stdin.
pub(crate) const STDIN: &str = "-";

/// The text of one input, and what errors call it.
pub(crate) struct Manifests {
    name: String,
    text: String,
}

/// Parses the inputs into one stream. That is never freed, since the verb ends when it is done with
/// it, and freeing a large tree would only delay the exit.
pub(crate) fn parse(inputs: &[Manifests]) -> Result<ManuallyDrop<Documents<'_>>, Error> {
    let mut documents = Documents::default();
    inputs.iter().try_for_each(|input| documents.read(&input.name, &input.text))?;
    Ok(ManuallyDrop::new(documents))
}

pub(crate) fn stdin() -> Result<[Manifests; 1], Error> {
    Ok([file(STDIN.as_ref())?])
}

pub(crate) fn file(path: &Path) -> Result<Manifests, Error> {
    let is_stdin = path == Path::new(STDIN);
    let name = if is_stdin { "stdin".into() } else { one_line(&path.to_string_lossy(), 1000) };
    let refuse = |why: String| Error::Usage(format!("{name}: {why}"));
    if is_stdin && io::stdin().is_terminal() {
        return Err(refuse("expected manifests; pipe them in, or redirect a file with <".into()));
    }
    let text = if is_stdin {
        user_file::read(Ok(io::stdin()), MAX_SIZE)
    } else {
        user_file::read(File::open(path), MAX_SIZE)
    };
    let text = text.map_err(refuse)?;
    // With only CR, the whole file would pass for one line, and so for one comment.
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    Ok(Manifests { name, text })
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Usage(refusal.to_string())
    }
}
