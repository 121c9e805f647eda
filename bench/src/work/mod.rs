//! The workloads. Each returns one sample: a figure for each of its row's measures.

pub mod overhead;
pub mod thrift;
