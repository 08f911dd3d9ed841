//! The plugin that the benchmarks call, in every delivery.

use plugin_core::Result;
use serde::{Deserialize, Serialize};

/// A small argument. The Go peer has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    id: u64,
    name: String,
    tags: Vec<String>,
}

impl Default for Record {
    fn default() -> Self {
        Self { id: 7, name: "example.io/object".into(), tags: vec!["red".into(), "green".into()] }
    }
}

/// Gives back what it gets.
#[plugin_core::interface(kind = "Echo", version = "1.0.0")]
pub trait Echo {
    /// The next number.
    fn next(&self, number: u64) -> Result<u64>;
    /// The record.
    fn record(&self, record: Record) -> Result<Record>;
    /// The bytes.
    fn bytes(&self, bytes: &[u8]) -> Result<Vec<u8>>;
}

/// The one implementation. Copies of its library get other digits.
#[derive(Debug, Default, plugin_core::Plugin)]
#[plugin(name = "example.io/mirror-0000")]
pub struct Mirror;

impl Echo for Mirror {
    fn next(&self, number: u64) -> Result<u64> {
        Ok(number.wrapping_add(1))
    }

    fn record(&self, record: Record) -> Result<Record> {
        Ok(record)
    }

    fn bytes(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        Ok(bytes.into())
    }
}
