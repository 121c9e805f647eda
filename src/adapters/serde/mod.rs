//! `Config` and `LaneConfig` in TOML, JSON, YAML or any other format that describes itself. This is
//! stored format 1: whatever it writes, every later release must read.

mod lane;
mod pool;
mod table;
mod values;
