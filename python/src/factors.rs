//! Alignment and joint factor analysis, on arrays.

use std::sync::Arc;

use emjay::Monitor;
use emjay::em::gaussian::{Aligner, Alignment, Covariance, Order};
use emjay::em::{self, Progress, Real, require};
use emjay::speaker::jfa::{Free, Inference, Jfa, JfaPass, Parameters, Training, Whitened};
use emjay::speaker::scoring::Scorer;
use emjay::speaker::{Recording, Speakers};
use numpy::{
    Element, PyArray2, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::convert::{Numbers, array, exception};
use crate::mixture::Mixture;
use crate::threads::Interrupt;

/// Fills the arrays `n`, `f` and, unless it is `None`, `s` with the uncentred sums of each recording's frames.
#[pyfunction]
pub fn align<'py>(
    py: Python<'py>,
    ubm: &Mixture,
    frames: &Bound<'py, PyAny>,
    out: &Bound<'py, PyAny>,
    hard: bool,
    threads: usize,
) -> PyResult<()> {
    let is_single = out.get_item(0)?.is_instance_of::<PyArray2<f32>>();
    if is_single {
        align_in::<f32>(py, ubm, frames, out, hard, threads)
    } else {
        align_in::<f64>(py, ubm, frames, out, hard, threads)
    }
}

fn align_in<T: Real + Element>(
    py: Python,
    ubm: &Mixture,
    frames: &Bound<PyAny>,
    out: &Bound<PyAny>,
    hard: bool,
    threads: usize,
) -> PyResult<()> {
    let (frames, stop, ubm) = (frames.extract::<Vec<PyReadonlyArray2<T>>>()?, Interrupt::default(), &ubm.plain);
    let (mut n, mut f, mut s) =
        out.extract::<(PyReadwriteArray2<T>, PyReadwriteArray3<T>, Option<PyReadwriteArray3<T>>)>()?;
    let frames = frames.iter().map(PyReadonlyArray2::as_slice).collect::<Result<Vec<_>, _>>()?;
    let (length, order) = (ubm.means().len(), if s.is_some() { Order::Diagonal } else { Order::First });
    let mut seconds: Vec<&mut [T]> =
        s.as_mut().map(|s| s.as_slice_mut()).transpose()?.unwrap_or_default().chunks_mut(length).collect();
    seconds.resize_with(frames.len(), Default::default);
    let outs =
        n.as_slice_mut()?.par_chunks_mut(ubm.components()).zip(f.as_slice_mut()?.par_chunks_mut(length)).zip(seconds);
    stop.run(py, threads, || {
        require!(
            ubm.kind() == Covariance::Diagonal,
            "the background model must have diagonal covariances, not {}",
            ubm.kind().name()
        );
        let (aligner, origin) =
            (Aligner::<T>::new(ubm, if hard { Alignment::Hard } else { Alignment::Soft }), vec![0.0; length].into());
        outs.zip(frames).enumerate().try_for_each(|(number, (((n, f), s), frames))| {
            stop.advance().continue_value().ok_or(em::Error::Interrupted)?;
            let sums = Recording::align(&aligner, &origin, [frames], order)
                .map_err(|error| em::Error::Invalid(format!("recording {number}: {error}")))?;
            [(n, sums.occupancy), (f, sums.first), (s, sums.second)]
                .into_iter()
                .for_each(|(out, sums)| out.copy_from_slice(&sums));
            Ok::<_, em::Error>(())
        })
    })
}

/// The arrays of a `Statistics`.
#[derive(FromPyObject)]
struct Sums<'py, T: Element> {
    n: PyReadonlyArray2<'py, T>,
    f: PyReadonlyArray3<'py, T>,
    s: Option<PyReadonlyArray3<'py, T>>,
}

impl<T: Real + Element> Sums<'_, T> {
    /// What makes the recordings, about `centres`, later and without the GIL.
    fn recordings(&self, centres: &[f64]) -> PyResult<impl FnOnce() -> em::Result<Vec<Recording<T>>> + Send> {
        let (components, length, centres) =
            (self.n.shape()[1], self.f.shape()[1] * self.f.shape()[2], Arc::from(centres));
        let (n, f, s) = (self.n.as_slice()?, self.f.as_slice()?, self.s.as_ref().map(|s| s.as_slice()).transpose()?);
        Ok(move || {
            let recording = |(at, (n, f)): (usize, (&[T], &[T]))| {
                let made = Recording::from_uncentred(&centres, n, f, s.map_or(&[], |s| &s[at * length..][..length]));
                made.map_err(|error| em::Error::Invalid(format!("recording {at}: {error}")))
            };
            n.par_chunks(components).zip(f.par_chunks(length)).enumerate().map(recording).collect()
        })
    }
}

/// Evaluates `$body` on the pool, with `$recordings` made from `$stats`, in whichever precision they have.
macro_rules! with_recordings {
    ($py:expr, $stop:expr, $threads:expr, $stats:expr, $centres:expr, |$recordings:ident| $body:expr) => {
        if $stats.getattr("n")?.is_instance_of::<PyArray2<f32>>() {
            let sums = $stats.extract::<Sums<f32>>()?;
            let make = sums.recordings($centres)?;
            $stop.run($py, $threads, || make().and_then(|$recordings| $body))
        } else {
            let sums = $stats.extract::<Sums<f64>>()?;
            let make = sums.recordings($centres)?;
            $stop.run($py, $threads, || make().and_then(|$recordings| $body))
        }
    };
}

/// The settings of a `Jfa`.
#[derive(FromPyObject)]
pub struct Settings {
    speaker_rank: usize,
    channel_rank: usize,
    relevance: f64,
    iterations: usize,
    update: Vec<String>,
    exact: bool,
    seed: u64,
}

impl Settings {
    fn training(&self) -> Training {
        let [mean, variance, speaker, channel, residual] =
            ["mean", "variance", "v", "u", "d"].map(|name| self.update.iter().any(|given| given == name));
        let Self { speaker_rank, channel_rank, relevance, iterations, seed, .. } = *self;
        let free = Free { mean, speaker, channel, residual, variance };
        Training { speaker_rank, channel_rank, relevance, free, iterations, inference: inference(self.exact), seed }
    }
}

fn inference(exact: bool) -> Inference {
    if exact { Inference::Exact } else { Inference::Factorised }
}

/// A factor model.
#[pyclass(frozen)]
pub struct Factors(Jfa);

#[pymethods]
impl Factors {
    #[new]
    fn new(components: usize, arrays: [Numbers; 5]) -> PyResult<Self> {
        let [mean, variance, speaker_loadings, channel_loadings, residual_scale] = arrays.map(|numbers| numbers.0);
        Jfa::new(components, Parameters { mean, variance, speaker_loadings, channel_loadings, residual_scale })
            .map(Self)
            .map_err(exception)
    }

    /// m, Σ, V, U and d.
    fn arrays<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (shape, own) = (self.0.shape(), self.0.parameters());
        let parts = [
            (&own.mean, None),
            (&own.variance, None),
            (&own.speaker_loadings, Some(shape.speaker_rank)),
            (&own.channel_loadings, Some(shape.channel_rank)),
            (&own.residual_scale, None),
        ];
        parts
            .into_iter()
            .map(|(values, rank)| {
                array(py, values.clone(), &[&[shape.components, shape.features], rank.as_slice()].concat())
            })
            .collect()
    }

    #[staticmethod]
    fn train(
        py: Python,
        ubm: &Mixture,
        stats: &Bound<PyAny>,
        labels: Vec<i64>,
        settings: Settings,
        threads: usize,
    ) -> PyResult<(Self, Vec<f64>)> {
        let stop = Interrupt::default();
        let fit = with_recordings!(py, stop, threads, stats, ubm.plain.means(), |recordings| {
            settings.training().fit(
                &ubm.plain,
                &Speakers::labelled(&recordings, &labels)?,
                &mut [&mut |_: &Progress<Jfa>| stop.advance()],
            )
        })?;
        Ok((Self(fit.model), fit.objective))
    }

    fn adapted(
        &self,
        py: Python,
        stats: &Bound<PyAny>,
        labels: Vec<i64>,
        settings: Settings,
        weight: f64,
        threads: usize,
    ) -> PyResult<Self> {
        let Training { inference, free, .. } = settings.training();
        with_recordings!(py, Interrupt::default(), threads, stats, &self.0.parameters().mean, |recordings| {
            self.0.adapted(&Speakers::labelled(&recordings, &labels)?, inference, free, weight).map(Self)
        })
    }

    /// The posterior of one speaker, who speaks in every recording.
    fn posterior<'py>(
        &self,
        py: Python<'py>,
        stats: &Bound<PyAny>,
        exact: bool,
        threads: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (found, baseline) =
            with_recordings!(py, Interrupt::default(), threads, stats, &self.0.parameters().mean, |recordings| {
                let speakers = Speakers::new(vec![recordings.iter().collect()])?;
                let posterior = Whitened::new(&self.0).posteriors(&speakers, inference(exact))?.remove(0);
                Ok((posterior, JfaPass::new(&speakers, Inference::Exact).baseline(&self.0)))
            })?;
        let (out, shape, recordings) = (PyDict::new(py), self.0.shape(), found.channel_covariances.len());
        let (x, y, z) = (shape.channel_rank, shape.speaker_rank, [shape.components, shape.features]);
        out.set_item("y", array(py, found.speaker, &[y])?)?;
        out.set_item("x", array(py, found.channels, &[recordings, x])?)?;
        out.set_item("z", array(py, found.residual, &z)?)?;
        out.set_item("y_covariance", array(py, found.speaker_covariance, &[y, y])?)?;
        out.set_item("x_covariance", array(py, found.channel_covariances.concat(), &[recordings, x, x])?)?;
        out.set_item("xy_covariance", array(py, found.cross_covariances.concat(), &[recordings, x, y])?)?;
        out.set_item("z_variance", array(py, found.residual_variance, &z)?)?;
        out.set_item("log_likelihood", baseline + found.gain)?;
        Ok(out)
    }

    /// Speakers × tests, flattened. The first recordings of `stats` have `labels`, and the rest are the tests.
    fn scores(
        &self,
        py: Python,
        stats: &Bound<PyAny>,
        labels: Vec<i64>,
        ratio: bool,
        threads: usize,
    ) -> PyResult<Vec<f64>> {
        with_recordings!(py, Interrupt::default(), threads, stats, &self.0.parameters().mean, |recordings| {
            let (enrolment, tests) = recordings.split_at(labels.len().min(recordings.len()));
            let (speakers, scorer) = (Speakers::labelled(enrolment, &labels)?, Scorer::new(&self.0));
            let pairs: Vec<_> = (0..speakers.groups().len())
                .flat_map(|speaker| (0..tests.len()).map(move |test| (speaker, test)))
                .collect();
            if ratio {
                return scorer.likelihood_ratios(&speakers, &tests.iter().collect::<Vec<_>>(), &pairs);
            }
            Ok(scorer.enroll(&speakers)?.scores_of(&scorer.probe(tests)?, &pairs))
        })
    }
}
