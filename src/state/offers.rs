//! Room that is kept for a `reserve` future until it is polled, but not for long.
//!
//! Nothing tells a future that is about to be polled from one that never will be. So when an offer
//! lapses, all that were waiting by then are in doubt. Each is only woken when its turn comes, and
//! must ask again, so a thousand forgotten futures cost others no more time than one.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::task::route::FlowId;
use crate::time::clock::Time;

const KEPT_FOR: Duration = Duration::from_millis(100);

/// When an offer lapses, and its number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OfferId(Time, u64);

/// How many offers have lapsed.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Lapses(u64);

#[derive(Default)]
pub(crate) struct Offers {
    open: BTreeMap<OfferId, FlowId>,
    made: u64,
    lapses: Lapses,
}

impl Offers {
    pub fn lapses(&self) -> Lapses {
        self.lapses
    }

    pub fn make(&mut self, flow: FlowId, now: Time) -> OfferId {
        self.made += 1;
        let id = OfferId(now + KEPT_FOR, self.made);
        self.open.insert(id, flow);
        id
    }

    /// Ends an offer, and gives its flow unless it has lapsed.
    pub fn take(&mut self, id: OfferId) -> Option<FlowId> {
        self.open.remove(&id)
    }

    #[inline]
    pub fn next_lapse(&self) -> Time {
        self.open.first_key_value().map_or(Time::NEVER, |(id, _)| id.0)
    }

    pub fn pop_lapsed(&mut self, now: Time) -> Option<FlowId> {
        let flow = self.open.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.lapses.0 += 1;
        Some(flow)
    }
}
