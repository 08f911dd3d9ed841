//! A controller's own metrics. [`Tenant`](crate::Tenant) makes them, and the manager serves them.

mod custom;
mod manager;

pub(crate) use self::custom::RunOf;
pub use self::custom::{Counter, Gauge, Histogram};
pub(crate) use self::manager::{Metrics, count};
