//! The PHP-FPM recipe, against a real pool.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use crate::harness::{Folder, Server, Watcher, command, free_port, loopback, unprivileged};

/// One worker behind nginx, which sends it every path, as for an app with a front controller.
struct Site {
    port: u16,
    fpm: Server,
    _nginx: Server,
    folder: Folder,
}

impl Site {
    fn start(has_status_listener: bool, is_on_socket: bool) -> Self {
        let (folder, port) = (Folder::new(), free_port());
        // As FPM spells it, and as nginx does.
        let address = |name: &str| match is_on_socket {
            true => [format!("{folder}/{name}"), format!("unix:{folder}/{name}")],
            false => [free_port(); 2].map(|port| format!("127.0.0.1:{port}")),
        };
        let [listen, pool] = address("pool");
        let mut fpm = format!(
            "[global]\nerror_log = {folder}/fpm.log\n[www]\nlisten = {listen}\n\
             pm = static\npm.max_children = 1\npm.status_path = /fpm-status\n"
        );
        let mut status = pool.clone();
        if has_status_listener {
            let [listen, upstream] = address("status");
            fpm += &format!("pm.status_listen = {listen}\n");
            status = upstream;
        }
        let app = "<?php while (file_exists(__DIR__ . '/stuck')) usleep(20000);";
        let app = folder.write("index.php", app);
        let temporary = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]
            .map(|kind| format!("{kind}_temp_path {folder}/{kind};"))
            .concat();
        let nginx = format!(
            "daemon off; pid {folder}/nginx.pid; events {{}}
            http {{ access_log off; {temporary} server {{
                listen 127.0.0.1:{port};
                include /etc/nginx/fastcgi_params;
                fastcgi_param SCRIPT_FILENAME {app};
                location / {{ fastcgi_pass {pool}; }}
                location = /fpm-status {{ fastcgi_pass {status}; }}
            }} }}"
        );
        let start = |line: String| Server::start(unprivileged(command(&line), &folder));
        let fpm = start(format!("php-fpm8.2 -n -F -y {}", folder.write("fpm.conf", &fpm)));
        let nginx = start(format!("nginx -e stderr -c {}", folder.write("nginx.conf", &nginx)));
        Self { port, fpm, _nginx: nginx, folder }
    }

    /// Keeps the worker busy and 20 requests waiting, until `meanwhile` returns.
    fn overload(&self, meanwhile: impl FnOnce()) {
        let stuck = self.folder.write("stuck", "");
        let visit = |_| {
            let mut stream = TcpStream::connect(loopback(self.port)).unwrap();
            stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
            stream
        };
        let _visitors: Vec<_> = (0..=20).map(visit).collect();
        meanwhile();
        fs::remove_file(stuck).unwrap();
    }
}

#[test]
#[ignore = "needs php-fpm and nginx"]
fn a_long_queue_is_unready() {
    let site = Site::start(true, false);
    let watcher = Watcher::http("php-fpm", site.port);
    watcher.expect_ready();
    site.overload(|| watcher.expect_unready("listen queue"));
    watcher.expect_ready();
}

#[test]
#[ignore = "needs php-fpm and nginx"]
fn a_status_page_stuck_in_the_queue_is_no_restart() {
    let mut site = Site::start(false, false);
    let watcher = Watcher::http("php-fpm", site.port);
    watcher.expect_ready();
    site.overload(|| watcher.expect_unready("timed out"));
    watcher.expect_ready();

    site.fpm.stop();
    watcher.expect_unready("502");
    site.fpm.restart();
    watcher.expect_ready();
}

#[test]
#[ignore = "needs php-fpm and nginx"]
fn a_full_pool_on_a_unix_socket_is_unready() {
    let site = Site::start(true, true);
    let watcher = Watcher::http("php-fpm", site.port);
    watcher.expect_ready();
    site.overload(|| watcher.expect_unready("idle processes"));
    watcher.expect_ready();
}
