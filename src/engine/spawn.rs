//! Starting a worker's thread, and undoing the reservation when that fails.

use std::io;
use std::sync::Arc;

use super::core::{Engine, Locked};
use super::{cpu_meter, timer_thread, worker};
use crate::context::role::WorkerId;
use crate::context::{stack, system};
use crate::error::{SpawnError, TaskError};
use crate::event::Event;
use crate::state::effects::Dropper;
use crate::state::moves::removal;
use crate::state::workers::{Phase, Purpose};
use crate::sync::Parker;
use crate::sync::thread::{Builder, JoinHandle};
use crate::sync::{AtomicBool, Ordering};
use crate::time::clock::Shift;

/// What the starter and the new thread share.
struct Start {
    engine: Arc<Engine>,
    id: WorkerId,
    parker: Arc<Parker>,
    name: String,
    /// Set once the spawner has returned and the pool has recorded how it went.
    recorded: Arc<Event>,
    /// The spawner dropped the work before it returned. Used only under the pool's lock.
    is_lost: AtomicBool,
}

/// What the spawner is given to run. If it drops this instead, the pool hears of it.
struct Entry(Option<Arc<Start>>, Shift);

impl Entry {
    fn run(mut self) {
        // A spawner that ran this on its own thread would wait for itself.
        let Some(start) = self.0.take_if(|start| !start.engine.id.is_in_spawner()) else { return };
        let Start { engine, id, parker, name, .. } = &*start;
        std::mem::take(&mut self.1).begin();
        engine.note_worker_stack(stack::mark_top(engine.setup.stack_size.unwrap_or(stack::USUAL)));
        start.recorded.wait();
        let mut state = engine.lock();
        // A spawner may start the thread and still fail.
        if !state.workers.includes(*id, parker) {
            return;
        }
        state.workers.allow_retry();
        let is_metered = state.sizing.is_some() && !engine.setup.clock.is_manual();
        engine.on_own_thread(|| {
            drop(state);
            if is_metered {
                let file = cpu_meter::own_times_file();
                engine.lock().workers.set_times_file(*id, file);
            }
            system::show_name(name);
            engine.setup.runtime.enter(|| worker::live(engine, *id, parker));
        });
        leave(engine, *id);
    }
}

impl Drop for Entry {
    /// The work was dropped unrun: by a spawner that failed, or by its thread's own set-up code.
    fn drop(&mut self) {
        let Some(start) = self.0.take() else { return };
        let (mut state, id) = (start.engine.lock(), start.id);
        if !state.workers.includes(id, &start.parker) {
            return;
        }
        if let Phase::Spawning(_) = state.workers.get(id).phase() {
            return start.is_lost.store(true, Ordering::Relaxed);
        }
        let error = SpawnError::new(never_ran());
        if let Some(assignment) = state.workers.unassign(id, Phase::Exiting) {
            let (flow, task) = removal::free_slot(&mut state, assignment);
            removal::abandon(
                &mut state,
                flow,
                task,
                TaskError::spawn_failed(error.clone()),
                Dropper::Caller,
            );
        }
        state.workers.enter(id, Phase::Exiting);
        removal::lose_thread(&mut state, &error);
        start.engine.id.adopt_thread();
        drop(state);
        leave(&start.engine, id);
    }
}

fn never_ran() -> io::Error {
    io::Error::other("the spawner did not run the worker on a new thread")
}

/// The last thing that a worker's thread does for the pool.
fn leave(engine: &Engine, id: WorkerId) {
    let mut state = engine.lock();
    match state.workers.remove(id) {
        Some(thread) if !state.is_drained() => engine.reaper.adopt(thread),
        thread => engine.reaper.keep(thread),
    }
}

/// Starts the thread for a reserved worker, and returns with the outcome recorded and the lock
/// held. On success the worker is `Arriving`, and moves only after the unlock.
pub(super) fn try_spawn(engine: &Engine, id: WorkerId) -> (Locked<'_>, Result<(), SpawnError>) {
    let (number, parker) = engine.read(|state| {
        let worker = state.workers.get(id);
        (worker.number(), worker.parker().clone())
    });
    let (name, recorded, is_lost) =
        (engine.thread_name(number), Arc::default(), AtomicBool::new(false));
    let start = Arc::new(Start { engine: engine.shared(), id, parker, name, recorded, is_lost });
    let spawned = call_spawner(&start);
    let mut locked = engine.lock();
    let state = &mut *locked;
    state.effects.set(&start.recorded);
    let outcome = match spawned {
        Ok(thread) if !start.is_lost.load(Ordering::Relaxed) => {
            state.workers.confirm(id, thread);
            // Workers within the core sleep with no deadline. Now they may retire, and must set one.
            if state.workers.threads() > state.config().core_threads {
                state.workers.unpark_idle(&mut state.effects);
            }
            timer_thread::start_if_watching(engine, state);
            Ok(())
        }
        failed => {
            let error = SpawnError::new(failed.err().unwrap_or_else(never_ran));
            state.workers.unreserve(id);
            removal::lose_thread(state, &error);
            Err(error)
        }
    };
    (locked, outcome)
}

/// [`try_spawn`], for a thread that no call is waiting for.
pub(crate) fn spawn(engine: &Engine, id: WorkerId) -> Locked<'_> {
    try_spawn(engine, id).0
}

fn call_spawner(start: &Arc<Start>) -> io::Result<JoinHandle<()>> {
    let engine = &start.engine;
    let builder = Builder::new().name(start.name.clone());
    let builder = engine.setup.stack_size.into_iter().fold(builder, Builder::stack_size);
    let (entry, mut spawned) = (Entry(Some(start.clone()), engine.setup.clock.shift()), None);
    let work = move || entry.run();
    let spawn = || {
        spawned = Some(match &engine.setup.spawner {
            Some(spawner) => spawner(builder, Box::new(work)),
            None => builder.spawn(work),
        });
    };
    engine.cores.pass_on(|| engine.id.call_spawner(spawn));
    spawned.unwrap_or_else(|| Err(io::Error::other("the spawner panicked")))
}

/// Starts an idle worker if there are fewer than core, and returns whether it did.
pub(crate) fn prestart(engine: &Engine) -> io::Result<bool> {
    let mut state = engine.lock();
    let has_use = state.lifecycle.is_running() || state.lanes.load().queued > 0;
    if !has_use || state.workers.threads() >= state.config().core_threads {
        return Ok(false);
    }
    let id = state.workers.reserve(Purpose::Spare);
    drop(state);
    let (state, outcome) = try_spawn(engine, id);
    drop(state);
    outcome.map(|()| true).map_err(io::Error::from)
}
