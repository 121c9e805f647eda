//! The workloads. Each returns one sample: a figure for each of its row's measures.

pub mod callers;
pub mod effort;
pub mod flood;
pub mod graphs;
pub mod joins;
pub mod keys;
pub mod options;
pub mod overload;
pub mod paced;
pub mod pipelines;
pub mod requests;
pub mod runtime;
pub mod shares;
pub mod sqlite;
pub mod tasks;
pub mod tenants;
pub mod thrift;
pub mod timers;
