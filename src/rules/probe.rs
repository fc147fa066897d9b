//! The kubelet's three probes, and a table with one value for each.

use std::ops::{Index, IndexMut};

/// A kind of probe: readiness, liveness or startup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Ready,
    Live,
    Startup,
}

impl Probe {
    pub const ALL: [Self; 3] = [Self::Ready, Self::Live, Self::Startup];

    /// The probe whose list has this key in a config.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|probe| probe.name() == name)
    }

    /// The list's key in a config.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Live => "live",
            Self::Startup => "startup",
        }
    }

    /// The path that the kubelet calls.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Ready => "/readyz",
            Self::Live => "/livez",
            Self::Startup => "/startupz",
        }
    }
}

/// One value for each [`Probe`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PerProbe<T>([T; 3]);

impl<T> PerProbe<T> {
    pub(crate) fn from_fn(value: impl FnMut(Probe) -> T) -> Self {
        Self(Probe::ALL.map(value))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Probe, &T)> {
        Probe::ALL.into_iter().zip(&self.0)
    }
}

impl<T> PerProbe<Option<T>> {
    /// The probes that have a value.
    pub(crate) fn present(&self) -> impl Iterator<Item = (Probe, &T)> {
        self.iter().filter_map(|(probe, value)| Some((probe, value.as_ref()?)))
    }
}

impl<T> Index<Probe> for PerProbe<T> {
    type Output = T;

    fn index(&self, probe: Probe) -> &T {
        &self.0[probe as usize]
    }
}

impl<T> IndexMut<Probe> for PerProbe<T> {
    fn index_mut(&mut self, probe: Probe) -> &mut T {
        &mut self.0[probe as usize]
    }
}
