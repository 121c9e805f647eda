//! A small inner pool that runs user code for the timer's thread. Its threads exist only while there is some.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use super::context::Callee;
use super::{Engine, Setup, WhenFull};
use crate::base::config::{Config, Growth};
use crate::task::entry::Entry;
use crate::task::inline::Fitted;

pub(super) struct Helpers<'a> {
    owner: &'a Arc<Engine>,
    pool: OnceCell<Arc<Engine>>,
}

impl<'a> Helpers<'a> {
    /// So many destructors can be stuck before an expired task's handle waits for one.
    const MAX: usize = 16;

    pub fn new(owner: &'a Arc<Engine>) -> Self {
        Self { owner, pool: OnceCell::new() }
    }

    pub fn run(&self, code: impl FnOnce() + Send + 'static) {
        let pool = self.pool.get_or_init(|| {
            let config = Config {
                growth: Growth::ThreadsFirst,
                keep_alive: Duration::from_secs(1),
                ..Config::default()
            };
            let setup = Setup {
                name: Some(format!("{}-timer", self.owner.name)),
                serves: Some(Arc::downgrade(self.owner)),
                ..Setup::default()
            };
            Engine::new(config.with_threads(None, Some(Self::MAX)), setup)
        });
        let owner = self.owner.clone();
        let job = Fitted::new(move || {
            owner.adopt_thread();
            owner.call(Callee::Hook, code);
        });
        // With no thread to be had, late is better than never.
        if let Err(refused) = pool.admit(Entry::Plain(job.erase()), WhenFull::Fail) {
            refused.entry.run(&**pool, |_, _| {}).publish().wake();
        }
    }

    pub fn close(self) {
        if let Some(pool) = self.pool.get() {
            pool.shutdown();
            pool.terminated.wait();
            pool.join_threads();
        }
    }
}
