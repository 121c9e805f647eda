//! Starting a worker's thread, and undoing the reservation when that fails.

use std::io;
use std::sync::Arc;

use super::context::Callee;
use super::crew::{Phase, Purpose, Seat};
use super::locked::Locked;
use super::state::{Chore, State};
use super::{Engine, RunState, cpu_meter};
use crate::base::error::{SpawnError, TaskError};
use crate::base::sync::Ordering;
use crate::base::sync::thread::{Builder, JoinHandle};
use crate::base::text::printable;
use crate::base::trace::Notice;
use crate::task::header::AtShutdown;

pub(crate) type Spawner =
    dyn Fn(Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync;

/// What the spawner is given to run. If it drops this instead, the pool hears of it.
struct Work(Option<(Arc<Engine>, Arc<Seat>)>);

impl Work {
    fn run(mut self) {
        // A spawner that ran this on its own thread would wait for itself.
        let Some((engine, seat)) =
            self.0.take_if(|(engine, _)| !engine.is_calling(Callee::Spawner))
        else {
            return;
        };
        seat.launched.wait();
        // A spawner may start the thread and still fail.
        let mut state = engine.state.lock();
        if state.crew.includes(&seat) {
            state.spawn_failed = false;
            let is_metered = state.sizing.is_some() && !engine.setup.clock.is_manual();
            drop(state);
            if let Some(file) = is_metered.then(cpu_meter::own_times_file).flatten() {
                seat.times_file.get_or_init(|| file);
            }
            engine.work(&seat);
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if let Some((engine, seat)) = self.0.take() {
            engine.lose(&seat);
        }
    }
}

fn never_ran() -> io::Error {
    io::Error::other("the spawner did not run the worker on a new thread")
}

impl Engine {
    pub(super) fn thread_name(&self, seat: &Seat) -> String {
        format!("{}-{}", printable(&self.name), seat.number)
    }

    /// Starts the thread for a reserved seat, and returns with the outcome recorded and the lock
    /// still held. On success the worker is `Arriving`, and moves only after the unlock.
    pub(super) fn launch(&self, seat: &Arc<Seat>) -> (Locked<'_>, Result<(), SpawnError>) {
        let spawned = self.spawn(seat);
        let mut state = self.lock();
        let lost = seat.lost.load(Ordering::Relaxed);
        state.chores.push(Chore::Set(seat.launched.clone()));
        let outcome = match spawned {
            Ok(thread) if !lost => {
                state.confirm(seat, thread);
                self.start_watching(&mut state);
                Ok(())
            }
            failed => {
                let error = SpawnError::new(failed.err().unwrap_or_else(never_ran));
                state.crew.unreserve(seat);
                state.note_spawn_failure(&error);
                Err(error)
            }
        };
        (state, outcome)
    }

    fn spawn(&self, seat: &Arc<Seat>) -> io::Result<JoinHandle<()>> {
        let mut builder = Builder::new().name(self.thread_name(seat));
        if let Some(size) = self.setup.stack_size {
            builder = builder.stack_size(size);
        }
        let work = Work(Some((self.shared(), seat.clone())));
        let work = move || work.run();
        let mut spawned = None;
        let spawn = || {
            spawned = Some(match &self.setup.spawner {
                Some(spawner) => spawner(builder, Box::new(work)),
                None => builder.spawn(work),
            });
        };
        self.cores.pass_on(|| self.call(Callee::Spawner, spawn));
        spawned.unwrap_or_else(|| Err(io::Error::other("the spawner panicked")))
    }

    /// The work was dropped unrun: by a spawner that failed, or by its thread's own set-up code.
    fn lose(&self, seat: &Arc<Seat>) {
        let mut state = self.lock();
        if !state.crew.includes(seat) {
            return;
        }
        if let Phase::Launching(_) = state.crew.phase(seat.id) {
            seat.lost.store(true, Ordering::Relaxed);
            return;
        }
        let error = SpawnError::new(never_ran());
        if let Some(entry) = state.crew.take_mail(seat.id, Phase::Leaving) {
            state.abandon(entry, TaskError::spawn_failed(error.clone()));
        }
        state.crew.enter(seat.id, Phase::Leaving);
        state.note_spawn_failure(&error);
        drop(state);
        self.adopt_thread();
        self.leave(seat);
    }

    /// Starts an idle worker if there are fewer than core, and returns whether it did.
    pub fn prestart(&self) -> io::Result<bool> {
        let mut state = self.lock();
        let has_use = state.run_state == RunState::Running || state.queue.len() > 0;
        if !has_use || state.crew.threads() >= state.config.core_threads {
            return Ok(false);
        }
        let seat = state.crew.reserve(Purpose::Spare);
        drop(state);
        let (state, outcome) = self.launch(&seat);
        drop(state);
        outcome.map(|()| true).map_err(io::Error::from)
    }
}

impl State {
    pub(super) fn confirm(&mut self, seat: &Seat, thread: JoinHandle<()>) {
        self.crew.confirm(seat.id, thread);
        self.stats.largest_threads = self.stats.largest_threads.max(self.crew.alive());
        // Workers within the core sleep with no deadline. Now they may retire, and must set one.
        if self.crew.threads() > self.config.core_threads {
            self.chores.extend(self.crew.idle_parkers().map(Chore::Unpark));
        }
    }

    pub(super) fn count_spawn_failure(&mut self, error: &SpawnError) {
        self.stats.spawn_failures += 1;
        self.emit(Notice::SpawnFailed(error.clone()));
    }

    fn note_spawn_failure(&mut self, error: &SpawnError) {
        self.chores.push(Chore::Dispose(error.clone()));
        self.count_spawn_failure(error);
        self.spawn_failed = true;
        if self.crew.threads() == 0 {
            while let Some(entry) = self.queue.pop() {
                self.abandon(entry, TaskError::spawn_failed(error.clone()));
            }
            self.refuse_waiters(AtShutdown::Resolve, || TaskError::spawn_failed(error.clone()));
        }
    }
}
