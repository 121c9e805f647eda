//! The flows of one lane that wait for the same kind of room. They take turns at it.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Rotation {
    by_turn: BTreeMap<u64, u32>,
    turns: u64,
}

impl Rotation {
    pub fn first(&self) -> Option<u32> {
        self.by_turn.first_key_value().map(|(_, key)| *key)
    }

    /// Adds the flow at the back, if it is not here. `turn` is its record of that.
    pub fn join(&mut self, key: u32, turn: &mut Option<u64>) {
        if turn.is_none() {
            self.turns += 1;
            self.by_turn.insert(*turn.insert(self.turns), key);
        }
    }

    pub fn leave(&mut self, turn: &mut Option<u64>) {
        if let Some(turn) = turn.take() {
            self.by_turn.remove(&turn);
        }
    }
}
