//! Real commands and the configs that `adopt` makes of them, side by side in good and bad states.

mod databases;
mod generated;
mod web;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::Folder;
use crate::support::{Ran, finish, probeshim};

/// `PROBESHIM_BIN` may name the image's binary, which has no `adopt`.
const WHOLE_COMMAND: &str = env!("CARGO_BIN_EXE_probeshim");

/// A container whose volume is a real folder, and whose variables its probes really get.
struct Pod {
    folder: Folder,
    /// One more folder that counts as a volume.
    other_volume: String,
    image: &'static str,
    variables: Vec<(&'static str, String)>,
    probes: Vec<Adopted>,
}

/// A command that translated, with the path of its config.
struct Adopted {
    command: Vec<String>,
    config: String,
    /// Whether it has been seen to fail, and to pass.
    seen: [bool; 2],
}

impl Pod {
    /// `DIR` is always set, to the volume. A variable called `PW` comes from a Secret.
    fn new(variables: &[(&'static str, &dyn ToString)]) -> Self {
        let folder = Folder::new();
        let variables = variables.iter().map(|(name, value)| (*name, value.to_string()));
        let variables = variables.chain([("DIR", folder.to_string())]).collect();
        Self { folder, other_volume: "/other".into(), image: "app", variables, probes: Vec::new() }
    }

    /// The pod, with `command` as its readiness and its liveness probe.
    fn manifest(&self, command: &[String]) -> Value {
        let variable = |(name, value): &(&str, String)| match *name {
            "PW" => json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}),
            _ => json!({"name": name, "value": value}),
        };
        let probe = json!({"exec": {"command": command}, "timeoutSeconds": 20});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": {
            "securityContext": {"runAsUser": 1001},
            "containers": [{
                "name": "app",
                "image": self.image,
                "env": self.variables.iter().map(variable).collect::<Vec<_>>(),
                "volumeMounts": [
                    {"name": "shared", "mountPath": self.folder.to_string()},
                    {"name": "shared", "mountPath": self.other_volume},
                    {"name": "secret", "mountPath": format!("{}/secret", self.folder)},
                ],
                "readinessProbe": probe,
                "livenessProbe": probe,
            }],
            "volumes": [{"name": "shared", "emptyDir": {}}, {"name": "secret", "secret": {"secretName": "s"}}],
        }})
    }

    fn put_secret(&self, password: &str) {
        std::fs::create_dir_all(format!("{}/secret", self.folder)).unwrap();
        self.folder.write("secret/password", format!("{password}\n"));
    }

    /// Adopts a script, or returns the run that left it as it is. A script that starts with `bash:`
    /// is for bash, and any other for sh.
    fn try_adopt(&mut self, script: &str) -> Result<(), Ran> {
        let (shell, script) =
            script.strip_prefix("bash:").map_or(("sh", script), |own| ("bash", own));
        let command = [shell, "-c", script].map(String::from).to_vec();
        let ran = finish(
            Command::new(WHOLE_COMMAND).arg("adopt"),
            self.manifest(&command).to_string().as_bytes(),
        );
        assert!(matches!(ran.code, 0 | 1), "{script}: {}", ran.stderr);
        if ran.stderr.contains("left as it is") {
            return Err(ran);
        }
        let config = self.folder.write(&format!("{}.yaml", self.probes.len()), ran.stdout);
        self.probes.push(Adopted { command, config, seen: [false; 2] });
        Ok(())
    }

    /// Adopts each line of `scripts`. All must translate.
    #[track_caller]
    fn adopt(&mut self, scripts: &str) {
        for script in scripts.lines().map(str::trim).filter(|line| !line.is_empty()) {
            self.try_adopt(script).unwrap_or_else(|ran| panic!("{script}\n{}", ran.stderr));
        }
    }

    /// Runs each command and its config. Readiness must give the command's verdict, and liveness
    /// must be no stricter.
    #[track_caller]
    fn compare(&mut self, state: &str) {
        for probe in &mut self.probes {
            let run = |command: &mut Command| finish(command.envs(self.variables.clone()), b"");
            let check =
                |list| run(probeshim().args(["check", "-c", &probe.config, "--probe", list]));
            let real = run(Command::new(&probe.command[0]).args(&probe.command[1..]));
            let passes = real.code == 0;
            for ran in [Some(check("ready")), passes.then(|| check("live"))].into_iter().flatten() {
                let config = std::fs::read_to_string(&probe.config).unwrap();
                assert_eq!(
                    ran.code,
                    i32::from(!passes),
                    "{state}: {real:?}\n{config}\n{}",
                    ran.output()
                );
            }
            probe.seen[usize::from(passes)] = true;
        }
    }

    /// Compares them while nothing answers, when liveness must fail too. It ends a test, so it also
    /// checks that each command has both passed and failed.
    #[track_caller]
    fn compare_when_down(&mut self) {
        self.compare("down");
        for Adopted { command, config, seen } in &self.probes {
            assert_eq!(*seen, [true; 2], "{command:?} has not both failed and passed");
            let live = ["check", "-c", config, "--probe", "live"];
            assert_eq!(
                finish(probeshim().args(live).envs(self.variables.clone()), b"").code,
                1,
                "{command:?}"
            );
        }
    }
}
