//! The pods that wait for a worker, and the choice of which goes next. Pure.
//!
//! Whether a pod is costly shows only when it is planned. So each is first tried briefly, in the
//! quick lane. One that needs more starts again in the slow lane, whose workers have larger limits.
//! The queue remembers such pods for a while, so that their siblings skip the quick lane.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use super::process::Failure;

/// How long the queue remembers a costly pod, and so delays its siblings and its namespace.
const REMEMBERED_FOR: Duration = Duration::from_secs(30);

/// One of the two sets of workers.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Quick,
    Slow,
}

/// A pod in the queue. `J` is whatever its worker needs.
pub struct Waiting<J> {
    pub job: J,
    /// The same for siblings: pods that are very likely to be planned alike.
    pub fingerprint: u64,
    pub namespace: String,
    /// The bytes of its JSON.
    pub size: usize,
}

/// The waiting pods of both lanes, and what is remembered of costly pods.
pub struct Queue<J> {
    /// Each lane's pods, oldest first.
    quick: Vec<Waiting<J>>,
    slow: Vec<Waiting<J>>,
    /// The fingerprints of pods that the quick lane could not plan.
    costly: Recent<u64, ()>,
    /// The namespaces of those pods.
    costly_namespaces: Recent<String, ()>,
    /// The fingerprints of pods that the slow lane could not plan either, and why.
    hopeless: Recent<u64, Failure>,
}

impl<J> Queue<J> {
    pub fn new() -> Self {
        Self {
            quick: Vec::new(),
            slow: Vec::new(),
            costly: Recent(HashMap::new()),
            costly_namespaces: Recent(HashMap::new()),
            hopeless: Recent(HashMap::new()),
        }
    }

    /// The pods that wait in a lane.
    pub fn lane(&mut self, lane: Lane) -> &mut Vec<Waiting<J>> {
        match lane {
            Lane::Quick => &mut self.quick,
            Lane::Slow => &mut self.slow,
        }
    }

    /// Whether a sibling has lately been too much for the quick lane.
    pub fn is_costly(&self, fingerprint: u64, now: Instant) -> bool {
        self.costly.get(&fingerprint, now).is_some()
    }

    /// How a sibling has lately failed in the slow lane, if one has.
    pub fn known_failure(&self, fingerprint: u64, now: Instant) -> Option<Failure> {
        self.hopeless.get(&fingerprint, now)
    }

    /// Takes the pod that a worker of this lane should plan next.
    ///
    /// That is the newest, so that a flood of bad pods delays no pod that comes after it. The pods
    /// of a namespace that has lately sent a costly one go after all others. Among those the
    /// smallest goes first, since it is the least likely to be costly too. Each different costly pod
    /// still uses up the quick lane's time limit, so a hundred at once can leave the larger pods of
    /// their own namespace unwired.
    pub fn take_next(&mut self, lane: Lane, now: Instant) -> Option<Waiting<J>> {
        let pods = if lane == Lane::Quick { &mut self.quick } else { &mut self.slow };
        let is_trusted =
            |pod: &Waiting<J>| self.costly_namespaces.get(&pod.namespace, now).is_none();
        let smallest = || (0..pods.len()).rev().min_by_key(|index| pods[*index].size);
        let index = pods.iter().rposition(is_trusted).or_else(smallest)?;
        Some(pods.remove(index))
    }

    /// Notes that a pod overran a lane's limits. Returns it with its siblings that wait in that
    /// lane, since they would do the same.
    pub fn overran(
        &mut self,
        pod: Waiting<J>,
        lane: Lane,
        failure: Failure,
        now: Instant,
    ) -> Vec<Waiting<J>> {
        self.costly_namespaces.insert(pod.namespace.clone(), (), now);
        match lane {
            Lane::Quick => self.costly.insert(pod.fingerprint, (), now),
            Lane::Slow => self.hopeless.insert(pod.fingerprint, failure, now),
        }
        let is_sibling = |other: &mut Waiting<J>| other.fingerprint == pod.fingerprint;
        let mut pods: Vec<_> = self.lane(lane).extract_if(.., is_sibling).collect();
        pods.push(pod);
        pods
    }
}

/// A map that forgets each entry after [`REMEMBERED_FOR`]. It stays small, because an entry is
/// added only when a worker is killed.
struct Recent<K, V>(HashMap<K, (V, Instant)>);

impl<K: Hash + Eq, V: Copy> Recent<K, V> {
    fn get(&self, key: &K, now: Instant) -> Option<V> {
        self.0.get(key).filter(|(_, expires)| now < *expires).map(|(value, _)| *value)
    }

    fn insert(&mut self, key: K, value: V, now: Instant) {
        self.0.retain(|_, (_, expires)| now < *expires);
        self.0.insert(key, (value, now + REMEMBERED_FOR));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(job: &'static str, fingerprint: u64, namespace: &str) -> Waiting<&'static str> {
        Waiting { job, fingerprint, namespace: namespace.into(), size: 100 }
    }

    #[test]
    fn a_costly_pod_takes_its_siblings_along_and_its_namespace_goes_last() {
        let (mut queue, now) = (Queue::new(), Instant::now());
        queue.lane(Lane::Quick).extend([
            pod("elsewhere", 1, "shop"),
            Waiting { size: 99, ..pod("small neighbour", 5, "lab") },
            pod("old neighbour", 2, "lab"),
            pod("sibling", 3, "lab"),
            pod("new neighbour", 4, "lab"),
        ]);
        let moved = queue.overran(pod("bad", 3, "lab"), Lane::Quick, Failure::TooSlow, now);
        assert_eq!(Vec::from_iter(moved.iter().map(|pod| pod.job)), ["sibling", "bad"]);
        let order = std::iter::from_fn(|| queue.take_next(Lane::Quick, now)).map(|pod| pod.job);
        assert_eq!(
            Vec::from_iter(order),
            ["elsewhere", "small neighbour", "new neighbour", "old neighbour"]
        );
        assert!(queue.is_costly(3, now) && !queue.is_costly(4, now));
    }

    #[test]
    fn a_failure_in_the_slow_lane_is_remembered_for_a_while() {
        let (mut queue, now) = (Queue::new(), Instant::now());
        queue.overran(pod("bad", 1, "lab"), Lane::Quick, Failure::Died, now);
        assert!(queue.known_failure(1, now).is_none());
        queue.overran(pod("bad", 1, "lab"), Lane::Slow, Failure::Died, now);
        assert!(queue.known_failure(1, now) == Some(Failure::Died));
        let later = now + REMEMBERED_FOR;
        assert!(queue.known_failure(1, later).is_none() && !queue.is_costly(1, later));
    }
}
