//! Finds the paths that a Rust file names, such as `crate::net::tls` or `Instant::now`.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// One file of a crate, without its unit tests.
pub struct SourceFile {
    pub path: PathBuf,
    /// The file's module, as in `crate::net::tls`.
    pub module: String,
    /// The comment at the top of the file.
    pub header: String,
    /// Every path in the code. Those that start with `super` or `self` start with `crate` here.
    pub paths: Vec<String>,
}

impl SourceFile {
    /// Reads every file below a crate's `src` folder, apart from those that hold only tests.
    pub fn all_in(src: &str) -> Vec<Self> {
        let read = |path: PathBuf| {
            let within = path.strip_prefix(src).unwrap().with_extension("");
            let names = within.iter().map(|name| name.to_str().unwrap());
            let names = names.filter(|name| !["lib", "mod"].contains(name));
            let module = ["crate"].into_iter().chain(names).collect::<Vec<_>>().join("::");
            Self { path: path.clone(), ..Self::parse(&module, &fs::read_to_string(path).unwrap()) }
        };
        let files = files_below(Path::new(src)).into_iter().map(read);
        files.filter(|file| !file.module.ends_with("::tests")).collect()
    }

    pub fn parse(module: &str, text: &str) -> Self {
        let header = text.lines().filter_map(|line| line.strip_prefix("//!")).collect();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let paths = paths_in(code.parse().unwrap());
        let paths = paths.iter().map(|path| absolute(module, path)).collect();
        Self { path: PathBuf::new(), module: module.into(), header, paths }
    }
}

/// Whether `path` is `module`, or something inside it.
pub fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_below(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Works on tokens, so that it sees into macros and past comments and strings. A method call
/// becomes a path that starts with a dot.
fn paths_in(tokens: TokenStream) -> Vec<String> {
    let mut paths = Vec::new();
    let mut path = String::new();
    for token in tokens {
        let goes_on = path.ends_with("::") || path == ".";
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ':' && !path.is_empty() => path.push(':'),
            TokenTree::Ident(name) if goes_on => path.push_str(&name.to_string()),
            TokenTree::Ident(name) => paths.push(std::mem::replace(&mut path, name.to_string())),
            TokenTree::Group(group) if goes_on => {
                paths.extend(paths_in(group.stream()).iter().map(|rest| format!("{path}{rest}")));
                path.clear();
            }
            TokenTree::Group(group) => {
                paths.push(std::mem::take(&mut path));
                paths.extend(paths_in(group.stream()));
            }
            other => {
                let next = if other.to_string() == "." { "." } else { "" };
                paths.push(std::mem::replace(&mut path, next.into()));
            }
        }
    }
    paths.push(path);
    paths.retain(|path| path.contains("::") || path.len() > 1);
    paths
}

fn absolute(module: &str, path: &str) -> String {
    if let Some(rest) = path.strip_prefix("self::") {
        format!("{module}::{rest}")
    } else if let Some(rest) = path.strip_prefix("super::") {
        let parent = module.rsplit_once("::").unwrap().0;
        let rest = if rest.starts_with("super::") { rest.into() } else { format!("self::{rest}") };
        absolute(parent, &rest)
    } else {
        path.into()
    }
}

#[test]
fn every_way_to_name_a_module_is_found() {
    for (code, path) in [
        ("use crate::server;", "crate::server"),
        ("use crate::{rules, server::{admin, page as p}};", "crate::server::page"),
        ("use super::super::{cli::*, net};", "crate::net"),
        ("use super::http2;", "crate::net::http2"),
        ("fn f(a: crate::cli::Error) {}", "crate::cli::Error"),
        ("fn f() { format!(\"{}\", crate::cli::NAME); }", "crate::cli::NAME"),
        ("fn f() { start.elapsed(); }", ".elapsed"),
    ] {
        let paths = SourceFile::parse("crate::net::tls", code).paths;
        assert!(paths.iter().any(|found| found == path), "{code} gives {paths:?}");
    }
}
