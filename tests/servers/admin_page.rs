//! The admin page, as a browser builds it.

use crate::harness::{Folder, command, is_root};
use crate::support::{App, Shim, assert_has, assert_lacks, output_of, request};

const MARKUP: &str = "</code></title></svg><script>f()</script><img>\n\u{1b}[31m&lt;";
/// As the browser writes out a text node that holds [`MARKUP`] with its control codes escaped.
const MARKUP_AS_TEXT: &str = r"&lt;/code&gt;&lt;/title&gt;&lt;/svg&gt;&lt;script&gt;f()&lt;/script&gt;&lt;img&gt;\n\u{1b}[31m&amp;lt;";

fn rendered(shim: &Shim) -> String {
    let profile = Folder::new();
    let mut chromium = command(&format!(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync
         --disable-background-networking --disable-component-update --user-data-dir={profile}"
    ));
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    chromium.args(is_root().then_some("--no-sandbox"));
    output_of(chromium.arg("--dump-dom").arg(format!("http://{}/", shim.admin)), "")
}

#[test]
#[ignore = "needs chromium"]
fn shows_the_state_and_keeps_an_apps_markup_as_text() {
    let app = App::saying("UP");
    let shim = Shim::start(&format!(
        "drain: {{ delay: 9m, timeout: 10m }}\n\
         checks: {{ shop: {{ http: '{}', ready: [equals: UP], live: [] }} }}",
        app.url()
    ));
    let balancer_gets = || request(shim.probes, "GET", "/healthz", &[]).unwrap().status;
    assert_eq!(balancer_gets(), 200);
    app.say(200, MARKUP);
    assert_eq!(balancer_gets(), 503);
    request(shim.admin, "POST", "/drain", &["Probeshim-Admin: 1"]).unwrap();

    let page = rendered(&shim);
    for markup in ["<script", "<img", "\u{1b}"] {
        assert_lacks(&page, markup);
    }
    let holders = regex::Regex::new(r"<(code|title)>([^<]*)</").unwrap();
    let holders = holders.captures_iter(&page).filter(|found| found[2].contains(MARKUP_AS_TEXT));
    let holders: Vec<String> = holders.map(|found| found[1].to_owned()).collect();
    // The verdict's reason, the timeline's tooltip and the list of changes.
    for holder in ["code", "title"] {
        assert!(holders.contains(&holder.into()), "no <{holder}> holds the app's text:\n{page}");
    }

    let text = regex::Regex::new(r"(<[^>]*>|\s)+").unwrap().replace_all(&page, " ");
    for words in ["shop", "ready failing", "live passing", "draining (", "of at most 10m"] {
        assert_has(&text, words);
    }
    let balancers = text.split_once("Balancer").expect("a table of balancers").1;
    assert_has(balancers, " 127.0.0.1 ");
    assert_has(&page, "<progress");
    for plot in ["Verdicts over time", "Fetch latency"] {
        let drawing = page.split("<svg").find(|drawing| drawing.contains(plot)).expect(plot);
        assert_has(drawing.split_once("</svg>").unwrap().0, "<rect");
    }
}
