//! Tasks that wait for other tasks, and the edges that lead to them.
//!
//! An input of the same pool is *followed*: it ends under the pool's lock, and its dependants are
//! released in the same hold. Its edges form a ring that its header points to. An input of another
//! pool is watched by a waker.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::effects::Effects;
use crate::event::{Event, Watch};
use crate::table::Table;
use crate::task::cell::{AnyCell, Header, Place};
use crate::task::home::Home;
use crate::task::record::Task;
use crate::task::route::FlowId;

pub(crate) type DependantId = u32;
pub(crate) type EdgeId = u32;

/// What a dependant needs of its inputs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Values,
    /// It runs however they end.
    Outcomes,
}

pub(crate) struct Dependant {
    pub task: Task,
    pub needs: Needs,
    pub start_within: Option<Duration>,
}

pub(crate) struct Input {
    pub cell: Arc<dyn AnyCell>,
    /// Its pool, if that is another.
    pub abroad: Option<Arc<dyn Home>>,
}

struct Blocked {
    dependant: Dependant,
    /// Its inputs that have not ended.
    unfinished: u32,
    last_edge: Option<EdgeId>,
    /// What joining workers wait on.
    unblocked: Option<Arc<Event>>,
}

struct Edge {
    dependant: DependantId,
    /// The edge before it to the same dependant.
    sibling: Option<EdgeId>,
    /// `None` once it has ended. Never the last reference, since the dependant has a handle.
    input: Option<Arc<dyn AnyCell>>,
    /// Its neighbours in the ring of an input of this pool.
    ring: [EdgeId; 2],
    abroad: Option<Box<(Arc<dyn Home>, Watch)>>,
}

const PREVIOUS: usize = 0;
const NEXT: usize = 1;

#[derive(Default)]
pub(crate) struct Dependants {
    blocked: Table<Blocked>,
    edges: Table<Edge>,
    /// So that cancelling a lane or key looks at no others. The pool's own lane cannot be cancelled, and is left out.
    by_flow: BTreeSet<(FlowId, DependantId)>,
    /// The tasks whose place is `Leaving`.
    leaving: usize,
}

impl Dependants {
    /// How many wait for their inputs.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.blocked.len()
    }

    /// How many followed tasks are being resolved unrun.
    #[inline(always)]
    pub fn leaving(&self) -> usize {
        self.leaving
    }

    pub fn ids(&self) -> Vec<DependantId> {
        self.blocked.iter().map(|(id, _)| id).collect()
    }

    pub fn of_flow(&self, flow: FlowId) -> impl Iterator<Item = (DependantId, &Task)> {
        let ids = self.by_flow.range((flow, 0)..=(flow, DependantId::MAX));
        ids.map(|&(_, id)| (id, &self.blocked[id].dependant.task))
    }

    #[inline]
    pub fn needs(&self, id: DependantId) -> Needs {
        self.blocked[id].dependant.needs
    }

    #[inline]
    pub fn has_all_inputs(&self, id: DependantId) -> bool {
        self.blocked[id].unfinished == 0
    }

    /// The task must have a cell.
    #[inline]
    pub fn insert(&mut self, flow: FlowId, dependant: Dependant) -> DependantId {
        let id = self.blocked.next_id();
        dependant.task.file_under(Place::Blocked, id.into());
        if flow != FlowId::OWN {
            self.by_flow.insert((flow, id));
        }
        self.blocked.insert(Blocked { dependant, unfinished: 0, last_edge: None, unblocked: None })
    }

    /// Makes a dependant wait for `input`, or gives that back if it has ended.
    /// `messenger` makes the waker that will have [`end_edge`](Self::end_edge) called.
    pub fn add_edge(
        &mut self,
        dependant: DependantId,
        Input { cell, abroad }: Input,
        messenger: impl FnOnce(EdgeId) -> Waker,
    ) -> Poll<Arc<dyn AnyCell>> {
        let (id, input) = (self.edges.next_id(), cell.header());
        let mut abroad = abroad.map(|home| Box::new((home, Watch::default())));
        let has_ended = match &mut abroad {
            Some(abroad) => input.ended().poll(&mut abroad.1, &messenger(id)),
            None => input.follow(),
        };
        if has_ended.is_ready() {
            return Poll::Ready(cell);
        }
        let ring = if abroad.is_some() { [id; 2] } else { self.join_ring(input, id) };
        let blocked = &mut self.blocked[dependant];
        blocked.unfinished += 1;
        let sibling = blocked.last_edge.replace(id);
        self.edges.insert(Edge { dependant, sibling, input: Some(cell), ring, abroad });
        Poll::Pending
    }

    fn join_ring(&mut self, input: &Header, id: EdgeId) -> [EdgeId; 2] {
        if input.place() == Place::InHand {
            self.let_go(input);
        }
        let Some(first) = input.first_edge() else {
            input.set_first_edge(Some(id));
            return [id; 2];
        };
        let last = std::mem::replace(&mut self.edges[first].ring[PREVIOUS], id);
        self.edges[last].ring[NEXT] = id;
        [last, first]
    }

    /// Stops an edge waiting, if it does, and gives its input.
    #[inline]
    fn cut(&mut self, id: EdgeId) -> Option<Arc<dyn AnyCell>> {
        let edge = &mut self.edges[id];
        let (cell, [previous, next]) = (edge.input.take()?, edge.ring);
        self.blocked[edge.dependant].unfinished -= 1;
        if let Some(mut abroad) = edge.abroad.take() {
            cell.header().unwatch(&mut abroad.1);
            return Some(cell);
        }
        self.edges[previous].ring[NEXT] = next;
        self.edges[next].ring[PREVIOUS] = previous;
        if cell.header().first_edge() == Some(id) {
            cell.header().set_first_edge(Some(next).filter(|&next| next != id));
        }
        Some(cell)
    }

    /// Cuts an edge whose input has ended. A late call, for an edge that has gone, does no harm.
    #[inline]
    pub fn end_edge(&mut self, id: EdgeId) -> Option<(DependantId, Arc<dyn AnyCell>)> {
        let edge = self.edges.get(id)?;
        edge.input.as_ref().filter(|input| input.header().is_done())?;
        Some((edge.dependant, self.cut(id)?))
    }

    #[inline]
    pub fn remove(&mut self, id: DependantId, effects: &mut Effects) -> Dependant {
        let (mut next, has_all_inputs) = (self.blocked[id].last_edge, self.has_all_inputs(id));
        while let Some(edge) = next {
            if !has_all_inputs {
                self.cut(edge);
            }
            next = self.edges.remove(edge).sibling;
        }
        let Blocked { dependant, mut unblocked, .. } = self.blocked.remove(id);
        effects.signal(&mut unblocked);
        if let Some(header) = dependant.task.header() {
            self.by_flow.remove(&(header.flow(), id));
        }
        dependant
    }

    /// A dependant's unfinished inputs, last first, and what is set when it stops waiting for them.
    pub fn watch(&mut self, id: DependantId) -> (Vec<Input>, Arc<Event>) {
        let edge = |id: Option<EdgeId>| id.map(|id| &self.edges[id]);
        let edges = std::iter::successors(edge(self.blocked[id].last_edge), |it| edge(it.sibling));
        let inputs = edges.filter_map(|Edge { input, abroad, .. }| {
            Some(Input { cell: input.clone()?, abroad: abroad.as_ref().map(|it| it.0.clone()) })
        });
        (inputs.collect(), self.blocked[id].unblocked.get_or_insert_default().clone())
    }

    /// Notes that a task leaves the pool, to be resolved unrun outside the lock.
    pub fn let_go(&mut self, task: &Header) {
        let is_followed = task.is_followed();
        self.leaving += usize::from(is_followed);
        task.move_to(if is_followed { Place::Leaving } else { Place::InHand });
    }

    /// Notes that a followed task has been resolved.
    pub fn settle(&mut self, task: &Header) {
        if task.place() == Place::Leaving {
            self.leaving -= 1;
            task.move_to(Place::InHand);
        }
    }
}
