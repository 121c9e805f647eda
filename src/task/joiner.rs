//! Waiting for tasks on a thread that they may be waiting for: it runs them, and no others.

use std::collections::{BTreeSet, VecDeque};
use std::task::{Poll, Waker};

use super::cell::Header;
use super::held::HeldBack;
use super::home::{Help, Hold, Home};
use crate::base::clock::{Clock, Time};
use crate::base::context;
use crate::base::event::{self, Watch};
use crate::base::sync::thread::{self, ThreadId};

/// Tasks that a thread waits for together. Each has a number, and later ones have higher numbers.
pub(crate) trait Group {
    /// Whether the wait is over. If not, `waker` only unparks this thread.
    fn poll(&mut self, waker: &Waker) -> Poll<()>;

    /// The first member whose number is at least this.
    fn member_from(&self, number: u64) -> Option<Member<'_>>;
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
    /// The timers among the others, by when to offer again.
    timers: BTreeSet<(Time, u64)>,
    /// Those that a limit or a pause holds back.
    held: HeldBack<u64>,
    /// Those to offer again now, with what held them all.
    retries: Option<(Hold, VecDeque<u64>)>,
}

/// What a thread does next, while it waits.
enum Next {
    Poll,
    SleepUntil(Time),
}

impl Joiner {
    /// Runs members, or else sleeps, until the group is ready. Returns `false` if `deadline` comes first.
    pub fn wait(&mut self, group: &mut impl Group, clock: &Clock, deadline: Time) -> bool {
        let helps = context::any_tasks_depend_on_caller();
        if helps && self.thread != Some(thread::current().id()) {
            *self = Self { thread: Some(thread::current().id()), ..Self::default() };
        }
        let (parker, waker) = event::parker();
        self.held.wake_with(&waker);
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
            let retry = self.next_retry(group);
            let was_held = self.retries.as_ref().filter(|_| retry.is_some()).map(|it| it.0);
            let member = retry.or_else(|| self.due_timer(group));
            let Some(member) = member.or_else(|| group.member_from(self.next)) else { break };
            self.next = self.next.max(member.number + 1);
            match member.home.help(member.task) {
                Help::Ran => return Next::Poll,
                Help::RanAnother => {
                    self.retries
                        .get_or_insert((Hold::Key, VecDeque::new()))
                        .1
                        .push_front(member.number);
                    return Next::Poll;
                }
                Help::NotNeeded => {}
                Help::NotBefore(due) => _ = self.timers.insert((due, member.number)),
                Help::Held(hold, event) => {
                    // What still holds the first holds the others too, so they need not ask.
                    let others = self.retries.take_if(|_| was_held == Some(hold));
                    let mut numbers = others.map_or(VecDeque::new(), |(_, numbers)| numbers);
                    numbers.push_front(member.number);
                    self.held.add(hold, event, numbers);
                }
            }
        }
        Next::SleepUntil(self.timers.first().map_or(Time::NEVER, |&(due, _)| due))
    }

    fn next_retry<'a>(&mut self, group: &'a impl Group) -> Option<Member<'a>> {
        loop {
            let Some(number) = self.retries.as_mut().and_then(|it| it.1.pop_front()) else {
                self.retries = None;
                self.retries = Some(self.held.take_released()?);
                continue;
            };
            if let Some(member) = group.member_from(number).filter(|it| it.number == number) {
                return Some(member);
            }
        }
    }

    fn due_timer<'a>(&mut self, group: &'a impl Group) -> Option<Member<'a>> {
        loop {
            let &(due, number) = self.timers.first()?;
            let timer = group.member_from(number).filter(|member| member.number == number);
            if timer.as_ref().is_some_and(|timer| !timer.home.clock().has_passed(due)) {
                return None;
            }
            self.timers.pop_first();
            if timer.is_some() {
                return timer;
            }
        }
    }
}

/// Blocks until `task` has ended, and runs it if that falls to this thread.
pub(crate) fn join(task: &Header, home: &dyn Home) {
    match context::any_tasks_depend_on_caller().then(|| home.help(task)) {
        None | Some(Help::Ran | Help::NotNeeded) => task.done.wait(),
        Some(_) => {
            let mut alone = Alone { task, home, watch: Watch::default() };
            Joiner::default().wait(&mut alone, home.clock(), Time::NEVER);
        }
    }
}

struct Alone<'a> {
    task: &'a Header,
    home: &'a dyn Home,
    watch: Watch,
}

impl Group for Alone<'_> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        self.task.done.poll_parker(&mut self.watch, waker)
    }

    fn member_from(&self, number: u64) -> Option<Member<'_>> {
        (number == 0).then_some(Member { number, task: self.task, home: self.home })
    }
}
