//! The `file` source, and reading the files that hold credentials.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use super::buffer::{Buffer, fetch_error_in};
use super::client::{Client, FetchFuture};
use super::context::FetchContext;
use super::form::Form;
use super::kind::Kind;
use crate::net::connect::{NOT_MOUNTED, is_folder_missing};
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};
use crate::support::memory_budget::MemoryBudget;
use crate::yaml::settings::{Shape, setting};

/// The most that a file with a credential or a certificate may hold.
const MAX_INPUT: usize = 1 << 20;

pub(crate) const KIND: Kind = Kind {
    key: "file",
    about: "Read a file.",
    settings: &[
        setting("path", Shape::Text, "The file's path. Its folder must exist."),
        setting(
            "type",
            Shape::Words(&["file", "folder"]),
            "What must be at the path. Anything else counts as missing.",
        ),
    ],
    is_shared: false,
    read: |reader| {
        reader.form = Form::File;
        let target = reader.target()?;
        let wanted_type = reader.field.read("type", |word| match word.text()? {
            "file" => Ok(FileType::File),
            "folder" => Ok(FileType::Folder),
            _ => word.refuse("expected file or folder"),
        })?;
        Ok(Box::new(File { path: reader.path(&target)?, wanted_type }))
    },
};

/// The client of the `file` source.
#[derive(Clone)]
struct File {
    path: String,
    /// If set, anything of another type counts as missing.
    wanted_type: Option<FileType>,
}

/// The values of the key `type`.
#[derive(Clone, Copy)]
enum FileType {
    File,
    Folder,
}

impl Client for File {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        let file = self.clone();
        let buffer = context.limits.reads_body.then(|| context.buffer());
        Box::pin(context.transport.worker.run(move || file.look(buffer)))
    }
}

impl File {
    /// Looks at the file, and reads it into `buffer` if there is one. Blocks.
    fn look(&self, buffer: Option<Buffer>) -> Fetched<Observation> {
        let missing = Observation::default();
        let path = Path::new(&self.path);
        let has_wanted_type = match self.wanted_type {
            Some(FileType::File) => path.is_file(),
            Some(FileType::Folder) => path.is_dir(),
            None => true,
        };
        if !has_wanted_type && path.exists() {
            return Ok(missing);
        }
        match observe(&self.path, buffer) {
            Ok(observation) => Ok(observation),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(failure(&self.path, error))
            }
            Err(_) if is_folder_missing(&self.path) => Err(unreadable(&self.path, NOT_MOUNTED)),
            Err(_) => Ok(missing),
        }
    }
}

/// Reads a file that holds a credential or a certificate, without its BOM or final newline. Blocks.
pub(crate) fn read_input_file(path: &str) -> Fetched<String> {
    let file = observe(path, Some(Buffer::new(MAX_INPUT, &MemoryBudget::default())));
    let file = file.map_err(|error| match fetch_error_in(error) {
        Ok(_) => unreadable(path, "too large: over 1MiB"),
        Err(error) => unreadable(path, error),
    })?;
    let content = file.text().map_err(|doubt| unreadable(path, doubt.seen))?;
    Ok(content.text.trim_end_matches(['\r', '\n']).into())
}

/// Gets a file's modification time, and its content if there is a `buffer` for it. With none, the
/// file may be of any size, or be a folder or a socket. Blocks.
fn observe(path: &str, buffer: Option<Buffer>) -> io::Result<Observation> {
    let metadata = fs::metadata(path)?;
    let kind = metadata.file_type();
    let modified = Some(metadata.modified()?);
    let seen = Observation { modified, ..Observation::of_body(Vec::new()) };
    match buffer {
        None if kind.is_file() || kind.is_dir() || kind.is_socket() => Ok(seen),
        Some(mut buffer) if kind.is_file() => {
            // It may have become a pipe since, and opening one would wait for a writer.
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            let mut file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
            buffer.expect_length(metadata.len()).map_err(io::Error::other)?;
            io::copy(&mut file, &mut buffer)?;
            Ok(buffer.into_body_of(seen))
        }
        _ => {
            let what = if kind.is_dir() { "a folder" } else { "a pipe or a device" };
            Err(io::Error::other(format!("it is {what}, not a regular file")))
        }
    }
}

/// Turns an error of [`observe`] into a failed fetch.
fn failure(path: &str, error: io::Error) -> FetchError {
    fetch_error_in(error).unwrap_or_else(|error| unreadable(path, error))
}

fn unreadable(path: &str, why: impl std::fmt::Display) -> FetchError {
    FetchErrorKind::File.because(format!("{path}: {why}"))
}
