//! Changing the settings of a live pool.

use super::core::Engine;
use super::timer_thread;
use crate::settings::Config;
use crate::settings::{ConfigError, Fault};

use crate::bridges::trace::Notice;

pub(crate) fn reconfigure(
    engine: &Engine,
    mut edit: impl FnMut(&mut Config),
) -> Result<(), ConfigError> {
    loop {
        let original = engine.read(|state| state.config().clone());
        let mut edited = original.clone();
        edit(&mut edited);
        let state = &mut *engine.lock();
        if *state.config() != original {
            continue;
        }
        edited.validate()?;
        let (reserved, max) = (state.lanes.reserved(), edited.max_threads);
        if reserved >= max {
            return Err(Fault::AllReserved { reserved, max }.into());
        }
        let spares = state.lanes.ids().map(|lane| state.lanes.lane(lane).rules().spare);
        if let Some(spare) = spares.max().filter(|&spare| spare >= max) {
            return Err(Fault::AllSpare { spare, field: "max_threads", limit: max }.into());
        }

        state.effects.emit(Notice::Reconfigured {
            core: edited.core_threads,
            max: edited.max_threads,
            capacity: edited.queue_capacity,
        });
        for warning in edited.warnings() {
            state.effects.emit(Notice::Ineffective(warning));
        }
        state.configure(edited);
        timer_thread::start_if_watching(engine, state);
        return Ok(());
    }
}
