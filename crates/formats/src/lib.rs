//! The files that emjay reads and writes. Nothing here knows of models.
//!
//! Every error names the file, the place in it, and the remedy. Every write is whole or absent.

pub mod audio;
pub mod corpus;
mod error;
mod names;
mod output;
mod records;
pub mod trials;

pub use error::{Error, Result};
pub use names::{Lookup, Names};
pub use output::{Output, check_output};
