//! The flows of one lane that wait for the same thing. The lowest rank goes first, and equals take turns.

use std::collections::BTreeMap;

/// A flow's stay in a rotation: its rank, and when it joined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spell(usize, u64);

#[derive(Default)]
pub(super) struct Rotation {
    flows: BTreeMap<Spell, u32>,
    joined: u64,
}

impl Rotation {
    pub fn first(&self) -> Option<u32> {
        self.flows.first_key_value().map(|(_, key)| *key)
    }

    /// Gives a flow a rank, or else takes it out. `spell` is its record of that.
    pub fn place(&mut self, key: u32, spell: &mut Option<Spell>, rank: Option<usize>) {
        if spell.map(|Spell(rank, _)| rank) == rank {
            return;
        }
        self.joined += 1;
        let joined = spell.map_or(self.joined, |Spell(_, joined)| joined);
        if let Some(old) = std::mem::replace(spell, rank.map(|rank| Spell(rank, joined))) {
            self.flows.remove(&old);
        }
        self.flows.extend(spell.map(|spell| (spell, key)));
    }
}
