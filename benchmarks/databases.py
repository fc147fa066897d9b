#!/usr/bin/env python3
"""What a probe of a database costs the sidecar, beside the client that an exec probe would start.

Needs root, wrk, mongod, and Debian 12's postgresql-15, mariadb-server, redis-server and dnsmasq-base.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import harness
from harness import Bench, micros

POSTGRES = "/usr/lib/postgresql/15/bin"
PASSWORD = "sesame"
ROUNDS, SECONDS, CLIENT_RUNS = 5, 1, 40
GOAL = 15
# PostgreSQL and MariaDB refuse to run as root.
AS_NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
CLIENT_PASSWORDS = {"PGPASSWORD": PASSWORD, "MYSQL_PWD": PASSWORD, "REDISCLI_AUTH": PASSWORD}


@dataclass
class Case:
    name: str
    check: Mapping[str, object]
    client_name: str
    client: str


@dataclass
class Answer:
    """A source that can be asked for an answer of `items` items, or of ten times as many."""

    name: str
    items: int
    check: Callable[[int], Mapping[str, object]]


def counting(path: str, items: int) -> object:
    return [{"json": path, "min": 0, "count": items}]


def run(line: str) -> None:
    env = {**os.environ, **CLIENT_PASSWORDS}
    subprocess.run(line.split(), check=True, capture_output=True, env=env, cwd="/")


def serve(bench: Bench, line: str, port: int, client: str) -> None:
    """Starts a server off the sidecar's core, and waits until `client` succeeds."""
    server = bench.start(line.split(), port, cores=harness.OTHER_CORES)
    bench.stack.callback(server.process.wait)
    bench.stack.callback(server.process.terminate)
    for _ in range(100):
        try:
            return run(client)
        except subprocess.CalledProcessError:
            time.sleep(0.2)
    raise SystemExit(f"{client} never succeeded")


def postgres(bench: Bench) -> list[Case | Answer]:
    port, data = harness.free_port(), bench.folder / "postgres"
    password_file = bench.write("password", PASSWORD)
    options = f"--no-sync -U postgres -A scram-sha-256 --pwfile {password_file}"
    run(f"{AS_NOBODY} {POSTGRES}/initdb {options} {data}")
    target = f"-h 127.0.0.1 -p {port} -U postgres"
    is_ready = f"{POSTGRES}/pg_isready {target}"
    line = f"{AS_NOBODY} {POSTGRES}/postgres -D {data} -h 127.0.0.1 -p {port} -k {data}"
    serve(bench, line, port, is_ready)
    source = {"address": f"127.0.0.1:{port}"}
    login = {**source, "password": PASSWORD, "query": "select(1)"}
    psql = f"{POSTGRES}/psql -X {target} -c select(1)"

    def rows(items: int) -> Mapping[str, object]:
        query = f"select n, md5(n::text) from generate_series(1, {items}) n"
        return {"postgres": {**login, "query": query}, "ready": counting("$.rows[*].n", items)}

    return [
        Answer("PostgreSQL, rows", 1000, rows),
        Case("PostgreSQL, no login", {"postgres": source}, "pg_isready", is_ready),
        Case("PostgreSQL, SCRAM login and a query", {"postgres": login}, "psql", psql),
    ]


def mariadb(bench: Bench) -> list[Case | Answer]:
    port, data = harness.free_port(), bench.folder / "mariadb"
    files = f"--no-defaults --datadir={data}"
    run(f"{AS_NOBODY} mariadb-install-db {files} --skip-test-db")
    users = bench.write("users.sql", f"GRANT SELECT ON *.* TO probe IDENTIFIED BY '{PASSWORD}';\n")
    options = f"--bind-address=127.0.0.1 --port={port} --socket={data}/socket --init-file={users}"
    ping = f"mariadb-admin --no-defaults -h 127.0.0.1 -P {port} -u probe ping"
    serve(bench, f"{AS_NOBODY} /usr/sbin/mariadbd {files} {options} --log-error=log", port, ping)
    source = {"address": f"127.0.0.1:{port}", "user": "probe", "password": PASSWORD}

    def rows(items: int) -> Mapping[str, object]:
        query = f"select seq, md5(seq) from mysql.seq_1_to_{items}"
        return {"mysql": {**source, "query": query}, "ready": counting("$.rows[*].seq", items)}

    return [
        Answer("MariaDB, rows", 1000, rows),
        Case("MariaDB, login and ping", {"mysql": source}, "mariadb-admin ping", ping),
    ]


def redis(bench: Bench) -> list[Case | Answer]:
    port = harness.free_port()
    ping = f"redis-cli -e -h 127.0.0.1 -p {port} ping"
    options = f"--bind 127.0.0.1 --port {port} --dir {bench.folder} --requirepass {PASSWORD}"
    serve(bench, f"redis-server {options}", port, ping)
    source = {"address": f"127.0.0.1:{port}", "password": PASSWORD}
    run(ping.replace("ping", "rpush jobs " + " ".join(map(str, range(10_000)))))

    def jobs(items: int) -> Mapping[str, object]:
        command = f"LRANGE jobs 0 {items - 1}"
        return {"redis": {**source, "command": command}, "ready": counting("$[*]", items)}

    return [
        Answer("Redis, items of a list", 1000, jobs),
        Case("Redis, login and ping", {"redis": source}, "redis-cli ping", ping),
    ]


def dnsmasq(bench: Bench) -> list[Case | Answer]:
    port = harness.free_port()
    line = f"dnsmasq -k -C /dev/null -R -h -z -a 127.0.0.1 -p {port} --pid-file"
    records = [f"--host-record=a{n}.test,192.0.2.{host}" for n in [20, 200] for host in range(n)]
    bench.start([*line.split(), *records], port, cores=harness.OTHER_CORES)

    def addresses(items: int) -> Mapping[str, object]:
        source = {"address": f"127.0.0.1:{port}", "name": f"a{items}.test"}
        return {"dns": source, "ready": [{"json": "$.answers[*]", "count": items}]}

    return [Answer("DNS, addresses", 20, addresses)]


def mongodb(bench: Bench) -> Mapping[str, object]:
    port, data = harness.free_port(), bench.folder / "mongodb"
    data.mkdir()
    line = f"mongod --dbpath {data} --bind_ip 127.0.0.1 --port {port} --nounixsocket --quiet"
    check = {"mongodb": f"127.0.0.1:{port}"}
    config = bench.write("mongodb.yaml", json.dumps({"checks": {"database": check}}))
    serve(bench, line, port, f"{bench.binary} check -c {config}")
    return check


def probe_time(bench: Bench, check: Mapping[str, object]) -> str:
    sidecar = bench.probeshim({"checks": {"database": check}})
    return micros(bench.load(sidecar, "/readyz", SECONDS, bad_every=0).cpu_microseconds)


def answer_table(bench: Bench, answers: list[Answer]) -> str:
    rows = [["Source", "Items in the answer", "CPU", "CPU with ten times as many"]]
    for answer in answers:
        times = [probe_time(bench, answer.check(answer.items * scale)) for scale in [1, 10]]
        rows.append([answer.name, f"{answer.items:,}", *times])
    return harness.table([*rows, ["MongoDB, `hello`", "–", probe_time(bench, mongodb(bench)), "–"]])


def client_microseconds(line: str) -> float:
    before = harness.children_cpu_seconds()
    for _ in range(CLIENT_RUNS):
        run(line)
    return (harness.children_cpu_seconds() - before) / CLIENT_RUNS * 1e6


def measure(bench: Bench, case: Case) -> list[str]:
    sidecar = bench.probeshim({"checks": {"database": case.check}})
    before = sidecar.cpu_seconds()
    harness.fetch(sidecar.port, "/readyz")
    first = (sidecar.cpu_seconds() - before) * 1e6
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(bench.load(sidecar, "/readyz", SECONDS, bad_every=0).cpu_microseconds)
        theirs.append(client_microseconds(case.client))
    probe, client = statistics.median(ours), statistics.median(theirs)
    times = f"{client / probe:.0f}, {'met' if client / probe >= GOAL else '**missed**'}"
    return [case.name, micros(first), micros(probe), f"`{case.client_name}`", micros(client), times]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--isolated", action="store_true", help="stay in this network namespace")
    args = parser.parse_args()
    binary = harness.release_binary(args.binary)
    if not args.isolated:
        # The servers get a network that has only loopback.
        again = [sys.executable, *sys.argv, "--isolated", "--binary", str(binary)]
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        os.execvp("unshare", ["unshare", "--net", *shell, *again])
    with harness.bench(binary, {}) as bench:
        bench.folder.chmod(0o777)
        cases = [*postgres(bench), *mariadb(bench), *redis(bench), *dnsmasq(bench)]
        rows = [measure(bench, case) for case in cases if isinstance(case, Case)]
        answers = answer_table(bench, [case for case in cases if isinstance(case, Answer)])
    ratio = f"Client ÷ later probe (goal: {GOAL} or more)"
    heading = ["Check", "First probe", "Each later probe", "Client", "The client's CPU", ratio]
    text = f"{harness.table([heading, *rows])}\n\n{answers}\n\nMeasured on {harness.machine()}."
    harness.publish("databases", text, args.write)


if __name__ == "__main__":
    main()
