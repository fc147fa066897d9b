//! The moments of a drain that the log and Kubernetes Events report, and their words. Pure.

use std::time::Duration;

use super::cause::Cause;
use super::condition::{AppText, Condition, describe_all};
use crate::support::text;

/// Something that has just happened to the drain. A list holds what it was still waiting for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Transition {
    Began(Cause),
    /// The wait for traffic used up its share of the timeout, so the next step began.
    MovedOnEarly(Vec<Condition>),
    /// The `notify` call ended. The error may quote the app.
    Notified(Result<(), String>),
    /// The `notify` call could not connect, for this reason. Only the first try is announced.
    NotifyNotSent(String),
    /// The containers' own preStop hooks, which tell the app to finish, have ended.
    HooksEnded,
    /// Every condition was met, after this long.
    Completed(Duration),
    TimedOut(Vec<Condition>),
    /// The last cause went away, so the pod serves again.
    Resumed,
}

impl Transition {
    /// Whether an operator should look into it.
    pub(crate) fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::MovedOnEarly(_)
                | Self::Notified(Err(_))
                | Self::NotifyNotSent(_)
                | Self::TimedOut(_)
        )
    }

    /// The `reason` field of its Kubernetes Event.
    pub(crate) fn event_reason(&self) -> &'static str {
        match self {
            Self::Began(_) => "Draining",
            Self::MovedOnEarly(_) => "DrainMovedOn",
            Self::Notified(Ok(())) | Self::HooksEnded => "Notified",
            Self::Notified(Err(_)) | Self::NotifyNotSent(_) => "NotifyFailed",
            Self::Completed(_) => "Drained",
            Self::TimedOut(_) => "DrainTimedOut",
            Self::Resumed => "Resumed",
        }
    }

    /// Returns the message for the log or for an Event.
    pub(crate) fn describe(&self, app_text: AppText) -> String {
        let listed = |conditions: &[Condition]| describe_all(conditions, app_text).join("; ");
        match self {
            Self::Began(cause) => format!("draining because of {cause}"),
            Self::MovedOnEarly(unmet) => format!(
                "half of drain.timeout has passed, so the drain moves on to the app's work without waiting for {}",
                listed(unmet)
            ),
            Self::Notified(Ok(())) => "notify told the app to stop".into(),
            Self::Notified(Err(why)) => match app_text {
                AppText::Shown => format!("notify failed, and the drain goes on: {why}"),
                AppText::Hidden => "notify failed, and the drain goes on".into(),
            },
            Self::NotifyNotSent(why) => format!("notify cannot connect, and will try again: {why}"),
            Self::HooksEnded => {
                "the app's own preStop hook has run, to tell the app to finish".into()
            }
            Self::Completed(took) => format!("the drain is over after {}", text::duration(*took)),
            Self::TimedOut(unmet) => {
                format!("the drain hit its timeout while waiting for {}", listed(unmet))
            }
            Self::Resumed => "no longer draining".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::condition::BusyCheck;
    use super::*;
    use crate::rules::verdict::Reason;

    #[test]
    fn an_event_leaves_out_the_apps_text_and_nothing_else() {
        let reason = Reason::new("{equals: 0} is false", "saw PRIVATE");
        let timed_out = Transition::TimedOut(vec![
            Condition::Busy(BusyCheck { name: "jobs".into(), reason }),
            Condition::OpenConnections { ports: vec![80], count: 2 },
        ]);
        for (transition, event) in [
            (Transition::Notified(Err("PRIVATE".into())), "notify failed, and the drain goes on"),
            (
                timed_out,
                "the drain hit its timeout while waiting for idleWhen of jobs: {equals: 0} is false; 2 connections to port 80",
            ),
        ] {
            assert_eq!(transition.describe(AppText::Hidden), event);
            assert!(transition.describe(AppText::Shown).contains("PRIVATE"));
        }
    }
}
