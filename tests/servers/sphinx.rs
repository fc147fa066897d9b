//! The `mysql` source, against Sphinx, which has no read-only sessions.

use crate::harness::{Folder, Server, Watcher, command, free_port, unprivileged};
use crate::support::output_of;

#[test]
#[ignore = "needs sphinxsearch and mariadb-client"]
fn sphinx_answers_one_select_or_show_and_gets_no_other_query() {
    let (folder, port) = (Folder::new(), free_port());
    let config = format!(
        "index notes {{\ntype = rt\npath = {folder}/notes\nrt_field = text\nrt_attr_uint = n\n}}\n\
         searchd {{\nlisten = 127.0.0.1:{port}:mysql41\npid_file = {folder}/pid\n\
         log = {folder}/log\nbinlog_path =\n}}\n"
    );
    let config = folder.write("sphinx.conf", config);
    let searchd = command(&format!("searchd --nodetach --config {config}"));
    let _server = Server::start(unprivileged(searchd, &folder));

    let ask =
        |query, column, value| Watcher::query("mysql", port, "user: any", query, column, value);
    ask("show tables", "Index", "notes").expect_ready();
    ask("insert into notes (id, text) values (1, 'a')", "n", "0")
        .expect_unready("read-only session");
    let mut client = command(&format!("mariadb --no-defaults -h 127.0.0.1 -P {port}"));
    output_of(&mut client, "insert into notes (id, text, n) values (2, 'b', 7)");
    ask("select id, n from notes order by id asc", "n", "7").expect_ready();
}
