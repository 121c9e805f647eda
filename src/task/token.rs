//! Cancelling many tasks at once.
//!
//! Children and tasks keep their token alive, and take themselves off its list as they go.

use std::cmp::Reverse;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, mem};

use crate::sync::Mutex;
use crate::sync::{AtomicBool, Ordering};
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
    is_cancelled: AtomicBool,
    members: Mutex<Table<Member>>,
    parent: OnceLock<Tie>,
}

enum Member {
    Child(Weak<Node>),
    /// With its place in the order in which all work was tied.
    Work(u64, Box<dyn Cancellable>),
}

/// Something tied to a token. Its methods are called with no lock held, and do not unwind.
pub(crate) trait Cancellable: Send {
    /// Keeps it from starting.
    fn prevent(&self);

    fn interrupt(&self);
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
        let child = Self::new();
        match self.add(Member::Child(Arc::downgrade(&child.0))) {
            Some(tie) => _ = child.0.parent.set(tie),
            None => child.cancel(),
        }
        child
    }

    /// Does what [`TaskHandle::cancel`](crate::TaskHandle::cancel) does, for all that is tied to
    /// this token and its children, now or later.
    pub fn cancel(&self) {
        let (mut nodes, mut work) = (vec![self.0.clone()], Vec::new());
        while let Some(node) = nodes.pop() {
            for member in node.cancel().into_values() {
                match member {
                    Member::Child(child) => nodes.extend(child.upgrade()),
                    Member::Work(serial, it) => work.push((serial, it)),
                }
            }
        }
        // The latest first and the interrupts last, so that stopping one does not let another start.
        work.sort_unstable_by_key(|(serial, _)| Reverse(*serial));
        work.iter().for_each(|(_, it)| it.prevent());
        work.iter().for_each(|(_, it)| it.interrupt());
    }

    /// Whether this token, or one of its ancestors, has been cancelled.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::Acquire)
    }

    /// `None` if the token is cancelled.
    pub(crate) fn tie(&self, work: impl Cancellable + 'static) -> Option<Tie> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        self.add(Member::Work(SERIAL.fetch_add(1, Ordering::Relaxed), Box::new(work)))
    }

    fn add(&self, member: Member) -> Option<Tie> {
        let mut members = self.0.members.lock();
        (!self.is_cancelled()).then(|| Tie { node: self.0.clone(), id: members.insert(member) })
    }
}

impl Node {
    fn cancel(&self) -> Table<Member> {
        let mut members = self.members.lock();
        self.is_cancelled.store(true, Ordering::Release);
        mem::take(&mut members)
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        let mut members = self.node.members.lock();
        let is_listed = !self.node.is_cancelled.load(Ordering::Relaxed);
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
