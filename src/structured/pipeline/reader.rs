//! The calling thread's part in a pipeline: it reads the input, and waits for the end.

use std::panic::resume_unwind;
use std::sync::Arc;

use super::board::{Advice, Board, Caller, Failure, Line, Need};
use super::crew::{Crew, Site};
use super::link::{Item, Link, Stretch};
use super::stage::AnyStage;
use super::tray::{Demand, Tray};
use crate::context::contain::{Payload, catch};
use crate::engine::join;
use crate::engine::overflow::WhenFull;
use crate::error::{ErrorKind, TaskError};
use crate::event::{self, Event};
use crate::policy::window::{Load, Room, Window};
use crate::pool::TaskBuilder;
use crate::sync::thread;
use crate::sync::{Mutex, Ordering};
use crate::task::handle::TaskHandle;
use crate::task::home::{Home, TaskRef};
use crate::task::joiner;

use crate::engine::whole::Whole;
use crate::structured::scope;
use crate::time::clock::{Clock, Time};

type SizeOf<'a, T> = Box<dyn FnMut(&T) -> usize + 'a>;

/// A pipeline's input and limits.
pub(super) struct Source<'a, I: Iterator> {
    pub builder: TaskBuilder<'a>,
    pub items: I,
    pub window: Option<usize>,
    pub budget: Option<(usize, SizeOf<'a, I::Item>)>,
    /// Where the first stage finds the items.
    pub entry: Arc<Link<I::Item>>,
}

pub(super) fn run<I, E>(
    source: Source<'_, I>,
    stages: Vec<Box<dyn AnyStage<E> + '_>>,
    exit: &Link<()>,
) -> Result<(), E>
where
    I: Iterator<Item: Send>,
    E: From<TaskError> + Send,
{
    let Source { mut builder, mut items, window, budget, entry } = source;
    let (pool, (budget, mut size_of)) = (builder.pool, budget.unzip());
    let (engine, max) = (&*pool.engine, pool.config().max_threads);
    let whole = Whole::begin(engine, &mut builder.options)?;
    let ((iterators_interrupt, _membership), options) = (whole.part(), builder.options);
    let caller = if engine.id.tasks_depend_on_caller() { Caller::Worker } else { Caller::Outsider };

    let tray = Tray::new(0, Stretch::empty(0), Demand::Urgent);
    let gather_input = |demand| tray.gather(&entry, demand);
    let line = Line { gather_input: &gather_input, stages: &stages, exit };
    let board =
        Mutex::new(Board::new(line, caller, Window::new(window, budget, stages.len(), max), max))
            .into();
    let (has_failed, is_over) = Default::default();
    let (interrupt, reader) = (&whole.interrupt, thread::current().id());
    let site = Site {
        engine,
        options: &options,
        interrupt,
        iterators_interrupt,
        has_failed,
        is_over,
        caller,
        reader,
        board,
    };
    let mut in_hand = None;
    let outcome = scope::enter(pool, options.clone(), |scope| {
        let (room, sent) = Default::default();
        let mut reader = Reader { crew: Crew { site: &site, scope }, room, sent };
        let read = || catch(|| reader.read(&mut items, size_of.as_mut(), &mut in_hand, &tray));
        let reading = whole.within(site.iterators_interrupt.clone(), read);
        reader.finish(reading)
    });
    drop(site);

    gather_input(Demand::Relaxed);
    let on_panic = |payload| engine.report_panic(options.label.name.as_deref(), payload);
    catch(|| drop(in_hand)).unwrap_or_else(on_panic);
    stages.into_iter().for_each(|stage| stage.dismantle(&on_panic));
    match outcome? {
        Ending::Complete => Ok(()),
        Ending::Stage(error) => Err(error),
        Ending::Pool(error) => Err(error.into()),
        Ending::Unwind(payload) => resume_unwind(payload),
    }
}

enum Ending<E> {
    Complete,
    Stage(E),
    Pool(TaskError),
    Unwind(Payload),
}

struct Reader<'scope, 'env, 'a, E> {
    crew: Crew<'scope, 'env, 'a, E>,
    /// As it was at the last visit to the board.
    room: Room,
    sent: Load,
}

impl<E: Send> Reader<'_, '_, '_, E> {
    /// Returns when the last item has left the pipeline or, with `None`, when that has failed.
    /// An item is kept `in_hand`, so that no unwinding drops it.
    fn read<T>(
        &mut self,
        items: &mut impl Iterator<Item = T>,
        mut size_of: Option<&mut SizeOf<'_, T>>,
        in_hand: &mut Option<T>,
        tray: &Tray<(), T>,
    ) -> Option<()> {
        let mut demand = Demand::Urgent;
        loop {
            let is_halted = self.crew.site.has_failed.load(Ordering::Acquire)
                || self.crew.site.halt().is_some();
            if is_halted || demand == Demand::Urgent || !self.room.has_place(self.sent) {
                self.wait_for(Need::Place)?;
            }
            *in_hand = items.next();
            let Some(value) = in_hand else { return self.wait_for(Need::End) };
            let size = size_of.as_mut().map_or(0, |size_of| size_of(value));
            if !self.room.fits(self.sent, size) {
                self.wait_for(Need::Fit(size))?;
            }
            self.sent = self.sent + Load::of_item(size);
            demand = tray.put(Item { value: in_hand.take()?, size });
        }
    }

    /// `None` if the pipeline has failed.
    #[cold]
    fn wait_for(&mut self, need: Need) -> Option<()> {
        let (crew, sent) = (self.crew, self.sent);
        self.room = loop {
            if let Some(kind) = crew.site.halt() {
                crew.end(Failure::Pool(kind.into()));
            }
            // The advice must allow for a runner that this visit launches, or the pool refuses.
            crew.with_board(|_| ());
            match crew.with_board(|board| board.advise(need, sent)) {
                Advice::Proceed(room) => break room,
                Advice::ProceedIfTaken(room, runner, _)
                    if join::is_taken(crew.site.engine, runner.cell.header()) =>
                {
                    break room;
                }
                Advice::ProceedIfTaken(_, runner, event) | Advice::Wait(event, Some(runner)) => {
                    let TaskRef { cell, home } = runner;
                    joiner::join_until(cell.header(), &*home, &event);
                }
                Advice::Wait(event, None) => sleep_until(&event),
                Advice::Stranded(runner) => self.replace(runner),
                Advice::Stop => return None,
            }
        };
        Some(())
    }

    /// A worker finishes its pipeline in spite of a graceful shutdown, as it does a scope.
    fn replace(&self, runner: TaskHandle<()>) {
        let (crew, error) = (self.crew, runner.join().expect_err("it never started"));
        let may_go_on = crew.site.caller == Caller::Worker && crew.site.halt().is_none();
        if may_go_on && error.kind() == ErrorKind::ShutDown {
            crew.launch(crew.with_board(Board::relaunch), WhenFull::WaitUntil(Time::NEVER));
        } else {
            crew.end(Failure::Pool(error));
        }
    }

    fn finish(self, reading: Result<Option<()>, Payload>) -> Ending<E> {
        let crew = self.crew;
        if reading.is_err() {
            crew.end(Failure::Reader);
        }
        while let Some(event) = crew.with_board(Board::watch_launch) {
            sleep_until(&event);
        }
        let (failure, mut runners) = crew.with_board(Board::conclude);
        // One that is still on its way has nothing to do, and must not be waited for.
        runners.iter().for_each(|(_, runner)| _ = runner.cancel_if_queued());
        match (reading, failure) {
            (Err(payload), failure) => {
                catch(|| drop(failure)).unwrap_or_else(|later| crew.site.report_panic(later));
                Ending::Unwind(payload)
            }
            (Ok(_), Some(Failure::Stage(error))) => Ending::Stage(error),
            (Ok(_), Some(Failure::Pool(error))) => Ending::Pool(error),
            (Ok(_), Some(Failure::Runner(blamed))) => {
                runners.retain(|(id, _)| *id == blamed);
                let (_, runner) = runners.pop().expect("its handle is kept");
                Ending::Pool(runner.join().expect_err("it has panicked"))
            }
            (Ok(_), None | Some(Failure::Reader)) => Ending::Complete,
        }
    }
}

/// It does not spin first, since the runners may need this core.
fn sleep_until(event: &Event) {
    event::wait_for_any(&[event], &Clock::default(), Time::NEVER);
}
