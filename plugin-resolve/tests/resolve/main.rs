//! The resolver's tests.

mod corpus;
