//! Reading and changing the settings of a live pool.

use super::Engine;
use super::state::Chore;
use crate::base::config::{Config, ConfigError};
use crate::base::sync::Ordering;
use crate::base::trace::Notice;

impl Engine {
    pub fn config(&self) -> Config {
        self.state.lock().config.clone()
    }

    pub fn reconfigure(&self, mut edit: impl FnMut(&mut Config)) -> Result<(), ConfigError> {
        loop {
            let original = self.config();
            let mut edited = original.clone();
            edit(&mut edited);
            let state = &mut *self.lock();
            if state.config != original {
                continue;
            }
            edited.validate()?;
            self.sheds.store(edited.shed_delay.is_some(), Ordering::Relaxed);
            state.emit(Notice::Reconfigured {
                core: edited.core_threads,
                max: edited.max_threads,
                capacity: edited.queue_capacity,
            });
            edited
                .warnings()
                .into_iter()
                .for_each(|warning| state.emit(Notice::Ineffective(warning)));
            state.apply(edited, &self.setup.clock);
            self.start_watching(state);
            // Each sleeper works out its deadline again, from when it first became idle.
            state.chores.extend(state.crew.idle_parkers().map(Chore::Unpark));
            return Ok(());
        }
    }
}
