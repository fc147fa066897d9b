//! Runs the real sidecar beside a small app that always answers 200, and shows what each says.
//!
//!     cargo run --example demo

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

static STATE: Mutex<&str> = Mutex::new("STARTING");

const STORY: [(&str, &str); 4] = [
    ("STARTING", "gets no traffic yet"),
    ("RUNNING", "gets traffic"),
    ("MAINTENANCE", "gets no traffic, and is left alone"),
    ("DEADLOCKED", "is restarted"),
];

const CONFIG: &str = "\
checks:
  app:
    http: http://APP/status
    ready:
      - { json: $.state, equals: RUNNING }
    live:
      - status: any
      - { not: { json: $.state, equals: DEADLOCKED }, unknown: pass }
";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    // Given arguments, this program is probeshim itself. That is how it starts the sidecar.
    if env::args().len() > 1 {
        return Ok(probeshim::main());
    }
    let app = start_app()?;
    let config = CONFIG.replace("APP", &app);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &config)?;
    println!("$ cat probeshim.yaml\n{config}\n$ probeshim serve -c probeshim.yaml\n");
    let sidecar = Command::new(env::current_exe()?)
        .args(["serve", "--listen", "127.0.0.1:0", "--admin", "0", "--log-format", "json", "-c"])
        .arg(file.path())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut sidecar = KillOnDrop(sidecar);
    let mut log = BufReader::new(sidecar.0.stdout.take().ok_or("no log")?).lines();
    let serving: serde_json::Value = log.next().ok_or("the sidecar did not start")??.parse()?;
    let probes = serving["listen"].as_str().ok_or("the sidecar named no port")?;

    println!("{:30}{:15}{:15}So the app", "The app says", "/readyz", "/livez");
    for (state, consequence) in STORY {
        *STATE.lock()? = state;
        let (says, ready, live) =
            (get(&app, "/status")?, get(probes, "/readyz")?, get(probes, "/livez")?);
        println!("{says:30}{ready:15}{live:15}{consequence}");
        thread::sleep(Duration::from_millis(700));
    }

    println!("\n$ probeshim status\n");
    let admin = serving["admin"].as_str().ok_or("the sidecar named no admin port")?;
    let status = Command::new(env::current_exe()?).args(["status", "--admin", admin]).status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn start_app() -> std::io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let state = STATE.lock().map_or("DEADLOCKED", |state| *state);
            _ = write!(stream, "HTTP/1.0 200 OK\r\n\r\n{{\"state\":\"{state}\"}}");
        }
    });
    Ok(address)
}

/// The answer's status code and body.
fn get(address: &str, path: &str) -> Result<String, Box<dyn Error>> {
    let mut stream = TcpStream::connect(address)?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or("no answer")?;
    Ok(format!("{} {body}", head.split(' ').nth(1).ok_or("no status")?))
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
