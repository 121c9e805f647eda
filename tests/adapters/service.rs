//! `tower`.

use std::io;

use futures::executor::block_on;
use tower::{Service, ServiceBuilder, ServiceExt};

use super::*;

fn half(number: u8) -> io::Result<u8> {
    if number % 2 == 0 { Ok(number / 2) } else { Err(io::Error::other("odd")) }
}

watched!(
    fn readiness_is_the_pools_room_so_load_shedding_works() {
        let (pool, gate) = blocked(bounded(1, 1));
        let mut holder = pool.service(half);
        block_on(holder.ready()).unwrap();
        let shed = block_on(ServiceBuilder::new().load_shed().service(holder.clone()).oneshot(2))
            .unwrap_err();
        assert!(shed.is::<tower::load_shed::error::Overloaded>());
        assert!(block_on(holder.clone().call(2)).unwrap_err().is::<TaskError>());
        let response = holder.call(8);
        gate.open();
        assert_eq!(block_on(response).unwrap(), 4);
        assert!(block_on(holder.clone().oneshot(1)).unwrap_err().is::<io::Error>());
        pool.shutdown();
        assert_eq!(
            block_on(holder.oneshot(2)).unwrap_err().downcast::<TaskError>().unwrap().kind(),
            ErrorKind::ShutDown
        );
    }

    fn a_timeout_layer_cancels_the_task() {
        let (pool, _gate) = blocked(bounded(1, 1));
        let call = ServiceBuilder::new().timeout(MS).service(pool.service(half)).oneshot(2);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        assert!(runtime.block_on(call).unwrap_err().is::<tower::timeout::error::Elapsed>());
        assert_eq!((pool.stats().cancelled, pool.stats().queued), (1, 0));
    }
);
