//! Models of the programs that probes run, such as curl and pg_isready.
//!
//! Each file knows one program's flags and variables. It turns a call into a request that the
//! sidecar could make too, and gives the program's exit status and output for each kind of answer.

pub(crate) mod call;
mod curl;
pub(crate) mod files;
mod filters;
mod find;
mod flags;
mod grep;
mod grpc;
mod hostname;
pub(crate) mod http;
mod mongo;
mod mysql;
mod nc;
mod postgres;
mod redis;
mod sql;
mod wget;

use super::reason::OrReason;
use call::{Call, Exit, Status};

/// Works out how a program would end on the current path, or says why that is not known.
pub(crate) fn follow(mut call: Call) -> OrReason<Exit> {
    let program = match call.name {
        "curl" => curl::follow,
        "wget" => wget::follow,
        "grep" | "egrep" | "fgrep" => grep::follow,
        "nc" | "ncat" | "netcat" => nc::follow,
        "cat" => files::cat,
        "ls" | "stat" => files::ls_or_stat,
        "find" => find::follow,
        "hostname" => hostname::follow,
        "pg_isready" => postgres::is_ready,
        "psql" => postgres::query,
        "mysqladmin" | "mariadb-admin" => mysql::admin,
        "mysql" | "mariadb" => mysql::query,
        "redis-cli" | "valkey-cli" | "keydb-cli" => redis::follow,
        "mongosh" | "mongo" => mongo::follow,
        "grpc_health_probe" | "grpc-health-probe" => grpc::follow,
        "head" | "awk" | "wc" | "dirname" | "printf" => filters::follow,
        "base64" => filters::base64,
        "true" => return Ok(Exit::success("")),
        "false" => return Ok(Exit { status: Status::Code(1), stdout: String::new() }),
        "pgrep" | "pidof" | "ps" | "kill" => {
            call.simulation.looks_for_a_process = true;
            return Err(format!(
                "{} looks for a process, and the sidecar cannot see the app's processes",
                call.name
            ));
        }
        name if name.ends_with(".sh") => {
            return Err(format!("{name} is in the image, where probeshim cannot read it"));
        }
        name => return Err(format!("the program {name} is not supported")),
    };
    program(&mut call)
}
