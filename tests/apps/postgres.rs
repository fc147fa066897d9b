//! A database for the apps that need one.

use crate::harness::{Folder, Server, command, unprivileged, wait_until};
use crate::support::output_of;

const PROGRAMS: &str = "/usr/lib/postgresql/15/bin";

/// Its user is `admin`, who needs no password.
pub fn postgres(folder: &Folder, port: u16) -> Server {
    let program = |line: &str| unprivileged(command(&format!("{PROGRAMS}/{line}")), folder);
    output_of(&mut program("initdb --no-sync -E UTF8 -U admin data"), "");
    let serve = format!("postgres -D data -F -h 127.0.0.1 -p {port} -k {folder}");
    let database = Server::start_stopped_by("INT", program(&serve));
    wait_until("PostgreSQL is up", || database.log().contains("ready to accept connections"));
    database
}
