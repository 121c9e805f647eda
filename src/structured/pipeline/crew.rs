//! The runners: scoped tasks that call a pipeline's stages for as long as there is work, and nobody else waits.

use std::cell::Cell;
use std::mem;
use std::panic::resume_unwind;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::board::{Board, Caller, Claim, Failure, Orders, RunnerId};
use super::pace::{Duty, Pace};
use crate::context::contain::{Payload, catch};
use crate::engine::core::Engine;
use crate::engine::outlook::{Outlook, outlook};
use crate::engine::overflow::WhenFull;
use crate::error::ErrorKind;
use crate::structured::scope::Scope;
use crate::sync::thread::{self, ThreadId};
use crate::sync::{AtomicBool, Mutex, Ordering};
use crate::task::frame::{self, Interrupt, Urgency};
use crate::task::home::Home;
use crate::task::label::Options;
use crate::task::wave::Wave;

/// One run of a pipeline.
pub(super) struct Site<'a, E> {
    pub engine: &'a Engine,
    pub options: &'a Options,
    /// That of the whole pipeline, which reaches its runners and its iterator.
    pub interrupt: &'a Arc<Interrupt>,
    pub iterators_interrupt: Arc<Interrupt>,
    /// Nothing more is to be read.
    pub has_failed: AtomicBool,
    /// No more calls are to start.
    pub is_over: AtomicBool,
    pub caller: Caller,
    pub reader: ThreadId,
    pub board: CachePadded<Mutex<Board<'a, E>>>,
}

impl<E> Site<'_, E> {
    /// What has ended the pipeline from outside, if anything has.
    #[inline]
    pub fn halt(&self) -> Option<ErrorKind> {
        // `shutdown_now` stops the pool and then cancels, so this looks in the other order.
        let cancelled = self.interrupt.is_cancelled().then_some(ErrorKind::Cancelled);
        self.engine.is_stopped.load(Ordering::Acquire).then_some(ErrorKind::ShutDown).or(cancelled)
    }

    fn outlook(&self) -> Outlook {
        outlook(self.engine, self.options.route.as_ref())
    }

    fn is_readers_worker(&self) -> bool {
        self.caller == Caller::Worker && thread::current().id() == self.reader
    }

    pub fn report_panic(&self, payload: Payload) {
        self.engine.report_panic(self.options.label.name.as_deref(), payload);
    }
}

/// The way to a pipeline's board, for whoever may have to launch a runner.
pub(super) struct Crew<'scope, 'env, 'a, E> {
    pub site: &'env Site<'a, E>,
    pub scope: &'scope Scope<'scope, 'env>,
}

impl<E> Copy for Crew<'_, '_, '_, E> {}

impl<E> Clone for Crew<'_, '_, '_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, E: Send> Crew<'_, '_, 'a, E> {
    /// Changes the board, and does what that calls for.
    pub fn with_board<R>(self, change: impl FnOnce(&mut Board<'a, E>) -> R) -> R {
        let mut board = self.site.board.lock_briefly();
        let result = change(&mut board);
        let Orders { launch, wake } = board.reconcile();
        drop(board);
        wake.inspect(|event| event.set());
        launch.inspect(|&id| self.launch(id, WhenFull::JoinLine));
        result
    }

    pub fn launch(self, id: RunnerId, when_full: WhenFull) {
        let runner = Runner { crew: self, id };
        let handle = self.scope.launch_detached(move || runner.run(), when_full);
        drop(self.with_board(|board| board.file(id, handle)));
    }

    /// Ends the pipeline at once.
    pub fn end(self, failure: Failure<E>) {
        let displaced = self.with_board(|board| board.end(failure));
        self.site.is_over.store(true, Ordering::Release);
        self.announce(self.site.interrupt, Vec::new(), displaced);
    }

    /// Ends the pipeline after the items before this one.
    fn fail_item(self, position: u64, failure: Failure<E>) {
        let mut raised = Vec::new();
        let displaced = self.with_board(|board| board.fail_item(position, failure, &mut raised));
        self.announce(&self.site.iterators_interrupt, raised, displaced);
    }

    fn announce(
        self,
        interrupt: &Arc<Interrupt>,
        mut raised: Vec<Arc<Interrupt>>,
        displaced: Option<Failure<E>>,
    ) {
        self.site.has_failed.store(true, Ordering::Release);
        raised.extend(interrupt.raise(Urgency::Asked).then(|| interrupt.clone()));
        raised.into_iter().for_each(Wave::from_interrupt);
        catch(|| drop(displaced)).unwrap_or_else(|payload| self.site.report_panic(payload));
    }

    /// Ends the pipeline if something from outside has, or has cancelled this runner.
    fn heed(self, duty: &Duty) {
        let cancelled = duty.is_cancelled().then_some(ErrorKind::Cancelled);
        if let Some(kind) = self.site.halt().or(cancelled) {
            self.end(Failure::Pool(kind.into()));
        }
    }
}

/// A runner that has not started. If it is dropped, the board hears of it.
struct Runner<'scope, 'env, 'a, E: Send> {
    crew: Crew<'scope, 'env, 'a, E>,
    id: RunnerId,
}

impl<E: Send> Drop for Runner<'_, '_, '_, E> {
    fn drop(&mut self) {
        self.crew.with_board(|board| board.lose(self.id));
    }
}

/// What a runner does after a batch.
enum Next<'a, E> {
    Run(Claim<'a, E>),
    /// It has left the board.
    End,
    /// It would go on, but the pool is shutting down.
    Refuse,
}

impl<'a, E: Send> Runner<'_, '_, 'a, E> {
    fn run(self) {
        let Self { crew, id } = self;
        mem::forget(self);
        let site = crew.site;
        let last_max = Cell::new(None);
        let is_undisturbed = || {
            !site.is_readers_worker()
                && last_max.get().is_some_and(|max| site.outlook().is_calm(max))
        };
        let duty = &Duty::new(frame::current_interrupt());
        let mut pace = Pace::new(duty, &site.is_over, &is_undisturbed);
        let mut next = crew.with_board(|board| {
            board.arrive();
            Self::claim(board, duty)
        });
        let mut panic = None;
        while let Next::Run(mut claim) = next {
            pace.begin_batch(claim.stride);
            let outcome = catch(|| claim.batch.run(&mut pace));
            // Whatever came from outside is first, since it may be why a stage has failed.
            crew.heed(duty);
            match outcome {
                Ok(Ok(())) => {}
                Ok(Err(error)) => crew.fail_item(claim.batch.position(), Failure::Stage(error)),
                Err(payload) => {
                    panic = Some(payload);
                    // Its handle carries the panic, so it must end.
                    _ = duty.relieve().map(Wave::from_interrupt);
                    crew.fail_item(claim.batch.position(), Failure::Runner(id));
                }
            }
            let timing = pace.end_batch();
            let outlook = pace.renew_slice().then(|| site.outlook());
            outlook.as_ref().inspect(|outlook| last_max.set(Some(outlook.max_threads)));
            next = crew.with_board(|board| {
                board.hand_in(claim, timing);
                Self::carry_on(site, board, duty, outlook)
            });
        }
        if let Next::Refuse = next {
            crew.end(Failure::Pool(ErrorKind::ShutDown.into()));
            crew.with_board(Board::leave);
        }
        // A `cancel_all` since the last look may have come too early to find this runner's successor.
        crew.heed(duty);
        // The pool counts the panic. If it was not the earliest failure, nobody collects it.
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
    }

    fn claim(board: &mut Board<'a, E>, duty: &Arc<Duty>) -> Next<'a, E> {
        board.claim(duty).map_or_else(|| Self::leave(board), Next::Run)
    }

    /// If work is left, the board launches another runner, which goes to the back of the pool's line.
    fn leave(board: &mut Board<'a, E>) -> Next<'a, E> {
        board.leave();
        Next::End
    }

    /// There is an `outlook` once in each slice.
    fn carry_on(
        site: &Site<'a, E>,
        board: &mut Board<'a, E>,
        duty: &Arc<Duty>,
        outlook: Option<Outlook>,
    ) -> Next<'a, E> {
        // The reader's worker would be of no use to others.
        if site.is_readers_worker() {
            return if board.misses_reader() {
                Self::leave(board)
            } else {
                Self::claim(board, duty)
            };
        }
        let Some(outlook) = outlook else { return Self::claim(board, duty) };
        board.set_most_runners(outlook.max_threads);
        if outlook.is_shut_down && site.caller == Caller::Outsider && board.has_work() {
            Next::Refuse
        } else if outlook.wants_worker_back || outlook.waiting > board.own_waiting() {
            Self::leave(board)
        } else {
            Self::claim(board, duty)
        }
    }
}
