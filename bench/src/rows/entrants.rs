//! Ways to enter many pools for the same work.

use crate::java::{self, Jdk};
use crate::row::{Entrant, entrant};

/// Enters each of the types in `pools` that are listed. The work knows the type by the name given.
macro_rules! these_pools {
    ([$($type:ident),*], |$alias:ident| $work:expr) => {
        vec![$({
            use $crate::pools::Pool;
            type $alias = $crate::pools::$type;
            $crate::row::entrant($alias::NAME, move || $work)
        }),*]
    };
}

/// Enters every Rust pool but shiftwork.
macro_rules! every_peer {
    (|$alias:ident| $work:expr) => {
        $crate::rows::entrants::these_pools!(
            [Threadpool, Rayon, Tokio, Blocking, Crossbeam, Affinitypool],
            |$alias| $work
        )
    };
}

/// Enters every Rust pool.
macro_rules! every_pool {
    (|$alias:ident| $work:expr) => {{
        let mut entrants = $crate::rows::entrants::these_pools!([Shiftwork], |$alias| $work);
        entrants.extend($crate::rows::entrants::every_peer!(|$alias| $work));
        entrants
    }};
}

pub(super) use {every_peer, every_pool, these_pools};

/// One of the JDK's pools, doing the `work` that `Peer.java` has under that name.
pub fn jdk(pool: Jdk, workers: usize, work: &str) -> Entrant {
    let work = work.to_owned();
    entrant(pool.name(), move || java::sample(pool, workers, &work))
}

/// Adds both of the JDK's pools.
pub fn with_jdk(mut entrants: Vec<Entrant>, workers: usize, work: &str) -> Vec<Entrant> {
    entrants.extend(Jdk::ALL.map(|pool| jdk(pool, workers, work)));
    entrants
}
