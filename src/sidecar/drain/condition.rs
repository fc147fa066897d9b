//! The conditions that a drain can wait for, and the words that describe them. Pure.

use std::time::Duration;

use super::balancers::BalancerId;
use crate::rules::verdict::Reason;
use crate::support::text;

/// A description names this many load balancers, and only counts the rest.
const MOST_NAMED_BALANCERS: usize = 5;

/// One thing that a drain is still waiting for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition {
    /// `drain.delay`, which is this long, has not passed.
    Delay(Duration),
    /// A load balancer may still be sending requests. It has had `refusals` of the `needed` 503s.
    Balancer { id: BalancerId, refusals: u32, needed: u32 },
    /// The kubelet has not marked the pod unready. It has had `refusals` of the `needed` 503s.
    Kubelet { refusals: u32, needed: u32 },
    /// There has been traffic to this port within `drain.quiet`.
    Traffic { port: u16 },
    /// Within `drain.quiet`, connections closed faster than the sidecar could read about them.
    ConnectionRush,
    /// The app has not answered the `notify` call.
    NotifyAnswer,
    /// The `notify` call could not connect, for this reason, and is being tried again.
    NotifyConnection(String),
    /// A container's own preStop hook, which tells the app to finish, has not ended.
    NotifyHook,
    /// The `idleWhen` lists have not been evaluated yet.
    IdleNotChecked,
    /// A check's `idleWhen` list fails.
    Busy(BusyCheck),
    /// Connections to `drain.ports` are open.
    OpenConnections { ports: Vec<u16>, count: usize },
    /// It is not known whether connections to `drain.ports` are open.
    UncountedConnections { ports: Vec<u16>, why: String },
}

/// A check whose `idleWhen` list fails.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BusyCheck {
    pub name: String,
    pub reason: Reason,
}

/// Whether a description may quote what the app sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AppText {
    /// For the log and the admin port.
    Shown,
    /// For Kubernetes Events, which more people can read.
    Hidden,
}

/// Returns a phrase for each condition, to follow the words "waiting for".
pub(crate) fn describe_all(conditions: &[Condition], app_text: AppText) -> Vec<String> {
    let is_balancer = |condition: &Condition| matches!(condition, Condition::Balancer { .. });
    let all_balancers = conditions.iter().filter(|condition| is_balancer(condition)).count();
    let mut balancers_so_far = 0;
    let mut phrases = Vec::new();
    for condition in conditions {
        balancers_so_far += usize::from(is_balancer(condition));
        if !is_balancer(condition) || balancers_so_far <= MOST_NAMED_BALANCERS {
            phrases.push(condition.describe(app_text));
        } else if balancers_so_far == all_balancers {
            phrases.push(format!("{} more balancers", all_balancers - MOST_NAMED_BALANCERS));
        }
    }
    phrases
}

impl Condition {
    fn describe(&self, app_text: AppText) -> String {
        let listed = |ports: &[u16]| Vec::from_iter(ports.iter().map(u16::to_string)).join(", ");
        match self {
            Self::Delay(delay) => format!("the delay of {}", text::duration(*delay)),
            Self::Balancer { id, refusals, needed } if refusals < needed => {
                format!(
                    "balancer {id} to stop sending ({refusals} of {needed} health checks refused)"
                )
            }
            Self::Balancer { id, needed, .. } => {
                format!(
                    "balancer {id} to stop sending (its health checks must fail for {needed} intervals)"
                )
            }
            Self::Kubelet { refusals, needed } => {
                format!(
                    "the kubelet to mark the pod unready ({refusals} of {needed} probes refused)"
                )
            }
            Self::Traffic { port } => format!("traffic to port {port} to stop"),
            Self::ConnectionRush => {
                "traffic to stop (connections are closing too fast to inspect)".into()
            }
            Self::NotifyAnswer => "the app to answer notify".into(),
            Self::NotifyConnection(why) => format!("notify to reach the app ({why})"),
            Self::NotifyHook => "the app's own preStop hook to end".into(),
            Self::IdleNotChecked => "the first result of idleWhen".into(),
            Self::Busy(BusyCheck { name, reason }) => match app_text {
                AppText::Shown => format!("idleWhen of {name}: {reason}"),
                AppText::Hidden => format!("idleWhen of {name}: {}", reason.cause),
            },
            Self::OpenConnections { ports, count } => {
                format!("{} to port {}", text::counted(*count, "connection"), listed(ports))
            }
            Self::UncountedConnections { ports, why } => {
                format!("connections to port {} ({why})", listed(ports))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_of_balancers_is_cut_short() {
        let id = BalancerId::Address([10, 0, 0, 1].into());
        let mut conditions = vec![Condition::Balancer { id, refusals: 1, needed: 3 }; 8];
        conditions.push(Condition::Traffic { port: 80 });
        assert_eq!(
            describe_all(&conditions, AppText::Shown)[4..],
            [
                "balancer 10.0.0.1 to stop sending (1 of 3 health checks refused)",
                "3 more balancers",
                "traffic to port 80 to stop"
            ]
        );
    }
}
