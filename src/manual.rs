//! Runs the code in the README and the manual as doc tests.

#[doc = include_str!("../README.md")]
mod readme {}
#[doc = include_str!("../docs/guide.md")]
mod guide {}
#[doc = include_str!("../docs/settings.md")]
mod settings {}
#[doc = include_str!("../docs/sizing.md")]
mod sizing {}
#[doc = include_str!("../docs/lanes.md")]
mod lanes {}
#[doc = include_str!("../docs/state.md")]
mod state {}
#[doc = include_str!("../docs/executors.md")]
mod executors {}
#[doc = include_str!("../docs/follow-up.md")]
mod follow_up {}
#[doc = include_str!("../docs/pipelines.md")]
mod pipelines {}
#[doc = include_str!("../docs/stopping.md")]
mod stopping {}
#[cfg(feature = "tokio")]
#[doc = include_str!("../docs/async.md")]
mod asynchronous {}
#[cfg(all(feature = "test-util", feature = "tokio"))]
#[doc = include_str!("../docs/testing.md")]
mod testing {}
#[cfg(feature = "serde")]
#[doc = include_str!("../docs/operating.md")]
mod operating {}
#[doc = include_str!("../docs/moving.md")]
mod moving {}
#[doc = include_str!("../docs/limits.md")]
mod limits {}
