//! The native module of the Python package. It converts arguments and results, and holds no mathematics.

mod convert;
mod factors;
mod mixture;
mod signal;
mod threads;
mod verifier;

use pyo3::prelude::*;

/// Runs the program, and returns its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| emjay::cli::main(arguments))
}

/// The cores that this process may use, within a container's quota too.
#[pyfunction]
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::convert::CollapsedError;
    #[pymodule_export]
    use super::factors::{Factors, align};
    #[pymodule_export]
    use super::mixture::{Mixture, fit_bayesian, fit_gaussian, update_gaussian};
    #[pymodule_export]
    use super::signal::{Detection, features, mfcc, read_audio, resample};
    #[pymodule_export]
    use super::verifier::Verifier;
    #[pymodule_export]
    use super::{cores, main};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
