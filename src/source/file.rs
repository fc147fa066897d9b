//! The `file` source, and reading the files that hold credentials.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use super::body::{Buffer, refusal_in};
use super::{Fetch, Form, Kind, Pending, Session};
use crate::net::connect::{NOT_MOUNTED, is_folder_missing};
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};
use crate::support::memory_budget::MemoryBudget;
use crate::yaml::settings::{Shape, setting};

const MAX_INPUT: usize = 1 << 20;

pub const KIND: Kind = Kind {
    key: "file",
    about: "Read a file.",
    settings: &[
        setting("path", Shape::Text, "The file's path. Its folder must exist."),
        setting("type", Shape::Words(&["file", "folder"]), "Anything else counts as missing."),
    ],
    is_shared: false,
    read: |reader| {
        reader.form = Form::File;
        let target = reader.target()?;
        let is_wanted = reader.field.read("type", |word| match word.text()? {
            "file" => Ok(Path::is_file as fn(&Path) -> bool),
            "folder" => Ok(Path::is_dir as _),
            _ => word.refuse("expected file or folder"),
        })?;
        Ok(Box::new(File { path: reader.path(&target)?, is_wanted }))
    },
};

struct File {
    path: String,
    is_wanted: Option<fn(&Path) -> bool>,
}

impl Fetch for File {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a> {
        let (path, is_wanted) = (self.path.clone(), self.is_wanted);
        let buffer = session.limits.reads_body.then(|| session.buffer());
        Box::pin(session.transport.worker.run(move || {
            let is_other = |is_wanted: fn(&Path) -> bool| {
                Path::new(&path).exists() && !is_wanted(path.as_ref())
            };
            match observe(&path, buffer) {
                _ if is_wanted.is_some_and(is_other) => Ok(Observation::default()),
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failure(&path, error)),
                Err(_) if is_folder_missing(&path) => Err(unreadable(&path, NOT_MOUNTED)),
                observed => Ok(observed.unwrap_or_default()),
            }
        }))
    }
}

/// Blocks. A BOM and a final newline are no part of the content.
pub fn read_input(path: &str) -> Fetched<String> {
    let file = observe(path, Some(Buffer::new(MAX_INPUT, &MemoryBudget::default())));
    let file = file.map_err(|error| match refusal_in(error) {
        Ok(_) => unreadable(path, "too large: over 1MiB"),
        Err(error) => unreadable(path, error),
    })?;
    let content = file.text().map_err(|doubt| unreadable(path, doubt.seen))?;
    Ok(content.text.trim_end_matches(['\r', '\n']).into())
}

/// With no `buffer`, the content is not read, so the file may be of any size, or a folder.
fn observe(path: &str, buffer: Option<Buffer>) -> io::Result<Observation> {
    let metadata = fs::metadata(path)?;
    let (kind, modified) = (metadata.file_type(), Some(metadata.modified()?));
    let seen = Observation { modified, ..Observation::of_body(Vec::new()) };
    let what = match buffer {
        None if kind.is_file() || kind.is_dir() || kind.is_socket() => return Ok(seen),
        Some(mut buffer) if kind.is_file() => {
            // It may have become a pipe since, and opening one would wait for a writer.
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            let mut file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
            buffer.expect(metadata.len()).map_err(io::Error::other)?;
            io::copy(&mut file, &mut buffer)?;
            return Ok(buffer.into_body_of(seen));
        }
        _ if kind.is_dir() => "a folder",
        _ => "a pipe or a device",
    };
    Err(io::Error::other(format!("it is {what}, not a regular file")))
}

fn failure(path: &str, error: io::Error) -> FetchError {
    refusal_in(error).unwrap_or_else(|error| unreadable(path, error))
}

fn unreadable(path: &str, why: impl std::fmt::Display) -> FetchError {
    FetchErrorKind::File.because(format!("{path}: {why}"))
}
