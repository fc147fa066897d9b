//! The coloured words in status tables and on the admin page, such as a green `passing`. Pure.

use serde::Serialize;

use super::status::{Overall, Standing};

/// How good a state is. The terminal and the admin page each have a colour for every tone.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Doubtful,
    Bad,
    Neutral,
}

/// The word for a state, and its tone. In JSON it is the word alone.
#[derive(Clone, Copy)]
pub struct Badge {
    pub(crate) word: &'static str,
    pub(crate) tone: Tone,
}

impl Badge {
    pub fn new(word: &'static str, tone: Tone) -> Self {
        Self { word, tone }
    }
}

impl Serialize for Badge {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word)
    }
}

impl From<Standing> for Badge {
    fn from(state: Standing) -> Self {
        let tone = match state {
            Standing::Passing => Tone::Good,
            Standing::Inconclusive | Standing::Tolerated => Tone::Doubtful,
            Standing::Failing => Tone::Bad,
        };
        Self::new(state.name(), tone)
    }
}

/// A list has no state until its first fetch.
impl From<Option<Standing>> for Badge {
    fn from(state: Option<Standing>) -> Self {
        state.map_or(Overall::Unprobed.into(), Self::from)
    }
}

impl From<Overall> for Badge {
    fn from(state: Overall) -> Self {
        let tone = match state {
            Overall::Passing => Tone::Good,
            Overall::Draining | Overall::Snoozed => Tone::Doubtful,
            Overall::Failing => Tone::Bad,
            Overall::Unprobed => Tone::Neutral,
        };
        Self::new(state.name(), tone)
    }
}
