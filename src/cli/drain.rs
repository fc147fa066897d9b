//! `probeshim drain` and `probeshim resume`: start and end a drain of the running sidecar, through
//! its admin port.

use std::time::Duration;

use http::Method;

use super::admin::{self, Admin, CALL_TIMEOUT};
use super::config_args::ConfigFile;
use super::{Error, VerbResult, output};
use crate::sidecar::status::{DrainStatus, Status};

/// How often the drain's progress is read.
const POLL: Duration = Duration::from_millis(500);

/// The sidecar ends the drain at its own timeout, so the request that waits for it needs none.
const NO_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run as the sidecar's preStop hook. `resume` cannot undo this drain
    #[arg(long)]
    hook: bool,
    /// With --hook, skip the drain and let the app's preStop hooks return at once
    #[arg(long, requires = "hook")]
    skip: bool,
    #[command(flatten)]
    admin: admin::Args,
}

/// Starts a drain, shows its progress, and returns when it is over.
pub(crate) async fn drain(args: Args, file: &ConfigFile) -> VerbResult {
    let admin = Admin::new(&args.admin, file)?;
    if args.skip {
        admin.call(Method::POST, "/drain?skip", CALL_TIMEOUT).await?;
        return Ok(true);
    }
    let path = if args.hook { "/drain?wait&hook" } else { "/drain?wait" };
    // The sidecar answers held requests before it exits, whereas polling could miss the end.
    let ending = async {
        loop {
            let status: DrainStatus = admin.json(Method::POST, path, NO_TIMEOUT).await?;
            if status.over || !status.draining {
                return Ok::<_, Error>(status);
            }
            // The sidecar had no slot for one more waiting request, and answered at once.
            tokio::time::sleep(POLL).await;
        }
    };
    let status = tokio::select! {
        status = ending => status?,
        never = show_progress(&admin) => match never {},
    };
    if !status.draining {
        return Err(Error::Failed("the drain was called off by probeshim resume".into()));
    }
    output::line(status);
    Ok(true)
}

/// Prints what the drain waits for, each time that changes. It never returns.
async fn show_progress(admin: &Admin) -> std::convert::Infallible {
    let mut shown = String::new();
    // The request that starts the drain gets there first.
    tokio::time::sleep(POLL / 5).await;
    loop {
        if let Ok(Status { drain, .. }) = admin.json(Method::GET, "/status", CALL_TIMEOUT).await
            && drain.draining
            && !drain.over
            && drain.to_string() != shown
        {
            shown = drain.to_string();
            output::line(format_args!("{:>4.0}s {shown}", drain.elapsed_seconds));
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Ends a manual drain, and says so if another cause keeps the pod draining.
pub(crate) async fn resume(args: admin::Args, file: &ConfigFile) -> VerbResult {
    let status: DrainStatus =
        Admin::new(&args, file)?.json(Method::DELETE, "/drain", CALL_TIMEOUT).await?;
    if status.draining {
        let causes = status.causes.join(", ");
        output::line(format_args!("resumed, but still draining because of {causes}"));
    } else {
        output::line("resumed");
    }
    Ok(true)
}
