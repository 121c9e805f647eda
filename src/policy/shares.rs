//! Whose turn it is, among members that share the workers' time by weight.
//!
//! This is start-time fair queuing. Each member has a *tag*, the time that it has had over its
//! weight, and the lowest tag goes next. Four things are added:
//!
//! - Tags grow while tasks run, so nobody has to guess a task's length.
//! - They grow only while someone waits. Time that nobody else wanted is not held against a member.
//! - A member that comes back owing nothing is a *newcomer*, and goes before the *veterans*. It
//!   takes turns with those that have waited longer, so a stream of newcomers starves nobody.
//! - A member at its limit keeps the distance by which it was behind, but gains no more.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::{Index, IndexMut};

use crate::base::clock::Time;
use crate::base::table::Table;

/// Nanoseconds times a stride. It cannot overflow.
type Tag = u128;

/// What a member wants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Claim {
    None,
    /// It has tasks, and a limit holds them back.
    Held,
    Ready,
}

/// For how long a member that is being served may go on, from one task to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Renewal {
    Refused,
    /// Others are ready too, so only for about as long as a small task takes.
    Brief,
    /// Until something changes.
    Open,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Idle,
    Held {
        behind: Tag,
    },
    /// In a line, under this ticket. An entry with any other is stale.
    Newcomer(u64),
    Veteran(u64),
    /// It has just had its turn, and is in neither line.
    Served,
}

struct Member<T> {
    tag: Tag,
    /// What one nanosecond adds to the tag.
    stride: u64,
    running: u64,
    /// The reading of `contended_for` up to which the tag is charged.
    charged_to: u64,
    standing: Standing,
    value: T,
}

impl<T> Member<T> {
    fn claim(&self) -> Claim {
        match self.standing {
            Standing::Idle => Claim::None,
            Standing::Held { .. } => Claim::Held,
            _ => Claim::Ready,
        }
    }

    fn is_active(&self) -> bool {
        self.running > 0 || self.claim() != Claim::None
    }

    #[inline]
    fn charge(&mut self, contended_for: u64) {
        let time = contended_for - std::mem::replace(&mut self.charged_to, contended_for);
        self.tag += Tag::from(time.saturating_mul(self.running)) * Tag::from(self.stride);
    }
}

fn stride(weight: u32) -> u64 {
    (1 << 40) / u64::from(weight)
}

pub(super) struct Shares<T> {
    members: Table<Member<T>>,
    /// By a tag that is out of date, and so too low, if the member has been running.
    veterans: BinaryHeap<Reverse<(Tag, u64, u32)>>,
    newcomers: VecDeque<(u64, u32)>,
    /// The only member that there has been since there was none. It needs no line.
    lone: Option<u32>,
    tickets: u64,
    /// The tag of the veteran that was served last.
    virtual_time: Tag,
    served_newcomer: bool,
    ready: usize,
    active: usize,
    /// The nanoseconds for which a member has been ready while another was active, up to `updated`.
    contended_for: u64,
    updated: Time,
}

impl<T> Default for Shares<T> {
    fn default() -> Self {
        Self {
            members: Table::default(),
            veterans: BinaryHeap::new(),
            newcomers: VecDeque::new(),
            lone: None,
            tickets: 0,
            virtual_time: 0,
            served_newcomer: false,
            ready: 0,
            active: 0,
            contended_for: 0,
            updated: Time::ZERO,
        }
    }
}

impl<T> Shares<T> {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn ready(&self) -> usize {
        self.ready
    }

    pub fn insert(&mut self, weight: u32, value: T) -> u32 {
        let (stride, standing) = (stride(weight), Standing::Idle);
        let id = self.members.insert(Member {
            tag: 0,
            stride,
            running: 0,
            charged_to: 0,
            standing,
            value,
        });
        if let Some(first) =
            std::mem::replace(&mut self.lone, (self.members.len() == 1).then_some(id))
        {
            self.join_line(first);
        }
        id
    }

    /// The member must not be active.
    pub fn remove(&mut self, id: u32) -> T {
        debug_assert!(!self.members[id].is_active());
        self.lone = None;
        self.members.remove(id).value
    }

    pub fn trim(&mut self) {
        self.members.trim();
    }

    #[inline]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.members.get_mut(id).map(|member| &mut member.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.members.iter().map(|(id, member)| (id, &member.value))
    }

    pub fn set_weight(&mut self, id: u32, weight: u32, now: Time) {
        self.edit(id, now, |member| member.stride = stride(weight));
    }

    /// The ready member whose turn it is.
    #[inline]
    pub fn next(&mut self, now: Time) -> Option<u32> {
        if self.lone.is_some() {
            return self.lone.filter(|_| self.ready > 0);
        }
        self.advance(now);
        match (self.first_newcomer(), self.first_veteran()) {
            (Some((new, _)), Some((_, old, id))) if self.served_newcomer && old < new => Some(id),
            (Some((_, id)), _) | (None, Some((_, _, id))) => Some(id),
            (None, None) => None,
        }
    }

    /// Uses up the turn of the member that `next` gave. Its claim must then be set again.
    #[inline]
    pub fn serve(&mut self, id: u32) {
        let member = &mut self.members[id];
        self.served_newcomer = matches!(member.standing, Standing::Newcomer(_));
        if !self.served_newcomer {
            self.virtual_time = member.tag;
        }
        // So that members take turns by weight even on a clock that stands still.
        member.tag += Tag::from(member.stride);
        member.standing = Standing::Served;
    }

    /// Counts turns that were had without `serve`, so that the next newcomer gets no credit for them.
    pub fn catch_up(&mut self, now: Time) {
        self.advance(now);
        self.virtual_time = self.virtual_time.max(self.pace());
    }

    /// A newcomer never waits for more than the tasks that are running.
    pub fn renewal(&mut self, id: u32) -> Renewal {
        if self.ready == usize::from(self.members[id].claim() == Claim::Ready) {
            Renewal::Open
        } else if self.first_newcomer().is_none() {
            Renewal::Brief
        } else {
            Renewal::Refused
        }
    }

    #[inline]
    pub fn start(&mut self, id: u32, now: Time) {
        self.edit(id, now, |member| member.running += 1);
    }

    #[inline]
    pub fn finish(&mut self, id: u32, now: Time) {
        self.edit(id, now, |member| member.running -= 1);
    }

    #[inline]
    pub fn set_claim(&mut self, id: u32, claim: Claim, now: Time) {
        let member = &self.members[id];
        if member.claim() != claim || member.standing == Standing::Served {
            self.change_claim(id, claim, now);
        }
    }

    fn change_claim(&mut self, id: u32, claim: Claim, now: Time) {
        let before = self.members[id].standing;
        self.edit(id, now, |member| member.standing = Standing::Idle);
        let mut tag = self.members[id].tag;
        self.tickets += 1;
        let standing = match (claim, before) {
            (Claim::None, _) => return self.purge(),
            (Claim::Held, Standing::Idle) => Standing::Held { behind: 0 },
            (Claim::Held, _) => Standing::Held { behind: self.pace().saturating_sub(tag) },
            (Claim::Ready, Standing::Idle) if tag <= self.virtual_time => {
                tag = self.virtual_time;
                Standing::Newcomer(self.tickets)
            }
            (Claim::Ready, _) => {
                if let Standing::Held { behind } = before {
                    tag = tag.max(self.pace().saturating_sub(behind));
                }
                Standing::Veteran(self.tickets)
            }
        };
        self.edit(id, now, |member| (member.tag, member.standing) = (tag, standing));
        if self.lone.is_none() {
            self.join_line(id);
            self.purge();
        }
    }

    /// Puts a member in the line that its standing names, if any.
    #[inline]
    fn join_line(&mut self, id: u32) {
        let Member { standing, tag, .. } = self.members[id];
        match standing {
            Standing::Newcomer(ticket) => self.newcomers.push_back((ticket, id)),
            Standing::Veteran(ticket) => self.veterans.push(Reverse((tag, ticket, id))),
            _ => {}
        }
    }

    /// Charges a member up to `now`, changes it, and keeps the counts right.
    #[inline(always)]
    fn edit(&mut self, id: u32, now: Time, change: impl FnOnce(&mut Member<T>)) {
        self.advance(now);
        let member = &mut self.members[id];
        member.charge(self.contended_for);
        self.ready -= usize::from(member.claim() == Claim::Ready);
        self.active -= usize::from(member.is_active());
        change(member);
        self.ready += usize::from(member.claim() == Claim::Ready);
        self.active += usize::from(member.is_active());
    }

    #[inline(always)]
    fn advance(&mut self, now: Time) {
        if self.ready > 0 && self.active > 1 {
            self.contended_for += now.nanos_since(self.updated);
        }
        self.updated = now;
    }

    /// How far the members that have a backlog have come.
    fn pace(&mut self) -> Tag {
        self.first_veteran().map_or(self.virtual_time, |(tag, ..)| tag)
    }

    #[inline]
    fn first_newcomer(&mut self) -> Option<(u64, u32)> {
        loop {
            let &(ticket, id) = self.newcomers.front()?;
            if stands(&self.members, id, Standing::Newcomer(ticket)) {
                return Some((ticket, id));
            }
            self.newcomers.pop_front();
        }
    }

    #[inline]
    fn first_veteran(&mut self) -> Option<(Tag, u64, u32)> {
        loop {
            let &Reverse((tag, ticket, id)) = self.veterans.peek()?;
            if !stands(&self.members, id, Standing::Veteran(ticket)) {
                self.veterans.pop();
                continue;
            }
            let member = &mut self.members[id];
            member.charge(self.contended_for);
            if member.tag == tag {
                return Some((tag, ticket, id));
            }
            self.veterans.peek_mut()?.0.0 = member.tag;
        }
    }

    /// Drops stale entries once they outnumber the others, and gives back what a crowd has left.
    #[inline]
    fn purge(&mut self) {
        let Self { members, veterans, newcomers, .. } = self;
        let wanted = 2 * self.ready + 16;
        if veterans.len() + newcomers.len() > wanted {
            veterans.retain(|it| stands(members, it.0.2, Standing::Veteran(it.0.1)));
            newcomers.retain(|&(ticket, id)| stands(members, id, Standing::Newcomer(ticket)));
        }
        if veterans.capacity() + newcomers.capacity() > 8 * wanted {
            veterans.shrink_to(wanted);
            newcomers.shrink_to(wanted);
        }
    }
}

#[inline(always)]
fn stands<T>(members: &Table<Member<T>>, id: u32, standing: Standing) -> bool {
    members.get(id).is_some_and(|member| member.standing == standing)
}

impl<T> Index<u32> for Shares<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        &self.members[id].value
    }
}

impl<T> IndexMut<u32> for Shares<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.members[id].value
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::{MS, shrinkings};

    #[test]
    fn running_time_is_charged_only_while_one_member_is_ready_and_another_is_active() {
        let cases = [
            (Claim::Ready, 0, Claim::None, false),
            (Claim::None, 0, Claim::Held, false),
            (Claim::None, 1, Claim::None, false),
            (Claim::None, 0, Claim::Ready, true),
            (Claim::Ready, 1, Claim::None, true),
            (Claim::Ready, 0, Claim::Held, true),
        ];
        for case @ (claim, others_running, others_claim, is_charged) in cases {
            let mut shares = Shares::default();
            let [member, other] = [(); 2].map(|()| shares.insert(1, ()));
            shares.start(member, Time::ZERO);
            (0..others_running).for_each(|_| shares.start(other, Time::ZERO));
            shares.set_claim(member, claim, Time::ZERO);
            shares.set_claim(other, others_claim, Time::ZERO);
            shares.finish(member, Time::ZERO + MS);
            let time = shares.members[member].tag / Tag::from(stride(1));
            assert_eq!(time, if is_charged { MS.as_nanos() } else { 0 }, "{case:?}");
        }
    }

    #[test]
    fn the_lines_shrink_as_a_crowd_of_newcomers_or_veterans_leaves() {
        for before in [Claim::None, Claim::Held] {
            let mut shares = Shares::default();
            let crowd = Vec::from_iter((0..1_024).map(|_| shares.insert(1, ())));
            for &id in &crowd {
                shares.set_claim(id, before, Time::ZERO);
                shares.set_claim(id, Claim::Ready, Time::ZERO);
            }
            let sizes = crowd.iter().map(|&id| {
                shares.set_claim(id, Claim::None, Time::ZERO);
                let Shares { veterans, newcomers, ready, .. } = &shares;
                let entries = veterans.len() + newcomers.len();
                ((*ready, entries), (*ready, veterans.capacity() + newcomers.capacity()))
            });
            let (entries, room): (Vec<_>, Vec<_>) = sizes.unzip();
            let purges = shrinkings(entries, |ready| 2 * ready + 16);
            assert!(purges.iter().all(|(ready, entries)| ready == entries), "{purges:?}");
            assert_eq!(shrinkings(room, |ready| 16 * ready + 128), [(55, 126)]);
        }
    }
}
