//! Name lookups on a host whose `/etc/nsswitch.conf` names a module, as desktops and VMs do.

use std::fs;
use std::process::Command;

use crate::support::{App, assert_has, finish, output_of, probeshim};

/// A module that kills the process which loads it, as one built for a newer glibc does.
const FATAL_MODULE: &str = "
#include <unistd.h>
__attribute__((constructor)) static void loaded(void) { _exit(99); }";

#[test]
#[ignore = "needs root and a C compiler"]
fn a_static_build_loads_no_module_and_a_dynamic_one_follows_the_host() {
    let app = App::saying("UP");
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |name| folder.path().join(name);
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-xc", "-", "-o"]).arg(in_folder("libnss_fatal.so.2"));
    output_of(&mut compile, FATAL_MODULE);
    fs::write(in_folder("nsswitch.conf"), "hosts: fatal files\n").unwrap();
    fs::write(in_folder("hosts"), "127.0.0.1 shop.test\n").unwrap();

    let program = probeshim().get_program().to_owned();
    let script = r#"mount --bind nsswitch.conf /etc/nsswitch.conf && mount --bind hosts /etc/hosts &&
        LD_LIBRARY_PATH=$PWD exec "$@""#;
    let mut check = Command::new("unshare");
    check.current_dir(folder.path()).args(["--mount", "sh", "-c", script, "-"]).arg(&program);
    let ran =
        finish(check.args(["check", &format!("http://shop.test:{}/", app.address.port())]), b"");

    let is_dynamic = finish(Command::new("ldd").arg(program), b"").stdout.contains("libc.so");
    if is_dynamic {
        assert_eq!(ran.code, 99, "{ran:?}");
    } else {
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_has(&ran.stdout, "200");
    }
}
