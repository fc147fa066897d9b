//! What a drain takes for traffic. A long `quiet` makes any traffic hold the drain for good.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::draining::{ask_from, begin_drain};
use crate::kit::*;
use crate::overload::turn_for_a_crowd;

/// An app on a port below those that the kernel hands out, so that no other test has used it.
fn undisturbed_app() -> App {
    let port = std::iter::repeat_with(|| fastrand::u16(20_000..30_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    App::saying_on(&format!("127.0.0.1:{}", port.unwrap()), "RUNNING")
}

/// A drain that only `settings` can prolong.
struct Scene {
    app: App,
    shim: Shim,
    _folder: Folder,
    /// A flood from another test would look like a rush of traffic.
    _turn: MutexGuard<'static, ()>,
}

impl Scene {
    fn new(settings: &str) -> Self {
        let _turn = turn_for_a_crowd();
        let (app, folder) = (undisturbed_app(), Folder::new());
        let check = one_check(&format!("file: {}", folder.write("up", "")));
        let config = format!("{check}drain: {{timeout: 2h, {settings}}}");
        let ports = format!("--app-ports={}", app.address.port());
        Self {
            shim: Shim::start_with(&config, |command| _ = command.arg(ports)),
            app,
            _folder: folder,
            _turn,
        }
    }

    fn waiting_for(&self) -> Value {
        self.shim.status()["drain"]["waitingFor"].take()
    }

    fn sees_traffic(&self) -> bool {
        self.waiting_for()[1] == format!("traffic to port {} to stop", self.app.address.port())
    }
}

/// A reset leaves nothing behind in the kernel's tables.
fn connect_and_reset(app: &App) {
    let stream = TcpStream::connect(app.address).unwrap();
    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
}

#[test]
fn a_connection_that_lasts_an_instant_holds_the_drain_for_quiet() {
    let scene = Scene::new("delay: 1h, quiet: 1s");
    begin_drain(&scene.shim);
    let mut last = Instant::now();
    eventually("the traffic is seen", || {
        last = Instant::now();
        connect_and_reset(&scene.app);
        scene.sees_traffic()
    });
    connect_and_reset(&scene.app);
    eventually("it is quiet", || !scene.sees_traffic());
    assert!(last.elapsed() >= Duration::from_millis(900));
}

#[test]
fn traffic_just_before_a_drain_counts_and_none_at_all_costs_nothing() {
    let scene = Scene::new("delay: 0s, quiet: 1h");
    begin_drain(&scene.shim);
    within(PATIENCE, || scene.shim.status()["drain"]["over"] == true);
    assert_eq!(scene.waiting_for(), json!([]));
    assert_passes(&scene.shim.verb(&["resume"]));
    // Both ends close first, as a silent connection that has only just opened is not judged yet.
    let mut client = TcpStream::connect(scene.app.address).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    begin_drain(&scene.shim);
    let wanted = json!([format!("traffic to port {} to stop", scene.app.address.port())]);
    eventually("the traffic is seen", || scene.waiting_for() == wanted);
}

#[test]
fn a_pooled_connection_is_traffic_only_while_it_is_used_and_behind_a_balancer() {
    let scene = Scene::new("delay: 1h, quiet: 1s, refusals: 0");
    let mut pooled = TcpStream::connect(scene.app.address).unwrap();
    begin_drain(&scene.shim);
    let mut sees_a_request = || {
        pooled.write_all(b"a request").unwrap();
        scene.sees_traffic()
    };
    eventually("requests with no balancer do not count", || {
        !sees_a_request() && !within(A_WHILE * 3, &mut sees_a_request)
    });
    (0..2).for_each(|_| _ = ask_from(&scene.shim, "127.0.0.2", "/healthz", "balancer"));
    eventually("requests count", sees_a_request);
    eventually("the idle pool does not", || !scene.sees_traffic());
    drop(pooled);
    assert!(!within(A_WHILE, || scene.sees_traffic()), "nor does closing it");
}

#[test]
fn a_checks_port_is_watched_but_the_sidecars_own_fetches_are_not_traffic() {
    let (_turn, app) = (turn_for_a_crowd(), undisturbed_app());
    let drain = "drain: {delay: 1h, quiet: 1h, timeout: 2h}";
    let shim = Shim::start(&(watching(&app, STATE_RULES) + drain));
    let sees_traffic = || shim.status()["drain"]["waitingFor"].to_string().contains("traffic to");
    assert_eq!(shim.probe("/livez"), 200);
    begin_drain(&shim);
    assert!(!within(A_WHILE * 2, || shim.probe("/livez") != 200 || sees_traffic()));
    get(app.address, "/").unwrap();
    eventually("a client is seen", sees_traffic);
}
