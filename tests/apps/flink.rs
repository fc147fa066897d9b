//! The Flink recipe, against a real JobManager that has no TaskManager.

use std::fs;

use crate::harness::{Folder, Server, Watcher, command, free_port, http, tool, wait_until};
use crate::support::assert_has;

fn job_manager(folder: &Folder, port: u16) -> Server {
    let settings = format!(
        "{{rest.address: localhost, rest.port: {port}, jobmanager.rpc.address: localhost,
          jobmanager.rpc.port: {}, io.tmp.dirs: {folder}, web.tmpdir: {folder},
          web.upload.dir: {folder}, slot.request.timeout: 20s}}",
        free_port()
    );
    folder.write("config.yaml", settings);
    Server::start(command(&format!(
        "java -Xmx512m --add-opens=java.base/java.util=ALL-UNNAMED -cp {}
         org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint
         --configDir {folder}",
        tool("flink/pyflink/lib/*")
    )))
}

fn submit_job(folder: &Folder, port: u16) {
    fs::copy(tool("flink/job.jar"), folder.path("flink-web-upload/job.jar")).unwrap();
    assert_has(&http(port, "POST", "/jars/job.jar/run", "", "").body, "jobid");
}

#[test]
#[ignore = "needs flink"]
fn only_a_job_that_has_long_had_no_slot_is_unready() {
    let (folder, port) = (Folder::new(), free_port());
    let watcher = Watcher::http("flink", port);
    let address = format!("localhost:{port}");
    let changes = [("localhost:8081", &*address), ("newerThan: 15m", "newerThan: 3s")];
    let impatient = Watcher::example("recipes/flink", &changes);
    let jobs = || http(port, "GET", "/jobs/overview", "", "").body;
    let manager = job_manager(&folder, port);
    watcher.expect_unready("refused");
    watcher.expect_ready();
    impatient.expect_ready();
    assert_eq!(http(port, "GET", "/config", "", "").status, 200);

    submit_job(&folder, port);
    impatient.expect_unready("last-modification");
    watcher.expect_ready();
    assert_has(&jobs(), r#""state":"RUNNING""#);

    wait_until("the job gives up", || jobs().contains(r#""state":"FAILED""#));
    impatient.expect_ready();

    manager.signal("TERM");
    watcher.expect_unready("refused");
}
