//! Arrays and errors, between Python and Rust.

use std::sync::atomic::AtomicBool;

use emjay::em::{self, Real, Rows};
use numpy::{
    AllowTypeChange, Element, PyArray1, PyArrayLikeDyn, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(emjay, CollapsedError, PyValueError, "A component's covariance became singular.");

/// The exception for an error: an `OSError` if the system refused, and otherwise a `ValueError`.
pub fn exception(error: impl Into<emjay::Error>) -> PyErr {
    use emjay::formats::Error::{Read, Write};
    let error = error.into();
    let message = error.to_string();
    match error {
        emjay::Error::File(Read { source, .. } | Write { source, .. }) => {
            std::io::Error::new(source.kind(), message).into()
        }
        emjay::Error::Model(em::Error::Collapsed { .. }) => CollapsedError::new_err(message),
        emjay::Error::Model(em::Error::Interrupted) => PyKeyboardInterrupt::new_err(message),
        emjay::Error::Model(em::Error::BadValue { .. }) => {
            PyValueError::new_err(format!("Input X contains NaN or infinity at {message}"))
        }
        _ => PyValueError::new_err(message),
    }
}

/// A copy of any array of numbers, by rows.
#[derive(Clone, Default)]
pub struct Numbers(pub Vec<f64>);

impl<'py> FromPyObject<'_, 'py> for Numbers {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.extract::<PyArrayLikeDyn<f64, AllowTypeChange>>()?;
        let view = array.as_array();
        Ok(Self(view.as_slice().map_or_else(|| view.iter().copied().collect(), <[f64]>::to_vec)))
    }
}

/// An array that owns `values`.
pub fn array<'py, T: Element>(py: Python<'py>, values: Vec<T>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    Ok(PyArray1::from_vec(py, values).reshape(shape)?.into_any())
}

/// A borrowed table in either precision, contiguous by rows or by columns.
pub enum Matrix<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<numpy::PyArray2<f32>>() {
            Ok(array) => Ok(Self::Single(array.try_readonly()?)),
            Err(_) => Ok(Self::Double(object.extract()?)),
        }
    }
}

/// Evaluates `$body` with `$rows` as the [`Rows`] of a [`Matrix`], in whichever precision it has.
macro_rules! with_rows {
    ($matrix:expr, $weights:expr, $flag:expr, |$rows:ident| $body:expr) => {
        match $matrix {
            $crate::convert::Matrix::Single(array) => {
                $crate::convert::rows(array, $weights, $flag).and_then(|$rows| $body)
            }
            $crate::convert::Matrix::Double(array) => {
                $crate::convert::rows(array, $weights, $flag).and_then(|$rows| $body)
            }
        }
    };
}
pub(crate) use with_rows;

pub fn rows<'a, X: Real + Element>(
    array: &'a PyReadonlyArray2<X>,
    weights: Option<&'a [f64]>,
    flag: &'a AtomicBool,
) -> PyResult<Rows<'a, X>> {
    let view = if array.is_c_contiguous() { Rows::new } else { Rows::by_columns };
    let rows = view(array.as_slice()?, array.shape()[1]).map_err(exception)?.interruptible(flag);
    weights.map_or(Ok(rows), |weights| rows.weighted(weights).map_err(exception))
}
