//! Tasks that start when others have ended, and results that many can have.

mod after;
mod inputs;
mod shared;

pub use after::After;
pub use inputs::Inputs;
pub use shared::SharedHandle;
