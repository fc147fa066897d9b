//! The RabbitMQ recipes, against a real broker.

use crate::harness::{Folder, Server, Watcher, command, free_port, wait_for_port};
use crate::support::output_of;

#[test]
#[ignore = "needs rabbitmq-server"]
fn a_memory_alarm_leaves_the_node_to_consumers_and_maintenance_is_unready() {
    let (folder, port, mapper_port) = (Folder::new(), free_port(), free_port());
    let amqp_port = free_port();
    let config = format!(
        "listeners.tcp.1 = 127.0.0.1:{amqp_port}\n\
         management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {port}\n\
         distribution.listener.interface = 127.0.0.1\n"
    );
    let environment = [
        ("HOME", folder.to_string()),
        ("ERL_EPMD_ADDRESS", "127.0.0.1".into()),
        ("ERL_EPMD_PORT", mapper_port.to_string()),
        ("RABBITMQ_CONFIG_FILE", folder.write("rabbitmq.conf", &config)),
        ("RABBITMQ_CTL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1}".into()),
        ("RABBITMQ_DIST_PORT", free_port().to_string()),
        ("RABBITMQ_ENABLED_PLUGINS_FILE", folder.write("plugins", "[rabbitmq_management].")),
        ("RABBITMQ_LOG_BASE", format!("{folder}/log")),
        ("RABBITMQ_MNESIA_BASE", format!("{folder}/data")),
        ("RABBITMQ_NODENAME", "rabbit@localhost".into()),
        // The syslog client opens a socket during start-up, even though it is unused.
        (
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
            "-syslog protocol {rfc3164,udp,[{ip,{127,0,0,1}}]}".into(),
        ),
    ];
    let erlang = |line: &str| {
        let mut command = command(line);
        command.envs(environment.clone());
        command
    };
    // Erlang would otherwise start a port mapper that outlives the test.
    let _mapper = Server::start(erlang("epmd"));
    wait_for_port(mapper_port);
    let _broker = Server::start(erlang("rabbitmq-server"));
    Watcher::http("rabbitmq", port).expect_unready("401");

    let auth =
        format!("{{ username: guest, passwordFile: {} }}", folder.write("password", "guest"));
    let source = format!("http: {{ url: 'http://localhost:{port}', auth: {auth} }}");
    let [current, legacy] = ["rabbitmq", "rabbitmq-legacy"]
        .map(|recipe| Watcher::with(&format!("recipe: {recipe}, {source}")));
    current.expect_ready();
    legacy.expect_ready();

    let amqp = Watcher::tcp("amqp", amqp_port);
    amqp.expect_ready();

    let allow_memory = |share: &str| {
        output_of(&mut erlang(&format!("rabbitmqctl set_vm_memory_high_watermark {share}")), "")
    };
    allow_memory("0");
    legacy.expect_unready("503");
    Watcher::with(&format!("recipe: rabbitmq, {source}, ready: []")).expect_unready("memory");
    current.expect_ready();
    amqp.expect_ready();
    allow_memory("0.9");
    current.expect_ready();
    legacy.expect_ready();

    output_of(&mut erlang("rabbitmq-upgrade drain"), "");
    current.expect_unready("connection refused");
    legacy.expect_unready("connection refused");
    amqp.expect_unready("connection refused");
    output_of(&mut erlang("rabbitmq-upgrade revive"), "");
    current.expect_ready();
    legacy.expect_ready();
}
