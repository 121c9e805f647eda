//! Behaviour that depends on time. Only the clock is reached from inside.

mod keep_alive;
mod waiting;

use std::time::Duration;

use super::on_manual_clock;
use crate::support::*;
use crate::*;

const SECOND: Duration = Duration::from_secs(1);
