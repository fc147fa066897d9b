//! What a drain takes for traffic. A long `quiet` makes any traffic hold the drain for good.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::draining::{ask_from, begin_drain};
use crate::kit::*;
use crate::overload::turn_for_a_crowd;

/// An app on a port on which nothing lingers from an earlier test or run. The port is below those
/// that the kernel hands out, so no test beside it gets it either.
fn undisturbed_app() -> App {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
    let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let is_unused = |port: &u16| {
        !sockets.contains(&format!(":{port:04X} "))
            && TcpListener::bind(("127.0.0.1", *port)).is_ok()
    };
    let port = std::iter::repeat_with(|| NEXT_PORT.fetch_add(1, Ordering::Relaxed)).find(is_unused);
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
        Self::in_pod(json!({}), settings)
    }

    /// The same, for a sidecar that has been told these `facts` besides the app's port.
    fn in_pod(mut facts: Value, settings: &str) -> Self {
        let _turn = turn_for_a_crowd();
        let (app, folder) = (undisturbed_app(), Folder::new());
        let check = one_check(&format!("file: {}", folder.write("up", "")));
        let config = format!("{check}drain: {{timeout: 2h, {settings}}}");
        facts["appPorts"] = json!([app.address.port()]);
        Self {
            shim: Shim::start_with(&config, |command| {
                command.env("PROBESHIM_POD", facts.to_string()).env("PROBESHIM_LOG", "debug");
            }),
            app,
            _folder: folder,
            _turn,
        }
    }

    fn waiting_for(&self) -> Value {
        self.shim.status()["drain"]["waitingFor"].take()
    }

    /// Asserts that the drain's next reading after `action` shows no traffic. That proves nothing
    /// if a stall let a `quiet` of 1 s pass in between, so `action` is then done again.
    #[track_caller]
    fn assert_is_no_traffic(&self, what: &str, mut action: impl FnMut()) {
        eventually("a reading comes in time", || {
            let began = Instant::now();
            action();
            self.shim.expect_drain_to_outlast(Duration::ZERO);
            assert!(!self.sees_traffic(), "{what} counts as traffic");
            began.elapsed() < Duration::from_millis(900)
        });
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
    within(MAX_WAIT, || scene.shim.status()["drain"]["over"] == true);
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
fn a_pooled_connection_to_what_may_be_a_database_is_traffic_only_in_use_behind_a_balancer() {
    let scene = Scene::new("delay: 1h, quiet: 1s, refusals: 0");
    let connect = |_| TcpStream::connect(scene.app.address).unwrap();
    let mut pool: Vec<_> = (0..10).map(connect).collect();
    begin_drain(&scene.shim);
    // The connections themselves are traffic until they are older than `quiet`.
    scene.shim.expect_drain_to_outlast(Duration::from_millis(1100));
    let mut send_request = || pool[0].write_all(b"a request").unwrap();
    scene.assert_is_no_traffic("a request with no balancer", &mut send_request);
    (0..2).for_each(|_| _ = ask_from(&scene.shim, "127.0.0.2", "/healthz", "balancer"));
    eventually("requests count", || {
        send_request();
        scene.sees_traffic()
    });
    scene.shim.expect_drain_to_outlast(Duration::from_millis(1100));
    assert!(!scene.sees_traffic(), "an idle pool counts as traffic");
    scene.assert_is_no_traffic("closing a connection", || drop(pool.pop().unwrap()));
}

#[test]
fn a_checks_port_is_watched_but_the_sidecars_own_fetches_are_not_traffic() {
    let (_turn, app) = (turn_for_a_crowd(), undisturbed_app());
    let drain = "drain: {delay: 1h, quiet: 1h, timeout: 2h}";
    let shim = Shim::start_debugging(&(watching(&app, STATE_RULES) + drain));
    let sees_traffic = || shim.status()["drain"]["waitingFor"].to_string().contains("traffic to");
    assert_eq!(shim.probe("/livez"), 200);
    begin_drain(&shim);
    for _ in 0..5 {
        assert_eq!(shim.probe("/livez"), 200);
        shim.expect_drain_to_outlast(Duration::ZERO);
    }
    assert!(!sees_traffic());
    get(app.address, "/").unwrap();
    eventually("a client is seen", sees_traffic);
}

/// Connects from another address than the app's own, as a client outside the pod does.
fn connect_from(source: &str, to: SocketAddr) -> TcpStream {
    let (socket, _) = bound_socket(&format!("{source}:0"));
    socket.connect(&to.into()).unwrap();
    socket.into()
}

#[test]
fn a_proxys_pooled_requests_are_traffic_though_it_makes_no_health_check() {
    let _turn = turn_for_a_crowd();
    for (facts, source) in [("{}", "http: http://"), (r#"{"replacedLate":false}"#, "tcp: ")] {
        let app = undisturbed_app();
        let check = one_check(&format!("{source}{}", app.address));
        let config = check + "drain: {delay: 1h, quiet: 1s, timeout: 2h}";
        let shim = Shim::start_with(&config, |command| {
            command.env("PROBESHIM_POD", facts).env("PROBESHIM_LOG", "debug");
        });
        let mut pooled = connect_from("127.0.0.2", app.address);
        begin_drain(&shim);
        shim.expect_drain_to_outlast(Duration::from_millis(1100));
        eventually("requests count", || {
            pooled.write_all(b"a request").unwrap();
            shim.status()["drain"]["waitingFor"].to_string().contains("traffic to")
        });
    }
}

#[test]
fn a_wired_pods_own_calls_are_traffic_only_if_a_proxy_passes_them_on() {
    let proxy = App::saying("");
    let scene = Scene::in_pod(json!({"ownNetwork": true}), "delay: 1h, quiet: 1s");
    let call_the_app = || _ = get(scene.app.address, "/").unwrap();
    begin_drain(&scene.shim);
    scene.shim.expect_drain_to_outlast(Duration::ZERO);
    // Tests beside this one share its network, and their clients would look like a proxy's.
    eventually("an exec probe is no traffic", || {
        call_the_app();
        scene.shim.expect_drain_to_outlast(Duration::ZERO);
        !scene.sees_traffic()
    });
    eventually("a call that is passed on is traffic", || {
        drop(connect_from("127.0.0.2", proxy.address));
        call_the_app();
        scene.sees_traffic()
    });
    eventually("it is quiet", || !scene.sees_traffic());
    eventually("a call from Istio's address is traffic", || {
        drop(connect_from("127.0.0.6", scene.app.address));
        scene.sees_traffic()
    });
}
