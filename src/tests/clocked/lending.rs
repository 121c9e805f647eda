//! The short cuts change no behaviour, so only a look inside shows that they are in use.

use super::*;

watched!(
    fn an_ordinary_backlog_is_lent_and_appended_on_credit() {
        let (pool, _gate) = blocked(bounded(1, 10));
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        pool.stats();
        assert_eq!(pool.engine.short_cuts(), (7, true));
        let urgent = pool.task().priority(1).submit(|| ()).unwrap();
        assert_eq!(pool.engine.short_cuts(), (0, false));
        urgent.cancel();
        pool.task().priority(-1).execute(|| ()).unwrap();
        assert_eq!(pool.engine.short_cuts(), (0, true));
    }
);
