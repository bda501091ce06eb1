//! Gaussian mixtures, plain and Bayesian.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use emjay::em::gaussian::{BayesianMixture, Draws, Estimator, Event, GaussianMixture, PriorOptions};
use emjay::em::{self, Blocks, Fit, Real, Repair, Rows};
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Matrix, Numbers, array, exception, with_rows};
use crate::threads::Interrupt;

/// A mixture that Python made from its attributes, for one call.
#[pyclass(frozen)]
pub struct Mixture {
    pub plain: GaussianMixture,
    bayesian: Option<BayesianMixture>,
}

#[pymethods]
impl Mixture {
    /// `posterior` holds a Bayesian mixture's two concentrations, mean precisions and degrees of freedom.
    #[new]
    #[pyo3(signature = (kind, weights, means, factors, posterior = None))]
    fn new(
        kind: &str,
        weights: Numbers,
        means: Numbers,
        factors: Numbers,
        posterior: Option<[Numbers; 4]>,
    ) -> PyResult<Self> {
        let make = || -> em::Result<Self> {
            let plain = GaussianMixture::from_factors(kind.parse()?, weights.0, means.0, factors.0)?;
            let Some([first, second, beta, nu]) = posterior else { return Ok(Self { plain, bayesian: None }) };
            let bayesian = BayesianMixture::new(&plain, [first.0, second.0], beta.0, nu.0)?;
            Ok(Self { plain: bayesian.mixture.clone(), bayesian: Some(bayesian) })
        };
        make().map_err(exception)
    }

    fn labels<'py>(&self, py: Python<'py>, x: Matrix<'py>, threads: usize) -> PyResult<Bound<'py, PyAny>> {
        let stop = Interrupt::default();
        with_rows!(&x, None, &stop.0, |rows| fill(py, (&stop, threads), &rows, 1, |out: &mut [i64]| self
            .plain
            .predict(&rows, out)))
    }

    /// Each row's log density or, flattened, its posteriors.
    fn densities<'py>(
        &self,
        py: Python<'py>,
        x: Matrix<'py>,
        posteriors: bool,
        single: bool,
        threads: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (stop, width) = (Interrupt::default(), if posteriors { self.plain.components() } else { 1 });
        with_rows!(&x, None, &stop.0, |rows| match single {
            true => fill(py, (&stop, threads), &rows, width, |out: &mut [f32]| self.write(&rows, posteriors, out)),
            false => fill(py, (&stop, threads), &rows, width, |out: &mut [f64]| self.write(&rows, posteriors, out)),
        })
    }
}

impl Mixture {
    fn write<X: Real, O: Real>(&self, rows: &Rows<X>, posteriors: bool, out: &mut [O]) -> em::Result<()> {
        if posteriors { self.plain.posteriors(rows, out) } else { self.plain.log_densities(rows, out) }
    }
}

/// A new array of `width` items a row, which `work` fills. NumPy allocates it, with huge pages where it can.
fn fill<'py, X: Real, O: Element + Send>(
    py: Python<'py>,
    (stop, threads): (&Interrupt, usize),
    rows: &Rows<X>,
    width: usize,
    work: impl FnOnce(&mut [O]) -> em::Result<()> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let out = py.import("numpy")?.call_method1("empty", (rows.all().rows() * width, O::get_dtype(py)))?;
    let mut writer = out.cast::<PyArray1<O>>()?.try_readwrite()?;
    let values = writer.as_slice_mut()?;
    // One block uses no pool, and is done before another thread could wake.
    if rows.count() == 1 {
        py.detach(|| work(values)).map_err(exception)?
    } else {
        stop.run(py, threads, || work(values))?
    }
    Ok(out)
}

/// What a fit needs from its estimator.
#[derive(FromPyObject)]
pub struct Request {
    n_components: usize,
    covariance_type: String,
    tol: f64,
    regularisation: Option<f64>,
    max_iter: usize,
    n_init: usize,
    init_params: String,
    squarem: bool,
    given: [Option<Numbers>; 3],
    /// A `numpy.random.RandomState`.
    random: Py<PyAny>,
    listener: Option<Py<PyAny>>,
    threads: usize,
}

/// Calls back into Python from the pool, and keeps the exception if one is raised.
struct Host<'a> {
    request: &'a Request,
    raised: &'a OnceLock<PyErr>,
}

impl Host<'_> {
    fn call<R>(&self, call: impl FnOnce(Python) -> PyResult<R>) -> em::Result<R> {
        Python::attach(call).map_err(|error| self.raised.set(error)).map_err(|_| em::Error::Interrupted)
    }

    fn hear(&self, event: Event) -> em::Result<()> {
        let Some(listener) = &self.request.listener else { return Ok(()) };
        self.call(|py| match event {
            Event::Start(number) => listener.call1(py, ("start", number)),
            Event::Iteration { number, change } => listener.call1(py, ("iteration", number, change)),
            Event::End { objective, converged } => listener.call1(py, ("end", objective, converged)),
        })
        .map(drop)
    }
}

impl Draws for Host<'_> {
    fn uniform(&mut self, count: usize) -> em::Result<Vec<f64>> {
        self.call(|py| {
            Ok(self.request.random.bind(py).call_method1("random_sample", (count,))?.extract::<Numbers>()?.0)
        })
    }

    fn distinct(&mut self, end: usize, count: usize) -> em::Result<Vec<usize>> {
        self.call(|py| {
            self.request.random.bind(py).call_method1("choice", (end, count, false))?.call_method0("tolist")?.extract()
        })
    }
}

type Listener<'a> = &'a mut dyn FnMut(Event) -> em::Result<()>;

impl Request {
    fn run<R: Send>(
        &self,
        py: Python,
        stop: &Interrupt,
        work: impl FnOnce(&Estimator, &mut dyn Draws, Listener) -> em::Result<R> + Send,
    ) -> PyResult<R> {
        let raised = OnceLock::new();
        let result = stop.run(py, self.threads, || {
            let [weights, means, precisions] = self.given.clone().map(|given| given.map(|numbers| numbers.0));
            let estimator = Estimator {
                components: self.n_components,
                covariance: self.covariance_type.parse()?,
                tolerance: self.tol,
                regularisation: self.regularisation,
                iterations: self.max_iter,
                starts: self.n_init,
                init: self.init_params.parse()?,
                squarem: self.squarem,
                weights,
                means,
                precisions,
            };
            let host = || Host { request: self, raised: &raised };
            work(&estimator, &mut host(), &mut |event| host().hear(event))
        });
        raised.into_inner().map_or(result, Err)
    }
}

/// A mixture's attributes, and its repairs in words.
fn attributes<'py>(
    py: Python<'py>,
    model: &GaussianMixture,
    repairs: &BTreeSet<Repair>,
) -> PyResult<Bound<'py, PyDict>> {
    let (out, shape) = (PyDict::new(py), model.kind().shape(model.components(), model.columns()));
    out.set_item("weights_", array(py, model.weights().to_vec(), &[model.components()])?)?;
    out.set_item("means_", array(py, model.means().to_vec(), &[model.components(), model.columns()])?)?;
    out.set_item("covariances_", array(py, model.covariances().to_vec(), &shape)?)?;
    out.set_item("precisions_cholesky_", array(py, model.factors().to_vec(), &shape)?)?;
    out.set_item("precisions_", array(py, model.precisions(), &shape)?)?;
    out.set_item("repairs_", repairs.iter().map(Repair::to_string).collect::<Vec<_>>())?;
    Ok(out)
}

/// The attributes, the objective at each iteration, and whether the fit converged.
type Fitted<'py> = (Bound<'py, PyDict>, Vec<f64>, bool);
type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;
/// A mixture to go on from, and its last objective.
type Earlier<'py> = Option<(PyRef<'py, Mixture>, f64)>;

fn fitted<'py, M>(py: Python<'py>, fit: &Fit<M>, model: &GaussianMixture) -> PyResult<Fitted<'py>> {
    Ok((attributes(py, model, &fit.repairs)?, fit.objective.clone(), fit.converged()))
}

#[pyfunction]
pub fn fit_gaussian<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    weights: Weights<'py>,
    request: Request,
    earlier: Earlier<'py>,
) -> PyResult<Fitted<'py>> {
    let (stop, earlier) =
        (Interrupt::default(), earlier.map(|(mixture, objective)| (mixture.plain.clone(), objective)));
    let fit = with_rows!(&x, weights.as_ref().map(|weights| weights.as_slice()).transpose()?, &stop.0, |rows| {
        request.run(py, &stop, |estimator, draws, listener| match earlier {
            Some((model, objective)) => estimator.refit(&rows, model, objective, listener),
            None => estimator.fit(&rows, draws, listener),
        })
    })?;
    fitted(py, &fit, &fit.model)
}

/// One step of online EM. `history` is the weight of the rows seen so far, and the decay.
#[pyfunction]
pub fn update_gaussian<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    weights: Weights<'py>,
    request: Request,
    mixture: &Mixture,
    history: [f64; 2],
) -> PyResult<Fitted<'py>> {
    let (stop, [seen, decay]) = (Interrupt::default(), history);
    let (update, log_likelihood) =
        with_rows!(&x, weights.as_ref().map(|weights| weights.as_slice()).transpose()?, &stop.0, |rows| {
            request.run(py, &stop, |estimator, _, _| estimator.update(&rows, &mixture.plain, seen, decay))
        })?;
    Ok((attributes(py, &update.model, &update.repairs.into_iter().collect())?, vec![log_likelihood], false))
}

/// The prior, in the fields of a `BayesianGaussianMixture`.
#[derive(FromPyObject)]
pub struct GivenPrior {
    weight_concentration_prior_type: String,
    weight_concentration_prior: Option<f64>,
    mean_precision_prior: Option<f64>,
    mean_prior: Option<Numbers>,
    degrees_of_freedom_prior: Option<f64>,
    covariance_prior: Option<Numbers>,
}

#[pyfunction]
pub fn fit_bayesian<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    weights: Weights<'py>,
    request: Request,
    earlier: Earlier<'py>,
    prior: GivenPrior,
) -> PyResult<Fitted<'py>> {
    let options = PriorOptions {
        is_process: prior.weight_concentration_prior_type == "dirichlet_process",
        concentration: prior.weight_concentration_prior,
        mean_precision: prior.mean_precision_prior,
        mean: prior.mean_prior.map(|numbers| numbers.0),
        degrees_of_freedom: prior.degrees_of_freedom_prior,
        covariance: prior.covariance_prior.map(|numbers| numbers.0),
    };
    let (stop, earlier) =
        (Interrupt::default(), earlier.and_then(|(mixture, bound)| Some((mixture.bayesian.clone()?, bound))));
    let (fit, prior) =
        with_rows!(&x, weights.as_ref().map(|weights| weights.as_slice()).transpose()?, &stop.0, |rows| {
            request.run(py, &stop, |estimator, draws, listener| {
                estimator.fit_bayesian(&rows, &options, earlier, draws, listener)
            })
        })?;
    let (out, vector) = (fitted(py, &fit, &fit.model.mixture)?, |values| PyArray1::from_vec(py, values));
    let BayesianMixture { concentration, mean_precision, degrees_of_freedom, .. } = fit.model;
    out.0.set_item("weight_concentration_", concentration.map(vector))?;
    out.0.set_item("mean_precision_", vector(mean_precision))?;
    out.0.set_item("degrees_of_freedom_", vector(degrees_of_freedom))?;
    out.0.set_item("mean_prior_", vector(prior.mean))?;
    out.0.set_item("covariance_prior_", vector(prior.covariance))?;
    Ok(out)
}
