//! Waiting for tasks on a thread that they may be waiting for: it runs them and what they need, and no others.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::task::{Poll, Waker};

use super::cell::Header;
use super::home::{Help, Home, Obstacle, OnDeadlock, TaskRef};
use super::obstacles::Obstructed;
use crate::context::role;
use crate::event::{self, Event, Watch};
use crate::sync::thread::{self, ThreadId};
use crate::time::clock::{Clock, Time};

/// Tasks that a thread waits for together. Each has a number, and later ones have higher numbers.
pub(crate) trait Group {
    /// Whether the wait is over. If not, `waker` only unparks this thread.
    fn poll(&mut self, waker: &Waker) -> Poll<()>;

    /// The first member whose number is at least this.
    fn member_from(&self, number: u64) -> Option<Member<'_>>;

    /// How many members there are, if the end of any one of them ends the wait.
    fn alternatives(&self) -> usize {
        1
    }
}

pub(crate) struct Member<'a> {
    pub number: u64,
    pub task: &'a Header,
    pub home: &'a dyn Home,
}

/// Remembers which of a group's members a thread has offered its help to.
#[derive(Default)]
pub(crate) struct Joiner {
    thread: Option<ThreadId>,
    /// The members from this number on have had no offer.
    next: u64,
    /// Inputs that have had no offer. The last is the furthest from a member.
    inputs: Vec<Awaited>,
    /// The timers among the others, by when to offer again and then by arrival.
    timers: BTreeMap<(Time, u64), Awaited>,
    arrivals: u64,
    /// Those that a limit, a pause or an input holds back.
    obstructed: Obstructed<Awaited>,
    /// Those that cannot start while this thread waits.
    impossible: Vec<Awaited>,
    /// Those to offer again now, with what held them all.
    retries: Option<(Obstacle, VecDeque<Awaited>)>,
}

/// A task that the wait depends on.
enum Awaited {
    Member(u64),
    /// With the member that waits for it.
    Input(TaskRef, u64),
}

impl Awaited {
    fn member(&self) -> u64 {
        let (Self::Member(number) | Self::Input(_, number)) = self;
        *number
    }

    /// `None` for a member that has left its group.
    fn find<'a>(&'a self, group: &'a impl Group) -> Option<(&'a Header, &'a dyn Home)> {
        match self {
            Self::Member(number) => group
                .member_from(*number)
                .filter(|it| it.number == *number)
                .map(|it| (it.task, it.home)),
            Self::Input(input, _) => Some((input.cell.header(), &*input.home)),
        }
    }
}

/// What a thread does next, while it waits.
enum Next {
    Poll,
    SleepUntil(Time),
}

impl Joiner {
    /// Runs members, or else sleeps, until the group is ready. Returns `false` if `deadline` comes first.
    pub fn wait(&mut self, group: &mut impl Group, deadline: Time) -> bool {
        let clock = Clock::of_thread();
        let helps = role::any_tasks_depend_on_caller();
        if helps && self.thread != Some(thread::current().id()) {
            *self = Self { thread: Some(thread::current().id()), ..Self::default() };
        }
        let (parker, waker) = event::parker();
        self.obstructed.wake_with(&waker);
        // This may be another task than the one that waited last.
        self.inputs.extend(self.impossible.drain(..).rev());
        while group.poll(&waker).is_pending() {
            if clock.has_passed(deadline) {
                return false;
            }
            match if helps { self.help_one(group) } else { Next::SleepUntil(Time::NEVER) } {
                Next::Poll => {}
                Next::SleepUntil(next_offer) => clock.park(&parker, deadline.min(next_offer)),
            }
        }
        true
    }

    fn help_one(&mut self, group: &impl Group) -> Next {
        loop {
            let retry = self.next_retry();
            let last_obstacle = self.retries.as_ref().filter(|_| retry.is_some()).map(|it| it.0);
            let awaited = retry.or_else(|| self.due_timer(group));
            let Some(awaited) = awaited.or_else(|| self.newcomer(group)) else { break };
            let Some((task, home)) = awaited.find(group) else { continue };
            let on_deadlock =
                if group.alternatives() > 1 { OnDeadlock::Report } else { OnDeadlock::Resolve };
            match home.help(task, on_deadlock) {
                Help::Impossible => self.impossible.push(awaited),
                Help::Ran => return Next::Poll,
                Help::RanAnother => {
                    self.retries
                        .get_or_insert((Obstacle::Key, VecDeque::new()))
                        .1
                        .push_front(awaited);
                    return Next::Poll;
                }
                Help::NotNeeded => {}
                Help::NotBefore(due) => {
                    self.arrivals += 1;
                    self.timers.insert((due, self.arrivals), awaited);
                }
                Help::Obstructed(obstacle, event) => {
                    // What still holds the first holds the others too, so they need not ask.
                    let others = self.retries.take_if(|_| last_obstacle == Some(obstacle));
                    let mut tasks = others.map_or(VecDeque::new(), |(_, tasks)| tasks);
                    tasks.push_front(awaited);
                    self.obstructed.add(obstacle, event, tasks);
                }
                // It has been reached by another path.
                Help::Blocked(_, event)
                    if self.obstructed.waits_for(&event, |other| {
                        on_deadlock == OnDeadlock::Resolve || other.member() == awaited.member()
                    }) => {}
                Help::Blocked(inputs, event) => {
                    self.inputs
                        .extend(inputs.into_iter().map(|it| Awaited::Input(it, awaited.member())));
                    self.obstructed.add(Obstacle::Inputs, event, [awaited].into());
                }
            }
        }
        // Only if every member is stuck does one have to fail.
        self.impossible.retain(|it| it.find(group).is_some_and(|(task, _)| !task.is_done()));
        let stuck = BTreeSet::from_iter(self.impossible.iter().map(Awaited::member));
        if stuck.len() >= group.alternatives() {
            if let Some((task, home)) = self.impossible.remove(0).find(group) {
                home.help(task, OnDeadlock::Resolve);
            }
            return Next::Poll;
        }
        Next::SleepUntil(self.timers.first_key_value().map_or(Time::NEVER, |((due, _), _)| *due))
    }

    fn newcomer(&mut self, group: &impl Group) -> Option<Awaited> {
        self.inputs.pop().or_else(|| {
            let number = group.member_from(self.next)?.number;
            self.next = number + 1;
            Some(Awaited::Member(number))
        })
    }

    fn next_retry(&mut self) -> Option<Awaited> {
        loop {
            if let Some(awaited) = self.retries.as_mut().and_then(|it| it.1.pop_front()) {
                return Some(awaited);
            }
            self.retries = None;
            self.retries = Some(self.obstructed.take_released()?);
        }
    }

    /// A timer that is due, or has left the group.
    fn due_timer(&mut self, group: &impl Group) -> Option<Awaited> {
        let first = self.timers.first_entry()?;
        let home = first.get().find(group).map(|(_, home)| home);
        home.is_none_or(|home| home.clock().has_passed(first.key().0)).then(|| first.remove())
    }
}

/// Blocks until `task` has ended, and runs it if that falls to this thread.
pub(crate) fn join(task: &Header, home: &dyn Home) {
    match role::any_tasks_depend_on_caller().then(|| home.help(task, OnDeadlock::Resolve)) {
        None | Some(Help::Ran | Help::NotNeeded) => task.wait(),
        Some(_) => {
            let mut alone = Alone { task, home, watch: Watch::default() };
            Joiner::default().wait(&mut alone, Time::NEVER);
        }
    }
}

/// [`join`], which also returns once `event` is set.
pub(crate) fn join_until(task: &Header, home: &dyn Home, event: &Event) {
    let alone = Alone { task, home, watch: Watch::default() };
    let mut either = Either { alone, event, watch: Watch::default() };
    Joiner::default().wait(&mut either, Time::NEVER);
    event.unwatch(&mut either.watch);
    task.unwatch(&mut either.alone.watch);
}

struct Either<'a> {
    alone: Alone<'a>,
    event: &'a Event,
    watch: Watch,
}

impl Group for Either<'_> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        match self.event.poll_parker(&mut self.watch, waker) {
            Poll::Pending => self.alone.poll(waker),
            ready => ready,
        }
    }

    fn member_from(&self, number: u64) -> Option<Member<'_>> {
        self.alone.member_from(number)
    }
}

struct Alone<'a> {
    task: &'a Header,
    home: &'a dyn Home,
    watch: Watch,
}

impl Group for Alone<'_> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        self.task.ended().poll_parker(&mut self.watch, waker)
    }

    fn member_from(&self, number: u64) -> Option<Member<'_>> {
        (number == 0).then_some(Member { number, task: self.task, home: self.home })
    }
}
