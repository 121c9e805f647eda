//! Whose turn it is, among members that share the workers' time by weight.
//!
//! This is start-time fair queuing. A member's *tag* is the time that it has had, over its weight,
//! and the lowest tag goes next. Tags grow while tasks run, so nobody has to guess a task's length.
//! The *floor* is the tag whose turn has come, and a member that wakes is lifted to it, so idling
//! earns no credit. What a tag has beyond the floor is a *debt*. Three things are added:
//!
//! - While nobody waits, the floor rises as fast as any tag can, so debts go as quickly as they came.
//! - A member that wakes owing nothing is a *newcomer*, and goes before the *veterans*. Its running
//!   raises the floor, and a veteran that falls a whole task behind goes first, so nobody starves.
//! - A member at its limit keeps the distance by which it was behind, but gains no more.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::{Index, IndexMut};

use crate::roster::Roster;
use crate::time::clock::Time;

/// Nanoseconds over a weight. It is never negative, so its bits sort as it does.
type Tag = f64;

/// What a member wants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Demand {
    None,
    /// It has tasks, and a limit holds them back.
    Limited,
    Ready,
}

impl Demand {
    #[inline]
    pub fn of(tasks: usize, ready: usize) -> Self {
        match (tasks, ready) {
            (_, 1..) => Self::Ready,
            (1.., 0) => Self::Limited,
            (0, 0) => Self::None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Idle,
    Limited {
        behind: Tag,
    },
    /// Listed under this ticket. An entry with any other is stale.
    Newcomer(u64),
    Veteran(u64),
    /// A newcomer that has just had its turn, and is not listed.
    Served,
}

/// How a running task counts in its member's share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stint {
    Uncounted,
    Veterans,
    Newcomers,
}

/// A member's box is reused, since keys come and go with each task.
#[repr(C)]
pub(crate) struct Member<T> {
    pub value: T,
    standing: Standing,
    tag: Tag,
    /// The time up to which its running tasks are in its tag.
    charged: Time,
    running: u32,
    weight: u32,
    /// The sum of the times at which its running tasks started. It may wrap.
    starts: i64,
    /// What its last task added to its tag.
    last_task: Tag,
}

impl<T> Member<T> {
    pub fn new(value: T) -> Box<Self> {
        let (standing, charged) = (Standing::Idle, Time::ZERO);
        Box::new(Self {
            value,
            standing,
            tag: 0.0,
            charged,
            running: 0,
            weight: 1,
            starts: 0,
            last_task: 0.0,
        })
    }

    #[inline]
    fn demand(&self) -> Demand {
        match self.standing {
            Standing::Idle => Demand::None,
            Standing::Limited { .. } => Demand::Limited,
            _ => Demand::Ready,
        }
    }

    /// Its weight, if it competes for the workers' time now.
    #[inline]
    fn active_weight(&self) -> u64 {
        if self.running > 0 || self.demand() == Demand::Ready { self.weight.into() } else { 0 }
    }

    #[inline]
    fn cost(&self, nanos: u64) -> Tag {
        nanos as Tag / Tag::from(self.weight)
    }

    #[inline]
    fn charge(&mut self, now: Time) {
        if self.running > 0 {
            self.tag += self.cost(now.nanos_since(self.charged)) * Tag::from(self.running);
        }
        self.charged = now;
    }

    #[inline]
    pub fn tag(&self) -> Tag {
        self.tag
    }

    /// The nanoseconds for which its running tasks have run, added up.
    #[inline]
    pub fn running_for(&self, now: Time) -> Option<f64> {
        let nanos = now.as_nanos().wrapping_mul(self.running.into()).wrapping_sub(self.starts);
        (self.running > 0).then_some(nanos.max(0) as f64)
    }

    /// The nanoseconds that its last task took.
    #[inline]
    pub fn last_task(&self) -> f64 {
        self.last_task * Tag::from(self.weight)
    }

    /// Puts it behind equals whose running tasks are younger. It is too small to do anything else.
    #[inline]
    fn tie_break(&self, now: Time) -> Tag {
        self.running_for(now).map_or(0.0, f64::sqrt)
    }
}

#[repr(C)]
pub(crate) struct Shares<T> {
    members: Roster<Member<T>>,
    /// By a tag that is out of date, and so too low, if the member has been running.
    veterans: BinaryHeap<Reverse<(u64, u64, u32)>>,
    newcomers: VecDeque<(u64, u32)>,
    tickets: u64,
    floor: Tag,
    /// The time up to which the floor has risen.
    updated: Time,
    ready: usize,
    active_weight: u64,
    running_newcomers: u32,
    /// The most tasks that one member has run at once.
    most_running: u32,
}

impl<T> Default for Shares<T> {
    fn default() -> Self {
        Self {
            members: Roster::default(),
            veterans: BinaryHeap::new(),
            newcomers: VecDeque::new(),
            tickets: 0,
            floor: 0.0,
            updated: Time::ZERO,
            ready: 0,
            active_weight: 0,
            running_newcomers: 0,
            most_running: 0,
        }
    }
}

impl<T> Shares<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// The member must be new, or one that has been removed.
    #[inline]
    pub fn insert(&mut self, weight: u32, tag: Tag, mut member: Box<Member<T>>) -> u32 {
        (member.tag, member.last_task, member.weight) = (tag, 0.0, weight);
        self.members.insert(member)
    }

    /// The member must have no demand and no running task.
    #[inline]
    pub fn remove(&mut self, id: u32) -> Box<Member<T>> {
        self.members.remove(id)
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.members.get(id).map(|member| &member.value)
    }

    #[inline]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.members.get_mut(id).map(|member| &mut member.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.members.iter().map(|(id, member)| (id, &member.value))
    }

    #[inline]
    pub fn member(&self, id: u32) -> &Member<T> {
        &self.members[id]
    }

    #[inline]
    pub fn floor(&mut self, now: Time) -> Tag {
        self.advance(now);
        self.floor
    }

    pub fn set_weight(&mut self, id: u32, weight: u32, now: Time) {
        self.edit(id, now, |member, _| member.weight = weight);
    }

    /// The ready member whose turn it is.
    pub fn next(&mut self, now: Time) -> Option<u32> {
        self.advance(now);
        let newcomer = self.first_newcomer();
        let Some(id) = self.first_veteran(now) else { return newcomer };
        let veteran = &self.members[id];
        let patience = veteran.tag + veteran.last_task + veteran.cost(1);
        newcomer.filter(|&newcomer| self.members[newcomer].tag <= patience).or_else(|| {
            self.floor = self.floor.max(veteran.tag);
            Some(id)
        })
    }

    /// Starts one of a member's tasks. Its demand must then be set again.
    pub fn start(&mut self, id: u32, now: Time) -> Stint {
        let (is_newcomers, running) = self.edit(id, now, |member, floor| {
            let is_newcomer = matches!(member.standing, Standing::Newcomer(_));
            if is_newcomer {
                member.standing = Standing::Served;
            } else if member.active_weight() == 0 && member.standing == Standing::Idle {
                member.tag = member.tag.max(floor);
            }
            // A task takes a nanosecond at least, so members take turns on a clock that stands still.
            member.tag += member.cost(1);
            member.running += 1;
            member.starts = member.starts.wrapping_add(now.as_nanos());
            (is_newcomer, member.running)
        });
        self.most_running = self.most_running.max(running);
        if is_newcomers {
            self.running_newcomers += 1;
            self.floor += 1.0 / self.active_weight as Tag;
        }
        if is_newcomers { Stint::Newcomers } else { Stint::Veterans }
    }

    pub fn finish(&mut self, id: u32, stint: Stint, since: Time, now: Time) {
        self.edit(id, now, |member, _| {
            member.running -= 1;
            member.starts = member.starts.wrapping_sub(since.as_nanos());
            member.last_task = member.cost(now.nanos_since(since));
        });
        self.running_newcomers -= u32::from(stint == Stint::Newcomers);
    }

    #[inline]
    pub fn set_demand(&mut self, id: u32, demand: Demand, now: Time) {
        let member = &self.members[id];
        if member.demand() != demand || member.standing == Standing::Served {
            self.change_demand(id, demand, now);
        }
    }

    fn change_demand(&mut self, id: u32, demand: Demand, now: Time) {
        self.tickets += 1;
        let ticket = self.tickets;
        let (before, standing, tag) = self.edit(id, now, |member, floor| {
            let before = member.standing;
            member.standing = match (demand, before) {
                (Demand::None, _) => Standing::Idle,
                (Demand::Limited, _) => Standing::Limited { behind: 0.0 },
                (Demand::Ready, Standing::Idle) if member.running == 0 && member.tag <= floor => {
                    member.tag = floor;
                    Standing::Newcomer(ticket)
                }
                (Demand::Ready, Standing::Idle) => {
                    member.tag = member.tag.max(floor + member.tie_break(now));
                    Standing::Veteran(ticket)
                }
                (Demand::Ready, Standing::Limited { behind }) => {
                    member.tag = member.tag.max(floor - behind);
                    Standing::Veteran(ticket)
                }
                (Demand::Ready, _) => Standing::Veteran(ticket),
            };
            (before, member.standing, member.tag)
        });
        match standing {
            Standing::Newcomer(_) => self.newcomers.push_back((ticket, id)),
            Standing::Veteran(_) => self.veterans.push(Reverse((tag.to_bits(), ticket, id))),
            Standing::Limited { .. } if before != Standing::Idle => {
                let pace = self.first_veteran(now).map_or(self.floor, |id| self.members[id].tag);
                self.members[id].standing = Standing::Limited { behind: (pace - tag).max(0.0) };
            }
            _ => {}
        }
        self.purge();
    }

    /// Charges a member up to `now`, changes it given the floor, and keeps the sums right.
    #[inline(always)]
    fn edit<R>(&mut self, id: u32, now: Time, change: impl FnOnce(&mut Member<T>, Tag) -> R) -> R {
        self.advance(now);
        let member = &mut self.members[id];
        member.charge(now);
        self.ready -= usize::from(member.demand() == Demand::Ready);
        self.active_weight -= member.active_weight();
        let result = change(member, self.floor);
        self.ready += usize::from(member.demand() == Demand::Ready);
        self.active_weight += member.active_weight();
        result
    }

    #[inline]
    fn advance(&mut self, now: Time) {
        let time = now.nanos_since(std::mem::replace(&mut self.updated, now)) as Tag;
        if self.ready == 0 {
            self.floor += time * Tag::from(self.most_running);
        } else if self.running_newcomers > 0 {
            self.floor += time * Tag::from(self.running_newcomers) / self.active_weight as Tag;
        }
    }

    #[inline]
    fn first_newcomer(&mut self) -> Option<u32> {
        loop {
            let &(ticket, id) = self.newcomers.front()?;
            if stands(&self.members, id, Standing::Newcomer(ticket)) {
                return Some(id);
            }
            self.newcomers.pop_front();
        }
    }

    #[inline]
    fn first_veteran(&mut self, now: Time) -> Option<u32> {
        loop {
            let &Reverse((listed_at, ticket, id)) = self.veterans.peek()?;
            if !stands(&self.members, id, Standing::Veteran(ticket)) {
                self.veterans.pop();
                continue;
            }
            let member = &mut self.members[id];
            member.charge(now);
            if member.tag.to_bits() == listed_at || self.veterans.len() == 1 {
                return Some(id);
            }
            self.veterans.peek_mut()?.0.0 = member.tag.to_bits();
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
fn stands<T>(members: &Roster<Member<T>>, id: u32, standing: Standing) -> bool {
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
