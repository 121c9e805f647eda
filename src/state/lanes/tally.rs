//! What each flow adds to its lane's sums, and each lane to the pool's.
//!
//! A tally is worked out afresh after each change, and takes the place of the last in the sums.
//! So no sum can drift, and no question walks a list.

/// A struct of counts, with `replace`, which keeps a sum right when one of its terms changes.
macro_rules! tallies {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: usize,)*
        }

        impl $name {
            #[inline(always)]
            pub(super) fn replace(&mut self, old: Self, new: Self) {
                $(self.$field = self.$field - old.$field + new.$field;)*
            }
        }
    )*};
}

tallies! {
    Load {
        queued,
        /// Queued tasks that the limits allow to start, reserves aside.
        ready,
    }

    /// All zero unless there are waiters, permits or spare threads, or the key is over its capacity.
    FlowStrain {
        waiting,
        /// The waiters that are accepted already: timers and dependants.
        due,
        permits,
        /// Permits whose tasks would be ready.
        ready_permits,
        /// Tasks and permits beyond the key's capacity that could start, and so count on threads.
        claims,
        /// Tasks beyond the key's capacity.
        excess,
        /// 1 if its first waiter is a task with no queue ahead of it, which competes for a worker.
        knocking,
        /// Of a key that is not quiet, in a lane with spare threads.
        loud_threads,
        loud_ready,
        loud_knocking,
    }

    /// All zero unless one of its flows is strained, or it is over its capacity, paused, or has a reserve.
    LaneStrain {
        unused_reserve,
        /// Ready tasks that have a reserved thread.
        ready_in_reserve,
        waiting,
        /// Its knocking flows that have a slot to go to.
        knocking,
        /// Those of them that have a reserved thread.
        knocking_in_reserve,
        /// Queued tasks that are paused.
        paused,
        /// Timers and dependants that wait for room, and are not paused.
        due,
        permits,
        /// The threads that it counts on for room, beyond its reserve.
        claims,
        /// Ready tasks that may start a thread in any growth mode: quiet keys', and those whose start would make room.
        pressing,
        /// Tasks that only its spare threads hold back.
        kept_from_spare,
        /// The threads of its keys that are not quiet, if it keeps some spare.
        loud_threads,
    }
}
