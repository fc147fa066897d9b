//! Reading manifests, for `inject` and `lint`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use super::Error;
use crate::manifest::Refusal;
use crate::text::{self, one_line};

/// Reading takes up to fifty times a file's size in memory.
const MAX_SIZE: usize = 128 << 20;
pub const STDIN: &str = "-";

pub struct Manifests {
    pub name: String,
    pub text: String,
}

pub fn read(path: &Path) -> Result<Manifests, Error> {
    let is_stdin = path == Path::new(STDIN);
    let name = if is_stdin { "stdin".into() } else { one_line(&path.to_string_lossy(), 1000) };
    let refuse = |why: String| Error::Usage(format!("{name}: {why}"));
    if is_stdin && io::stdin().is_terminal() {
        return Err(refuse("expected manifests; pipe them in, or redirect a file with <".into()));
    }
    let mut bytes = Vec::new();
    let mut read_all =
        |source: &mut dyn Read| source.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes);
    let size = match is_stdin {
        true => read_all(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| read_all(&mut file)),
    };
    if size.map_err(|error| refuse(format!("cannot read: {error}")))? > MAX_SIZE {
        return Err(refuse(format!("too large: over {}", text::size(MAX_SIZE))));
    }
    let text = text::decode_file(&bytes).map_err(refuse)?;
    // With only CR, the whole file would pass for one line, and so for one comment.
    let text = if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") };
    Ok(Manifests { name, text })
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Usage(refusal.to_string())
    }
}
