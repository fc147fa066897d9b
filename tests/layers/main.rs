//! Holds the source to docs/architecture.md: folders use one another in one direction, files form
//! no circles, and what is called pure does no I/O.

mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use paths::{SourceFile, is_within};
use regex::Regex;

/// What reads or writes a socket, a file, a variable or a clock.
const IMPURE: &str = r"(?x)
    ^(std::(fs|env|process|thread|os) | tokio | socket2 | libc | rustix | tracing | getrandom)::?
  | ^std::(fs|env|process|thread)$
  | ^std::io::(stdin|stdout|stderr)
  | \b(TcpStream|TcpListener|UdpSocket|UnixStream|ToSocketAddrs|println|eprintln)\b
  | \b(Instant|SystemTime)::now$
  | ^\.(elapsed|is_dir|canonicalize|read_dir)$";

fn captures(pattern: &str, file: &str) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    Regex::new(pattern).unwrap().captures_iter(&text).map(|found| found[1].to_owned()).collect()
}

/// `order` has the modules inside `parent`, from the lowest up.
fn assert_one_direction(parent: &str, order: &[String]) {
    let rank = |path: &str| order.iter().position(|it| is_within(path, &format!("{parent}::{it}")));
    let mut uses = 0;
    for file in SourceFile::all_in("src") {
        let is_root = file.module == parent || file.module == "crate::main";
        if is_root || !is_within(&file.module, parent) {
            continue;
        }
        let own = rank(&file.module).unwrap_or_else(|| panic!("{:?} is not listed", file.path));
        for path in &file.paths {
            assert!(rank(path) <= Some(own), "{:?} uses {path}", file.path);
            uses += usize::from(rank(path).is_some());
        }
    }
    assert!(uses > 50, "found only {uses} uses in {parent}");
}

/// Every module that `start` uses, directly or through others.
fn reached_from<'a>(start: &'a str, uses: &BTreeMap<&str, BTreeSet<&'a str>>) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        pending.extend(uses[module].iter().filter(|used| reached.insert(**used)));
    }
    reached
}

#[test]
fn each_folder_uses_only_those_above_it_in_the_architecture() {
    assert_one_direction(
        "crate",
        &captures(r"(?m)^\| `(\w+)(?:/|\.rs)` \|", "docs/architecture.md"),
    );
}

#[test]
fn each_part_of_wiring_uses_only_those_declared_before_it() {
    let order = captures(r"(?m)^(?:pub\S* )?mod (\w+);", "src/wiring/mod.rs");
    assert_one_direction("crate::wiring", &order);
}

/// A folder's `mod.rs` is left out, since it both uses its files and holds the types they share.
#[test]
fn files_use_one_another_in_no_circle() {
    for src in ["src", "cluster/src"] {
        let mut files = SourceFile::all_in(src);
        files.retain(|file| !file.path.ends_with("mod.rs") && !file.path.ends_with("lib.rs"));
        let mut uses: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for file in &files {
            let is_used = |other: &&str| file.paths.iter().any(|path| is_within(path, other));
            let others = files.iter().map(|other| &*other.module).filter(|it| *it != file.module);
            uses.insert(&file.module, others.filter(is_used).collect());
        }
        assert!(uses.values().flatten().count() > 10, "found too few uses in {src}");
        let mut in_circles = Vec::new();
        for (file, used) in &uses {
            for other in used.iter().filter(|other| reached_from(other, &uses).contains(file)) {
                in_circles.push(format!("{file} uses {other}"));
            }
        }
        assert!(in_circles.is_empty(), "these uses form circles: {in_circles:#?}");
    }
}

/// A file is pure if its own header says so, or its folder's row in the architecture does.
#[test]
fn pure_files_do_no_input_or_output() {
    let folders = captures(r"(?m)^\| `(\w+)/` \|.*\bPure\b", "docs/architecture.md");
    let is_pure = |file: &SourceFile| {
        file.header.contains("Pure")
            || folders.iter().any(|folder| is_within(&file.module, &format!("crate::{folder}")))
    };
    let mut files = SourceFile::all_in("src");
    files.extend(SourceFile::all_in("cluster/src"));
    let (pure, others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_pure);

    let impure = Regex::new(IMPURE).unwrap();
    let impurities = |files: &[SourceFile]| {
        let mut found = Vec::new();
        for file in files {
            let paths = file.paths.iter().filter(|path| impure.is_match(path));
            found.extend(paths.map(|path| format!("{}: {path}", file.path.display())));
        }
        found
    };
    assert!(pure.len() > 100 && impurities(&others).len() > 100, "the search finds too little");
    assert_eq!(impurities(&pure), Vec::<String>::new());
}
