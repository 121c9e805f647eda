//! Cancelling many tasks at once.
//!
//! Children and tasks keep their token alive, and take themselves off its list as they go.
//!
//! A cancellation marks a tree from the top down. While it does, a token also asks its ancestors,
//! so the whole tree reads as cancelled from the moment that the top is marked.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, iter, mem};

use super::wave::{Cancellable, Wave};
use crate::sync::{AtomicBool, AtomicUsize, Mutex, Ordering};
use crate::table::Table;

/// Cancels a tree of work: every task, timer and series [tied](crate::TaskBuilder::cancel_with)
/// to it or to its children, in any pool.
///
/// Clones are the same token. Dropping one cancels nothing.
///
/// ```
/// use shiftwork::{CancelToken, ErrorKind, ThreadPool};
/// use std::time::Duration;
///
/// let (pool, request) = (ThreadPool::single(), CancelToken::new());
/// let retry = pool.task().cancel_with(&request.child()).schedule(Duration::from_secs(60), || ())?;
/// request.cancel();
/// assert_eq!(retry.join().unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Default)]
pub struct CancelToken(Arc<Node>);

#[derive(Default)]
struct Node {
    /// Set under the lock of `members`, which is empty from then on.
    is_marked: AtomicBool,
    /// How many threads are marking some part of its tree.
    markers: Arc<AtomicUsize>,
    members: Mutex<Table<Member>>,
    parent: OnceLock<Tie>,
}

enum Member {
    Child(Weak<Node>),
    /// With its place in the order in which all work was tied.
    Work(u64, Box<dyn Cancellable>),
}

/// A place on a token's list.
pub(crate) struct Tie {
    node: Arc<Node>,
    id: u32,
}

impl CancelToken {
    /// A token with no parent.
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled when this one is, even if this one has been dropped.
    /// Cancelling the child leaves this one alone.
    pub fn child(&self) -> Self {
        let (is_marked, members, parent) = Default::default();
        let child =
            Self(Arc::new(Node { is_marked, markers: self.0.markers.clone(), members, parent }));
        match self.add(Member::Child(Arc::downgrade(&child.0))) {
            Some(tie) => _ = child.0.parent.set(tie),
            None => drop(child.0.mark()),
        }
        child
    }

    /// Does what [`TaskHandle::cancel`](crate::TaskHandle::cancel) does, for all that is tied to
    /// this token and its children, now or later.
    ///
    /// It withdraws the queued tasks, then raises the interrupts of those that are running, and only then drops closures.
    pub fn cancel(&self) {
        Wave::from_token(self.clone());
    }

    /// Whether this token, or one of its ancestors, has been cancelled. From then on, no task that
    /// is tied to it leaves a queue to run, and any other finds its [interrupt](crate::interrupt) raised.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        let is_marked = |node: &Node| node.is_marked.load(Ordering::Acquire);
        if self.0.markers.load(Ordering::Acquire) == 0 {
            return is_marked(&self.0);
        }
        iter::successors(Some(&*self.0), |node| Some(&*node.parent.get()?.node)).any(is_marked)
    }

    /// Marks this token and its descendants, and adds what was tied to them to `work`.
    pub(super) fn mark(&self, work: &mut Vec<(u64, Box<dyn Cancellable>)>) {
        self.0.markers.fetch_add(1, Ordering::AcqRel);
        let mut nodes = vec![self.0.clone()];
        while let Some(node) = nodes.pop() {
            for member in node.mark().into_values() {
                match member {
                    Member::Child(child) => nodes.extend(child.upgrade()),
                    Member::Work(serial, it) => work.push((serial, it)),
                }
            }
        }
        self.0.markers.fetch_sub(1, Ordering::AcqRel);
    }

    /// `None` if the token is marked.
    pub(super) fn tie(&self, work: Box<dyn Cancellable>) -> Option<Tie> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        self.add(Member::Work(SERIAL.fetch_add(1, Ordering::Relaxed), work))
    }

    fn add(&self, member: Member) -> Option<Tie> {
        let mut members = self.0.members.lock();
        let is_open = !self.0.is_marked.load(Ordering::Relaxed);
        is_open.then(|| Tie { node: self.0.clone(), id: members.insert(member) })
    }
}

impl Node {
    fn mark(&self) -> Table<Member> {
        let mut members = self.members.lock();
        self.is_marked.store(true, Ordering::Release);
        mem::take(&mut members)
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        let mut members = self.node.members.lock();
        let is_listed = !self.node.is_marked.load(Ordering::Relaxed);
        let member = is_listed.then(|| members.remove(self.id));
        drop((members, member));
    }
}

impl Drop for Node {
    /// In a loop, since a line of ancestors may be long.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(parent) = next.map(|tie| tie.node.clone()) {
            next = Arc::into_inner(parent).and_then(|mut parent| parent.parent.take());
        }
    }
}

// No user code runs while a token is half changed.
impl UnwindSafe for CancelToken {}
impl RefUnwindSafe for CancelToken {}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("cancelled", &self.is_cancelled()).finish()
    }
}
