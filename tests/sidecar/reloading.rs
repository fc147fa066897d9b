//! Taking a new config, and refusing one that would do harm.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use crate::draining::begin_drain;
use crate::kit::*;

fn reloads(shim: &Shim) -> [f64; 2] {
    ["applied", "rejected"]
        .map(|result| shim.metric(&format!(r#"probeshim_reloads_total{{result="{result}"}}"#)))
}

/// Returns whether the sidecar took it.
fn offer(shim: &Shim, config: &str) -> bool {
    let before = reloads(shim);
    let draft = shim.config_path().with_extension("new");
    fs::write(&draft, config).unwrap();
    fs::rename(draft, shim.config_path()).unwrap();
    shim.signal("HUP");
    eventually("the edit is judged", || reloads(shim) != before);
    reloads(shim)[0] > before[0]
}

#[test]
fn an_edit_in_place_is_noticed_without_a_signal() {
    let app = App::saying("AAA");
    let shim = Shim::start(&watching(&app, "ready: [{equals: AAA}]"));
    assert_eq!(shim.probe("/healthz"), 200);
    fs::write(shim.config_path(), watching(&app, "ready: [{equals: BBB}]")).unwrap();
    shim.expect_eventually("/healthz", 503);
}

#[test]
fn each_swap_of_a_config_map_volume_is_noticed() {
    let (app, volume) = (App::saying("AAA"), Folder::new());
    let publish = |version: &str, word: &str| {
        fs::create_dir(volume.path(version)).unwrap();
        let config = watching(&app, &format!("ready: [{{equals: {word}}}]"));
        volume.write(&format!("{version}/config.yaml"), config);
        symlink(version, volume.path("..data_tmp")).unwrap();
        fs::rename(volume.path("..data_tmp"), volume.path("..data")).unwrap();
    };
    publish("..1", "AAA");
    symlink("..data/config.yaml", volume.path("config.yaml")).unwrap();
    let shim = Shim::spawn(serve_command(volume.path("config.yaml")), tempfile::tempdir().unwrap());
    for (old, new, word, status) in [("..1", "..2", "BBB", 503), ("..2", "..3", "AAA", 200)] {
        publish(new, word);
        fs::remove_dir_all(volume.path(old)).unwrap();
        shim.expect_eventually("/healthz", status);
    }
}

#[test]
fn a_change_anywhere_on_the_way_to_the_file_is_noticed() {
    let (app, root) = (App::saying(""), Folder::new());
    let version = std::cell::Cell::new(0);
    let write = |name: &str| {
        fs::create_dir_all(root.path(name).rsplit_once('/').unwrap().0).unwrap();
        version.set(version.get() + 1);
        root.write(name, watching(&app, &format!("ready: [{{equals: V{}}}]", version.get())));
    };
    let rename = |from: &str, to: &str| fs::rename(root.path(from), root.path(to)).unwrap();
    write("one/deep/config.yaml");
    symlink("one", root.path("current")).unwrap();
    let path = root.path("current/deep/config.yaml");
    let shim = Shim::spawn(serve_command(&path), tempfile::tempdir().unwrap());
    let expect_reload =
        |what| eventually(what, || reloads(&shim)[0] == f64::from(version.get() - 1));

    let _held_open = fs::File::open(&path).unwrap();
    write("draft");
    rename("draft", "one/deep/config.yaml");
    expect_reload("an open file is replaced");
    rename("one/deep/config.yaml", "backup");
    shim.expect_log("cannot read");
    write("one/deep/config.yaml");
    expect_reload("a missing file comes back");
    write("one/next/config.yaml");
    rename("one/deep", "one/old");
    rename("one/next", "one/deep");
    expect_reload("a folder is swapped");
    write("two/deep/config.yaml");
    symlink(root.path("two"), root.path("link")).unwrap();
    rename("link", "current");
    expect_reload("a link is swapped, and its old target stays");
    write("two/deep/config.yaml");
    expect_reload("the new target is edited");
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_sidecar_never_wakes_whatever_happens_beside_its_file() {
    let (app, folder) = (App::saying("RUNNING"), tempfile::tempdir_in("/dev/shm").unwrap());
    let (path, other) = (folder.path().join("probeshim.yaml"), folder.path().join("other"));
    fs::write(&path, watching(&app, STATE_RULES)).unwrap();
    let shim = Shim::spawn(serve_command(path), folder);
    assert_eq!(probes(&shim), [200; 3]);
    let sleeps = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", shim.pid())).unwrap();
        let status = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("status"));
        let text: String = threads.flatten().flat_map(status).collect();
        text.lines().filter(|line| line.starts_with("voluntary_")).map(String::from).collect()
    };
    eventually("it sleeps for 2 s on end", || {
        let before = sleeps();
        fs::write(&other, "").and_then(|()| fs::remove_file(&other)).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(2));
        !before.is_empty() && sleeps() == before
    });
}

#[test]
fn a_harmful_edit_leaves_the_old_config_serving() {
    let app = App::saying("RUNNING");
    let paths = "paths: {/alive: live}";
    let with = |keys: &str| watching(&app, keys) + paths;
    let shim = Shim::start(&with(STATE_RULES));
    let all_pass = || ["/readyz", "/livez/app", "/alive"].map(|path| shim.probe(path)) == [200; 3];
    assert!(all_pass());
    for (config, why) in [
        (with("ready: [{equal: A}]"), "ready[0].equal"),
        (String::new(), "empty"),
        (with("live: []\ntests: [{given: {}, expect: {live: false}}]"), "tests fail"),
        (with("live: [{equals: TYPO}]"), "equals: TYPO"),
        (with("live: [{equals: SLIP}]\nfailAfter: 1h"), "equals: SLIP"),
        (with("ready: []"), "/livez/app is in use"),
        (watching(&app, STATE_RULES), "/alive is in use"),
    ] {
        assert!(!offer(&shim, &config), "took {config}");
        shim.expect_log(why);
        assert!(all_pass());
        assert_eq!(shim.metric("probeshim_config_rejected"), 1.0);
    }
    assert!(offer(&shim, &with("live: []\nready: [{equals: OTHER}]")));
    assert_eq!(probes(&shim), [503, 200, 200]);
    assert_eq!(shim.metric("probeshim_config_rejected"), 0.0);
}

#[test]
fn a_failing_live_rule_is_taken_if_it_turns_no_path_in_use() {
    let app = App::saying("RUNNING");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    assert!(offer(&shim, &watching(&app, "live: [{equals: AAA}]")), "no one asks for liveness");
    assert_eq!(shim.probe("/livez"), 503);
    assert!(offer(&shim, &watching(&app, "live: [{equals: BBB}]")), "it fails already");
}

#[test]
fn a_check_that_liveness_names_along_with_others_is_protected_too() {
    let app = App::saying("RUNNING");
    let other = |keys: &str| entry("other", &format!("http: {}\n{keys}", app.url()));
    let with = |keys: &str| watching(&app, STATE_RULES) + &other(keys);
    let shim = Shim::start(&with(STATE_RULES));
    assert_eq!(shim.probe("/livez/app,other,app"), 200);
    assert!(!offer(&shim, &with("live: [{equals: TYPO}]")));
    assert!(!offer(&shim, &watching(&app, STATE_RULES)));
}

#[test]
fn a_deleted_file_changes_nothing() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, ""));
    assert_eq!(shim.probe("/readyz"), 200);
    fs::remove_file(shim.config_path()).unwrap();
    shim.signal("HUP");
    shim.expect_log("cannot read");
    assert_eq!(shim.probe("/readyz"), 200);
}

#[test]
fn a_config_that_was_briefly_a_pipe_is_reloaded_afterwards() {
    let app = App::saying("");
    let shim = Shim::start(&watching(&app, ""));
    fs::remove_file(shim.config_path()).unwrap();
    make_pipe(shim.config_path());
    shim.signal("HUP");
    shim.expect_log("not a regular file");
    fs::remove_file(shim.config_path()).unwrap();
    assert!(offer(&shim, &watching(&app, "ready: [{equals: UP}]")));
}

#[test]
fn a_file_that_goes_missing_during_start_up_is_still_watched() {
    let (app, folder) = (App::saying(""), Folder::new());
    // Start-up stalls until this pipe, into which it copies the program, is opened.
    let pipe = folder.path("copy.partial");
    make_pipe(&pipe);
    let shim = Shim::start_with(&watching(&app, ""), |serve| {
        serve.args(["--copy-to", &folder.path("copy")]);
    });
    fs::remove_file(shim.config_path()).unwrap();
    drop(fs::File::open(pipe).unwrap());
    shim.signal("HUP");
    shim.expect_log("cannot read");
    assert!(offer(&shim, &watching(&app, "ready: [{equals: UP}]")));
}

#[test]
fn a_drain_and_unchanged_checks_survive() {
    let (app, other) = (App::saying("RUNNING"), App::saying(""));
    let costly = watching(&app, &format!("{STATE_RULES}\ninterval: 1h"));
    let shim = Shim::start(&costly);
    assert_eq!(shim.probe("/readyz"), 200);
    begin_drain(&shim);
    let added = entry("other", &format!("http: {}", other.url()));
    assert!(offer(&shim, &format!("# every line moves down\n{costly}{added}")));
    assert_eq!(shim.body("/readyz"), "draining");
    assert_passes(&shim.verb(&["resume"]));
    assert_eq!(shim.body("/readyz?verbose"), "ok\napp: passing\nother: passing\n");
    assert_eq!(app.hits(), 1);
}

#[test]
fn removing_a_semaphore_ends_its_drain() {
    let app = App::saying("STOPPING");
    let shim = Shim::start(&watching(&app, "ready: []\ndrainWhen: [{equals: STOPPING}]"));
    assert_eq!(shim.body("/readyz"), "draining");
    assert!(offer(&shim, &watching(&app, "ready: []")));
    assert_eq!(shim.body("/readyz"), "ok");
}

#[test]
fn a_drain_goes_on_when_its_semaphore_moves_to_another_check() {
    let app = App::saying("STOPPING");
    let config = |names: &[&str], semaphore: &str| {
        let check = |name: &&str| {
            let rule = if *name == semaphore { "drainWhen: [{equals: STOPPING}]" } else { "" };
            entry(name, &format!("http: {}\nready: []\n{rule}", app.url()))
        };
        let checks: String = names.iter().map(check).collect();
        format!("drain: {{delay: 1h, timeout: 2h}}\nchecks:\n{checks}")
    };
    let shim = Shim::start_debugging(&config(&["a", "b"], "a"));
    assert_eq!(shim.body("/readyz"), "draining");
    let hook = Asked::send(shim.probes, "/drained");
    for edit in [config(&["a", "b"], "b"), config(&["renamed"], "renamed")] {
        assert!(offer(&shim, &edit));
        hook.assert_held_by_the_drain(&shim);
    }
    assert_lacks(&shim.log(), "no longer draining");
}

#[test]
fn a_probe_that_spans_a_reload_is_answered() {
    let (old, new) = (App::saying(""), App::saying(""));
    let gate = Gate::before(&old, "");
    let shim = Shim::start(&watching(&old, ""));
    let asked = Asked::send(shim.probes, "/readyz");
    eventually("the fetch begins", || old.hits() == 1);
    assert!(offer(&shim, &watching(&new, "")));
    drop(gate);
    assert_eq!(asked.status(), 200);
}

#[test]
fn ports_need_a_restart() {
    let (app, folder) = (App::saying(""), tempfile::tempdir().unwrap());
    let config = |listen: &str| format!("listen: {listen}\nadmin: 0\n{}", watching(&app, ""));
    let path = folder.path().join("probeshim.yaml");
    fs::write(&path, config("127.0.0.1:0")).unwrap();
    let mut command = probeshim();
    command.args(["serve", "-c"]).arg(path);
    let shim = Shim::spawn(command, folder);
    assert!(offer(&shim, &config("127.0.0.2:0")));
    shim.expect_log("restarts");
    assert_eq!(shim.probe("/readyz"), 200);
}

#[test]
fn a_live_rule_is_not_taken_untried_while_only_alive_path_answers() {
    let app = App::saying("");
    app.behave(|request, stream| match request.starts_with("GET /alive ") {
        true => _ = stream.write_all(&response(200, &[], "")),
        false => wait_for_hangup(stream),
    });
    let source = format!("http: {{url: '{}', alivePath: /alive}}\ntimeout: 200ms", app.url());
    // `failAfter` holds the old config's pass, however late a busy machine makes the next fetch.
    let with = |rules| one_check(&format!("{source}\nfailAfter: 1h\nlive: {rules}"));
    let shim = Shim::start(&with("[]"));
    shim.expect_eventually("/livez", 200);
    assert!(!offer(&shim, &with("[{equals: TYPO}]")));
}

#[test]
fn an_edit_may_not_remove_every_check() {
    let app = App::saying("AAA");
    let shim = Shim::start("events: false");
    assert!(offer(&shim, "drain: {delay: 1s}"));
    assert!(offer(&shim, &watching(&app, "ready: [{equals: BBB}]")));
    assert!(!offer(&shim, "drain: {delay: 1s}"));
    shim.expect_log("it removes every check");
    assert_eq!(shim.probe("/readyz"), 503);
}
