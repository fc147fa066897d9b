//! Keeps a bounded record of how one check's verdicts have changed, for the admin port. Pure.

use std::collections::VecDeque;
use std::time::SystemTime;

use super::list::ListState;
use crate::rules::verdict::{PerProbe, Probe};
use crate::sidecar::status::{Change, ListStatus, Standing, Time};

const MAX_CHANGES: usize = 50;
/// After this many changes in a row of nothing but the app's value, each further one replaces the
/// last, so that a counter cannot flush the history.
const MAX_VALUE_CHANGES: u32 = 4;

/// The recent changes of all of a check's lists.
#[derive(Clone, Default)]
pub(crate) struct History {
    /// Oldest first.
    changes: VecDeque<Change>,
    lists: PerProbe<Option<ListHistory>>,
}

/// What is remembered of one list, however many changes the record has dropped.
#[derive(Clone)]
struct ListHistory {
    state: ListState,
    /// When it last turned from passing to failing, or back.
    since: SystemTime,
    /// How often it has done so.
    turns: u64,
    /// How many changes in a row were of nothing but the app's value.
    value_changes: u32,
    /// Its latest failure. It is kept apart, so that no other changes push out the cause of a
    /// restart.
    last_failure: Option<Change>,
}

impl History {
    /// Notes `state` if it differs from the last one.
    pub(crate) fn record(&mut self, probe: Probe, state: &ListState, now: SystemTime) {
        if self.lists[probe].as_ref().is_some_and(|list| list.state == *state) {
            return;
        }
        let first = || ListHistory {
            state: state.clone(),
            since: now,
            turns: 0,
            value_changes: 0,
            last_failure: None,
        };
        let list = self.lists[probe].get_or_insert_with(first);
        if list.state.standing.passes() != state.standing.passes() {
            list.since = now;
            list.turns += 1;
        }
        let is_value_change = list.state.differs_only_in_value(state);
        list.value_changes = if is_value_change { list.value_changes.saturating_add(1) } else { 0 };
        list.state = state.clone();
        let reason = state.reason.as_ref().map(ToString::to_string);
        // The list's current period is in `changes`, and also in `last_failure` if it is a failure.
        let latest = self.changes.iter_mut().rev().find(|change| change.list == probe.name());
        let copies = latest.into_iter().chain(&mut list.last_failure);
        let current = copies.filter(|change| change.until.is_none());
        if list.value_changes > MAX_VALUE_CHANGES {
            current.for_each(|change| change.reason.clone_from(&reason));
            return;
        }
        current.for_each(|change| change.until = Some(Time(now)));
        let change = Change {
            at: Time(now),
            until: None,
            list: probe.name().into(),
            state: state.standing,
            reason,
        };
        if state.standing == Standing::Failing {
            list.last_failure = Some(change.clone());
        }
        if self.changes.len() == MAX_CHANGES {
            self.changes.pop_front();
        }
        self.changes.push_back(change);
    }

    pub(crate) fn changes(&self) -> Vec<Change> {
        self.changes.iter().cloned().collect()
    }

    /// Describes one list for the admin port. `current` is `None` before the first result.
    pub(crate) fn status(&self, probe: Probe, current: Option<&ListState>) -> ListStatus {
        let list = self.lists[probe].as_ref();
        ListStatus {
            passing: current.map(|state| state.standing.passes()),
            state: current.map(|state| state.standing),
            reason: current.and_then(|state| state.reason.as_ref()).map(ToString::to_string),
            since: current.and(list).map(|list| Time(list.since)),
            turns: list.map_or(0, |list| list.turns),
            last_failure: list.and_then(|list| list.last_failure.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::rules::verdict::Reason;

    #[test]
    fn a_value_that_always_differs_does_not_flush_the_history() {
        let mut history = History::default();
        history.record(
            Probe::Ready,
            &ListState { standing: Standing::Passing, reason: None },
            SystemTime::UNIX_EPOCH,
        );
        for lag in 0..500 {
            let reason = Some(Reason::new("rule", format!("saw {lag}")));
            history.record(
                Probe::Ready,
                &ListState { standing: Standing::Failing, reason },
                SystemTime::UNIX_EPOCH,
            );
        }
        let changes = history.changes();
        assert_eq!(changes[0].state, Standing::Passing);
        assert_eq!(changes.last().unwrap().reason.as_deref(), Some("rule: saw 499"));
    }

    #[test]
    fn the_last_failure_outlives_any_number_of_other_changes() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let passing = ListState { standing: Standing::Passing, reason: None };
        let reason = Reason::new("rule", "saw ERROR");
        let failing = ListState { standing: Standing::Failing, reason: Some(reason) };
        let mut history = History::default();
        history.record(Probe::Live, &failing, at(0));
        for second in 7..1000 {
            history.record(Probe::Live, &passing, at(second));
            history.record(
                Probe::Ready,
                if second % 2 == 0 { &passing } else { &failing },
                at(second),
            );
        }
        assert_eq!(history.changes().len(), MAX_CHANGES);
        let failure = history.status(Probe::Live, Some(&passing)).last_failure.unwrap();
        assert_eq!(failure.reason.as_deref(), Some("rule: saw ERROR"));
        assert_eq!(failure.lasted(Time(at(1000))), Duration::from_secs(7));
    }
}
