//! Turns the recursion along a chain of dependants into a loop.
//!
//! Giving up one link gives up the next. The first step on a thread runs the others, in turn, after itself.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::contain::contain;
use crate::sync::per_thread;

/// Each has a loop of its own, so a failing dependant has let go of its inputs before it resolves.
#[derive(Clone, Copy)]
pub(crate) enum Towards {
    Dependants,
    Inputs,
}

type Step = Box<dyn FnOnce()>;

per_thread! {
    /// By direction. `None` while no step is running.
    static DEFERRED: RefCell<[Option<VecDeque<Step>>; 2]> = RefCell::new([None, None]);
}

fn edit<R>(towards: Towards, change: impl FnOnce(&mut Option<VecDeque<Step>>) -> R) -> Option<R> {
    DEFERRED.try_with(|deferred| change(&mut deferred.borrow_mut()[towards as usize])).ok()
}

/// Runs `step` now or, if this thread is inside another, after that.
pub(crate) fn run(towards: Towards, step: impl FnOnce() + 'static) {
    let mut step = Some(step);
    edit(towards, |deferred| match deferred {
        Some(deferred) => deferred.extend(step.take().map(|step| Box::new(step) as Step)),
        None => *deferred = Some(VecDeque::new()),
    });
    if let Some(step) = step {
        contain(step);
        while run_next(towards) {}
        edit(towards, Option::take);
    }
}

fn run_next(towards: Towards) -> bool {
    edit(towards, |deferred| deferred.as_mut()?.pop_front()).flatten().map(contain).is_some()
}

/// For a thread that is about to sleep, perhaps on a step that it has deferred. Returns whether it ran one.
pub(crate) fn catch_up() -> bool {
    run_next(Towards::Inputs) || run_next(Towards::Dependants)
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_nested_step_waits_for_its_parent_unless_that_catches_up() {
        let log = Rc::new(RefCell::new(Vec::new()));
        let note = |text| {
            let log = log.clone();
            move || log.borrow_mut().push(text)
        };
        let [first, parent, second] = ["first", "parent", "second"].map(note);
        run(Towards::Inputs, move || {
            run(Towards::Inputs, first);
            catch_up();
            run(Towards::Inputs, second);
            parent();
        });
        assert_eq!(*log.borrow(), ["first", "parent", "second"]);
        assert!(!catch_up());
    }
}
