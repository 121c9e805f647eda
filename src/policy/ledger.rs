//! What a lane remembers of keys that have gone: their debts, and their recent use.
//!
//! It knows them by their hashes, so it keeps no key alive. It is bounded, and forgets the smallest first.

use hashbrown::HashTable;

/// So many are sure to be remembered.
const MOST: usize = 1_024;
/// What a table of twice that size holds without growing.
const FULL: usize = MOST * 7 / 4;
/// The nanoseconds that are not worth remembering.
const TRIFLE: f64 = 50e3;

/// Two readings that only rise: a key's own, or what its lane measures those against.
#[derive(Clone, Copy, Default)]
pub(crate) struct Account {
    /// As in [`shares`](super::shares), where the lane's is the floor.
    pub tag: f64,
    /// As in [`quiet`](super::quiet), where the lane's is what has leaked.
    pub mark: f64,
}

impl Account {
    #[inline]
    fn beyond(self, lane: Self) -> f64 {
        (self.tag - lane.tag).max(self.mark - lane.mark)
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    accounts: HashTable<(u64, Account)>,
    /// How many were left by the last pruning.
    kept: usize,
}

impl Ledger {
    #[inline]
    pub fn remember(&mut self, hash: u64, account: Account, lane: Account) {
        if account.beyond(lane) > TRIFLE {
            if self.accounts.len() >= (2 * self.kept).clamp(16, FULL) {
                self.prune(lane);
            }
            self.accounts.insert_unique(hash, (hash, account), |it| it.0);
        }
    }

    #[inline]
    pub fn recall(&mut self, hash: u64) -> Account {
        let entry = self.accounts.find_entry(hash, |it| it.0 == hash);
        entry.map_or(Account::default(), |entry| entry.remove().0.1)
    }

    fn prune(&mut self, lane: Account) {
        let mut accounts =
            Vec::from_iter(self.accounts.drain().filter(|it| it.1.beyond(lane) > 0.0));
        if accounts.len() > MOST {
            accounts
                .select_nth_unstable_by(MOST, |a, b| b.1.beyond(lane).total_cmp(&a.1.beyond(lane)));
            accounts.truncate(MOST);
        }
        (self.accounts, self.kept) = (HashTable::with_capacity(accounts.len()), accounts.len());
        for account in accounts {
            self.accounts.insert_unique(account.0, account, |it| it.0);
        }
    }
}
