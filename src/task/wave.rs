//! One cancellation or interrupt, as it spreads: from tokens to tasks, and from tasks to their parts and tokens.
//!
//! It is a loop over lists, so a tree of any depth takes constant stack. User code comes last,
//! since a callback or a destructor may wait for a task that has yet to be interrupted.

use std::cmp::Reverse;
use std::sync::Arc;

use super::frame::Interrupt;
use super::token::CancelToken;

/// Something tied to a token. Its methods are called with no lock held, and do not unwind.
pub(crate) trait Cancellable: Send {
    /// Keeps it from starting.
    fn withdraw(&self, _: &mut Wave) {}

    fn interrupt(&self, _: &mut Wave) {}
}

#[derive(Default)]
pub(crate) struct Wave {
    tokens: Vec<CancelToken>,
    raised: Vec<Arc<Interrupt>>,
    /// How many of those have been passed on.
    spread: usize,
    drops: Vec<Box<dyn FnOnce()>>,
}

impl Wave {
    pub fn from_token(token: CancelToken) {
        Self { tokens: vec![token], ..Self::default() }.run();
    }

    /// For an interrupt that has been raised.
    pub fn from_interrupt(interrupt: Arc<Interrupt>) {
        Self { raised: vec![interrupt], ..Self::default() }.run();
    }

    /// For whatever `begin` withdraws and raises.
    pub fn from_tasks(begin: impl FnOnce(&mut Self)) {
        let mut wave = Self::default();
        begin(&mut wave);
        wave.run();
    }

    /// Takes on an interrupt that has just been raised.
    pub fn add(&mut self, interrupt: Arc<Interrupt>) {
        self.raised.push(interrupt);
    }

    /// `drop` must not unwind.
    pub fn at_end(&mut self, drop: impl FnOnce() + 'static) {
        self.drops.push(Box::new(drop));
    }

    fn run(mut self) {
        while !self.tokens.is_empty() || self.spread < self.raised.len() {
            let mut work = Vec::new();
            self.tokens.drain(..).for_each(|token| token.mark(&mut work));
            // The latest first, so that withdrawing one does not make room for another.
            work.sort_unstable_by_key(|(serial, _)| Reverse(*serial));
            work.iter().for_each(|(_, it)| it.withdraw(&mut self));
            work.iter().for_each(|(_, it)| it.interrupt(&mut self));
            while let Some(interrupt) = self.raised.get(self.spread).cloned() {
                self.spread += 1;
                self.tokens.extend(interrupt.raise_parts(&mut self.raised));
            }
        }
        self.raised.iter().for_each(|interrupt| interrupt.wake());
        self.drops.into_iter().for_each(|drop| drop());
    }
}
