//! The config's `drain`: the conditions that end a drain, and the call that tells the app to
//! finish.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use super::check::Check;
use super::read_check::read_lone_source;
use crate::source::{Scope, Source};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{self, Defined, Either, List, Null, Whole, Words};
use crate::yaml::settings::{Setting, setting};

/// The value of `notify` that stands for [`Notify::Hook`].
const HOOK: &str = "hook";

pub(super) const SETTINGS: &[Setting] = &[
    setting("delay", Shape::Duration, "The shortest a drain lasts.").or(r#""5s""#),
    setting("refusals", Whole(0, u32::MAX), "How many 503s each load balancer must get.").or("3"),
    setting("quiet", Shape::Duration, "Wait until there is no traffic for this long.")
        .or(r#""2s""#),
    setting(
        "notify",
        Either(&[Defined("source"), Words(&[HOOK]), Null]),
        "One source, called once when the app is about to be stopped. Or hook, for the app's own preStop hook.",
    ),
    setting("ports", List(&Whole(1, 65535)), "Wait until no connection to these ports is open."),
    setting("timeout", Shape::Duration, "The longest a drain lasts.").or(r#""25s""#),
];

/// The settings of a drain.
#[derive(Clone, Debug, PartialEq)]
pub struct Drain {
    /// The shortest that a drain lasts.
    pub delay: Duration,
    /// How many 503s each load balancer must get.
    pub refusals: u32,
    /// How long there must be no traffic. Zero turns the condition off.
    pub quiet: Duration,
    /// How the app is told to finish, when it is about to be stopped.
    pub notify: Option<Notify>,
    /// The ports to which no connection may still be open.
    pub ports: Vec<u16>,
    /// The longest that a drain lasts.
    pub timeout: Duration,
    /// Whether the config has these keys, so that no other default replaces them.
    pub sets_delay: bool,
    pub sets_quiet: bool,
    pub sets_timeout: bool,
}

/// A way to tell the app to finish its work.
#[derive(Clone, Debug, PartialEq)]
pub enum Notify {
    /// The sidecar calls this source.
    Call(Arc<Source>),
    /// Each container that has a check with `idleWhen` runs its own preStop hook.
    Hook,
}

impl Default for Drain {
    fn default() -> Self {
        Self {
            delay: Duration::from_secs(5),
            refusals: 3,
            quiet: Duration::from_secs(2),
            notify: None,
            ports: Vec::new(),
            timeout: Duration::from_secs(25),
            sets_delay: false,
            sets_quiet: false,
            sets_timeout: false,
        }
    }
}

impl Drain {
    /// Reads `drain`. The recipes of `checks` may supply its `notify`.
    pub(super) fn read(field: &Field, checks: &[Arc<Check>], scope: &mut Scope) -> Read<Self> {
        field.allow_only(SETTINGS)?;
        let default = Self::default();
        let port =
            |item: Field| item.whole_number::<NonZeroU16>("a port from 1 to 65535").map(u16::from);
        let delay = field.read("delay", Field::duration)?;
        let quiet = field.read("quiet", Field::duration)?;
        let timeout = field.read("timeout", Field::duration)?;
        let drain = Self {
            sets_delay: delay.is_some(),
            sets_quiet: quiet.is_some(),
            sets_timeout: timeout.is_some(),
            delay: delay.unwrap_or(default.delay),
            refusals: field
                .read("refusals", |f| f.whole_number("a whole number"))?
                .unwrap_or(default.refusals),
            quiet: quiet.unwrap_or(default.quiet),
            notify: read_notify(field, checks, scope)?,
            ports: field.read("ports", |f| f.items()?.map(port).collect())?.unwrap_or_default(),
            timeout: timeout.unwrap_or(default.timeout),
        };
        if let (Some(delay), Some(message)) = (field.get("delay"), drain.delay_warning()) {
            scope.warnings.push(delay.problem(message));
        }
        Ok(drain)
    }

    /// Whether the drain waits for the app's work as well as for its traffic. The traffic then gets
    /// only half of the timeout. `notify: hook` does nothing unless a check has `idleWhen`.
    pub(crate) fn waits_for_work(&self, checks: &[Arc<Check>]) -> bool {
        self.notify_source().is_some() || checks.iter().any(|check| check.holds_drain_until_idle())
    }

    /// The source that `notify` calls, if it names one.
    pub(crate) fn notify_source(&self) -> Option<&Arc<Source>> {
        match &self.notify {
            Some(Notify::Call(source)) => Some(source),
            Some(Notify::Hook) | None => None,
        }
    }

    /// Why `delay` will not do what it seems to, if that is so.
    fn delay_warning(&self) -> Option<&'static str> {
        if self.delay > self.timeout {
            Some("is longer than drain.timeout, which ends every drain first")
        } else if self.notify.is_some() && self.sets_timeout && self.delay > self.timeout / 2 {
            Some("is over half of drain.timeout, so notify is called before it has passed")
        } else {
            None
        }
    }
}

/// Reads the config's own `notify`, even a null one, or else that of a recipe.
fn read_notify(drain: &Field, checks: &[Arc<Check>], scope: &mut Scope) -> Read<Option<Notify>> {
    // Only this pod's own app is told to stop, and never a dependency.
    let apps = checks.iter().filter(|it| !it.optional && it.source.is_inside_pod());
    let calls = Vec::from_iter(apps.filter_map(|it| it.recipe?.notify_for(&it.definition)));
    if let (None, Some(second)) = (drain.get("notify"), calls.get(1)) {
        let message =
            "several recipes have a notify, and only the first is called; choose with drain.notify";
        scope.warnings.push(drain.holding(second).problem(message));
    }
    let notify = drain.get("notify").or(calls.first().map(|call| drain.holding(call)));
    let Some(notify) = notify.filter(|notify| !notify.node.is_null()) else {
        return Ok(None);
    };
    match notify.node.as_text() {
        Some(HOOK) => {
            // A config with no checks gets them from wiring.
            if !checks.is_empty() && !checks.iter().any(|check| check.holds_drain_until_idle()) {
                let message = "runs no hook early, since no check has an idleWhen list";
                scope.warnings.push(notify.problem(message));
            }
            return Ok(Some(Notify::Hook));
        }
        Some(_) => return notify.refuse("must be hook, or one source, such as {http: URL}"),
        None => {}
    }

    Ok(Some(Notify::Call(read_lone_source(&notify, scope)?)))
}

impl Check {
    /// Whether a drain waits for this check's `idleWhen` list.
    pub(crate) fn holds_drain_until_idle(&self) -> bool {
        self.rules.has_idle_when() && !self.optional
    }
}
