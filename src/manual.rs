//! Runs the code in the README and the manual as doc tests.

#[doc = include_str!("../README.md")]
mod readme {}
#[doc = include_str!("../docs/guide.md")]
mod guide {}
#[cfg(feature = "serde")]
#[doc = include_str!("../docs/settings.md")]
mod settings {}
#[doc = include_str!("../docs/lanes.md")]
mod lanes {}
#[doc = include_str!("../docs/steps.md")]
mod steps {}
#[doc = include_str!("../docs/stopping.md")]
mod stopping {}
#[cfg(feature = "test-util")]
#[doc = include_str!("../docs/async.md")]
mod asynchronous {}
#[doc = include_str!("../docs/operating.md")]
mod operating {}
#[doc = include_str!("../docs/moving.md")]
mod moving {}
