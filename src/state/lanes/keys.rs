//! A lane's keys: which flow each has, their own settings, and what is remembered of those that have gone.

use hashbrown::HashTable;

use crate::policy::ledger::Ledger;
use crate::policy::quiet::Leak;
use crate::settings::KeyConfig;
use crate::task::route::Key;

#[derive(Default)]
pub(super) struct Keys {
    /// The hash of each key in use, and its flow, which holds the key.
    flows: HashTable<(u64, u32)>,
    /// Only those that are not the default.
    settings: HashTable<(Key, KeyConfig)>,
    pub leak: Leak,
    pub ledger: Ledger,
}

impl Keys {
    #[inline]
    pub fn len(&self) -> usize {
        self.flows.len()
    }

    #[inline]
    pub fn find(&self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        self.flows.find(hash, |it| it.0 == hash && is_it(it.1)).map(|it| it.1)
    }

    pub fn insert(&mut self, hash: u64, flow: u32) {
        self.flows.insert_unique(hash, (hash, flow), |it| it.0);
    }

    pub fn remove(&mut self, hash: u64, flow: u32) {
        if let Ok(entry) = self.flows.find_entry(hash, |it| it.1 == flow) {
            entry.remove();
        }
        shrink(&mut self.flows, |it| it.0);
    }

    #[inline]
    pub fn config(&self, key: &Key) -> KeyConfig {
        self.settings
            .find(key.hash, |it| it.0 == *key)
            .map_or_else(KeyConfig::default, |it| it.1.clone())
    }

    /// Gives the key that held the earlier settings, which must be dropped unlocked.
    pub fn configure(&mut self, key: &Key, config: KeyConfig) -> Option<Key> {
        let earlier =
            self.settings.find_entry(key.hash, |it| it.0 == *key).ok().map(|it| it.remove().0.0);
        if config != KeyConfig::default() {
            self.settings.insert_unique(key.hash, (key.clone(), config), |it| it.0.hash);
        }
        shrink(&mut self.settings, |it| it.0.hash);
        earlier
    }

    pub fn drain_configured(&mut self) -> impl Iterator<Item = Key> {
        self.settings.drain().map(|(key, _)| key)
    }
}

fn shrink<T>(table: &mut HashTable<T>, hash: impl Fn(&T) -> u64) {
    if table.capacity() > 8 * table.len().max(8) {
        table.shrink_to(2 * table.len(), hash);
    }
}
