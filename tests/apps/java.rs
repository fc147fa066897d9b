//! Runs the apps that `libraries` installs.

use std::process::Command;

use crate::harness::{Folder, command, tool};

/// `line` has the JVM's options, the main class and its arguments. It runs in `folder`.
pub fn java(app: &str, folder: &Folder, line: &str) -> Command {
    let home = tool(app);
    let mut java = command(&format!("java -Xmx512m -cp {home}/classes:{home}/lib/* {line}"));
    java.current_dir(folder.to_string());
    java
}
