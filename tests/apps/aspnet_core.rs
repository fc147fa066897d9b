//! The ASP.NET Core recipe, against an app that uses the framework's health checks.

use std::io::Read;

use crate::harness::{Server, Watcher, command, free_port, http, tool};
use crate::support::App;

#[test]
#[ignore = "needs aspnet-core"]
fn the_app_is_ready_unless_a_health_check_fails_or_hangs() {
    let (dependency, port) = (App::saying("Unhealthy"), free_port());
    let plain = Watcher::http("aspnet-core", port);
    let json = Watcher::with(&format!("recipe: aspnet-core, http: 'http://localhost:{port}/json'"));
    plain.expect_unready("refused");
    let app = Server::start(command(&format!(
        "{} {} --urls http://127.0.0.1:{port} --dependency {}",
        tool("aspnet-core/conda/lib/dotnet/dotnet"),
        tool("aspnet-core/app/app.dll"),
        dependency.url()
    )));

    for health in ["Healthy", "Degraded"] {
        dependency.say(500, "");
        plain.expect_unready("503");
        json.expect_unready("503");
        dependency.say(200, health);
        plain.expect_ready();
        json.expect_ready();
        assert_eq!(http(port, "GET", "/healthz", "", "").body, health);
    }

    dependency.behave(|_, stream| _ = stream.read(&mut [0]));
    plain.expect_unready("timed out, though the server is alive");
    dependency.say(200, "Healthy");
    plain.expect_ready();

    app.signal("TERM");
    plain.expect_unready("refused");
}
