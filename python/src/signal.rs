//! Audio, features and detection metrics.

use std::path::PathBuf;

use emjay::audio::{self, MfccOptions};
use emjay::speaker::metrics;
use emjay::{Error, FrontEnd};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{array, exception};
use crate::threads::Interrupt;

/// Settings come as JSON, which the Rust types already read.
pub fn settings<S: serde::de::DeserializeOwned>(json: &str) -> PyResult<S> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(format!("bad settings: {error}")))
}

#[pyfunction]
pub fn read_audio(py: Python<'_>, path: PathBuf, channel: Option<usize>) -> PyResult<(Bound<'_, PyArray1<f32>>, u32)> {
    let (samples, rate) = py.detach(|| emjay::formats::audio::read(&path, channel)).map_err(exception)?;
    Ok((PyArray1::from_vec(py, samples), rate))
}

#[pyfunction]
pub fn resample<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<f32>,
    rate: u32,
    to: u32,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let samples = samples.as_slice()?;
    Ok(PyArray1::from_vec(py, py.detach(|| audio::resample(samples, rate, to)).map_err(exception)?))
}

#[pyfunction]
pub fn mfcc<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<f32>,
    rate: u32,
    options: &str,
    threads: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let (samples, options) = (samples.as_slice()?, settings::<MfccOptions>(options)?);
    let cepstra = Interrupt::default().run(py, threads, || audio::mfcc(samples, rate, &options))?;
    array(py, cepstra.values, &[cepstra.log_energy.len(), cepstra.columns])
}

/// The default front end's features of the frames that hold speech.
#[pyfunction]
pub fn features<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<f32>,
    rate: u32,
    view: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let (samples, front_end) = (samples.as_slice()?, FrontEnd::default());
    let make = || {
        let speech = front_end.analyse(samples, rate)?;
        let features = front_end.features(&speech, view)?;
        Ok::<_, Error>((features.rows(speech.frames()), [speech.frames().len(), features.columns()]))
    };
    py.detach(make).map_err(exception).and_then(|(rows, shape)| array(py, rows, &shape))
}

#[pyclass(frozen)]
pub struct Detection(metrics::Detection);

#[pymethods]
impl Detection {
    #[new]
    fn new(
        py: Python,
        scores: PyReadonlyArray1<f64>,
        is_target: PyReadonlyArray1<bool>,
        threads: usize,
    ) -> PyResult<Self> {
        let (scores, is_target) = (scores.as_slice()?, is_target.as_slice()?);
        Interrupt::default().run(py, threads, || metrics::Detection::new(scores, is_target)).map(Self)
    }

    fn eer(&self, hull: bool) -> f64 {
        if hull { self.0.eer() } else { self.0.conventional_eer() }
    }

    fn dcf(&self, prior: f64, least: bool) -> PyResult<f64> {
        if least { self.0.min_dcf(prior) } else { self.0.actual_dcf(prior) }.map_err(exception)
    }

    fn cllr(&self, least: bool) -> f64 {
        if least { self.0.min_cllr() } else { self.0.cllr() }
    }
}
