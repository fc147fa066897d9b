//! The `file` source.

use std::fs::File;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::kit::*;
use probeshim::api::config::{self, Env};
use probeshim::api::rules::{Observation, Probe};

#[test]
fn a_missing_file_is_seen_by_exists_and_unknown_to_other_rules() {
    let folder = Folder::new();
    let (present, missing) = (folder.write("present", "UP\n"), folder.path("missing"));
    for (rules, when_present, when_missing) in [
        ("[]", 0, 1),
        ("[{exists: true}]", 0, 1),
        ("[{exists: false}]", 1, 0),
        ("[{equals: UP}]", 0, 1),
        ("[{not: {contains: DOWN}}]", 0, 1),
        ("[{equals: DOWN, unknown: pass}]", 1, 0),
        ("[{newerThan: 1h}]", 0, 1),
    ] {
        let code = |path| check(&format!("file: {path}\nready: {rules}")).code;
        assert_eq!([code(&present), code(&missing)], [when_present, when_missing], "{rules}");
    }
}

#[test]
fn what_is_not_a_readable_file_fails_even_a_rule_that_wants_none() {
    let folder = Folder::new();
    make_pipe(folder.path("pipe"));
    File::create(folder.path("huge")).unwrap().set_len(1 << 30).unwrap();
    std::fs::create_dir(folder.path("inner")).unwrap();
    for (name, why) in [
        ("pipe", "it is a pipe"),
        ("inner", "it is a folder"),
        ("huge", "too large"),
        ("unmounted/stop", "folder does not exist"),
    ] {
        let keys = format!(
            "file: {}\nready: [{{not: {{contains: x}}, unknown: pass}}]",
            folder.path(name)
        );
        assert_fails(&check(&keys), why);
    }
}

#[test]
fn what_no_rule_reads_may_be_of_any_size_or_a_folder() {
    let folder = Folder::new();
    File::create(folder.path("log")).unwrap().set_len(1 << 30).unwrap();
    let with = |rule| check(&format!("file: {}\nready: [{rule}]", folder.path("log")));
    assert_passes(&with("{newerThan: 1h}"));
    assert_passes(&with("{exists: true}"));
    let itself = |keys| check(&format!("file: {{path: {}, {keys}}}", folder.path(""))).code;
    assert_eq!(["", "type: folder", "type: file"].map(itself), [0, 0, 1]);
    assert_fails(&with("{newerThan: 1h, contains: up}"), "too large");
}

#[test]
fn newer_than_reads_the_modification_time_unless_there_is_a_subject() {
    let (folder, now, hour) = (Folder::new(), SystemTime::now(), Duration::from_secs(3600));
    let seconds = now.duration_since(UNIX_EPOCH).unwrap().as_secs();
    let path = folder.write("beat", format!(r#"{{"at": {seconds}}}"#));
    for (modified, rule, wanted) in [
        (now - hour, "newerThan: 2h", Ok(())),
        (now - hour, "newerThan: 30m", Err("false")),
        (now + hour, "newerThan: 30m", Err("unknown")),
        (now - hour, "json: $.at, newerThan: 30m", Ok(())),
    ] {
        File::open(&path).unwrap().set_modified(modified).unwrap();
        assert_verdict(&check(&format!("file: {path}\nready: [{{{rule}}}]")), wanted);
    }
}

#[test]
fn a_modification_time_beyond_any_calendar_is_unknown() {
    // Most disks cannot store such a time, but a memory-backed volume can.
    let file = Observation {
        modified: Some(UNIX_EPOCH + Duration::from_secs(1 << 50)),
        ..Observation::of_body(Vec::new())
    };
    let text = one_check("file: /beat\nready: [{newerThan: 1m}]");
    let config = config::parse(&text, Env::LeaveUnresolved).unwrap();
    let verdicts = config.checks[0].rules.judge(Ok(&file), SystemTime::now());
    assert!(!verdicts.passes(Probe::Ready));
}
