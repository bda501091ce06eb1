//! All that the driver knows between two iterations.

use std::collections::BTreeSet;

use crate::{Arrays, Repair, Result, Stored};

/// Why a fit ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    /// The stop rule was met.
    Converged,
    /// The iterations ran out.
    IterationLimit,
    /// An exact step lowered the objective by more than rounding explains.
    ObjectiveFell {
        /// The size of the fall.
        by: f64,
    },
    /// An observer asked for it.
    StoppedByObserver,
}

/// A model and how it was reached. [`resume`](crate::resume) goes on from it, after storing too.
#[derive(Clone, Debug)]
pub struct Fit<M> {
    /// The model after the last M step.
    pub model: M,
    /// The objective of the model that each iteration started from.
    pub objective: Vec<f64>,
    /// The passes over the data. With acceleration, there are more than iterations.
    pub evaluations: usize,
    /// Why it ended.
    pub stop: StopReason,
    /// The positions in `objective` at which it fell by more than rounding explains.
    pub falls: Vec<usize>,
    /// What any M step mended.
    pub repairs: BTreeSet<Repair>,
    /// Whether the next objective may be lower, as after a repair.
    pub(super) may_fall: bool,
    /// The models before `model`, since SQUAREM's last leap.
    pub(super) trail: Vec<M>,
    pub(super) longest_leap: f64,
}

impl<M> Fit<M> {
    /// A fit of no iterations.
    pub fn new(model: M) -> Self {
        Self {
            model,
            objective: Vec::new(),
            evaluations: 0,
            stop: StopReason::IterationLimit,
            falls: Vec::new(),
            repairs: BTreeSet::new(),
            may_fall: false,
            trail: Vec::new(),
            longest_leap: 1.0,
        }
    }

    /// A fit that goes on from a model whose last objective, perhaps on other data, was `objective`. That counts as its
    /// first iteration.
    pub fn warm(model: M, objective: f64) -> Self {
        Self { objective: vec![objective], may_fall: true, ..Self::new(model) }
    }

    /// Whether the stop rule was met.
    pub fn converged(&self) -> bool {
        self.stop == StopReason::Converged
    }
}

/// The reason for stopping is not kept: a stored fit is one to resume.
impl<M: Stored> Stored for Fit<M> {
    fn to_arrays(&self) -> Arrays {
        let falls: Vec<f64> = self.falls.iter().map(|&at| at as f64).collect();
        let code = |repair: &Repair| match *repair {
            Repair::Empty(component) => [0.0, component as f64],
            Repair::Collapsed(component) => [1.0, component as f64],
        };
        let arrays = Arrays::default()
            .with_part("model", &self.model)
            .with("objective", &[self.objective.len()], &self.objective)
            .with("falls", &[falls.len()], &falls)
            .with("repairs", &[self.repairs.len(), 2], &self.repairs.iter().flat_map(code).collect::<Vec<_>>())
            .with_number("evaluations", self.evaluations as f64)
            .with_number("may_fall", f64::from(self.may_fall))
            .with_number("longest_leap", self.longest_leap);
        self.trail.iter().enumerate().fold(arrays, |arrays, (at, model)| arrays.with_part(&format!("trail{at}"), model))
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let mut fit = Self::new(arrays.take_part("model")?);
        fit.objective = arrays.take::<f64, 1>("objective")?.1;
        fit.falls = arrays.take::<f64, 1>("falls")?.1.iter().map(|&at| at as usize).collect();
        for &[kind, component] in arrays.take::<f64, 2>("repairs")?.1.as_chunks().0 {
            fit.repairs.insert(if kind == 0.0 { Repair::Empty } else { Repair::Collapsed }(component as usize));
        }
        fit.evaluations = arrays.take_number("evaluations")? as usize;
        fit.may_fall = arrays.take_choice("may_fall", &[false, true])?;
        fit.longest_leap = arrays.take_number("longest_leap")?;
        for name in ["trail0", "trail1"] {
            if arrays.has_part(name) {
                fit.trail.push(arrays.take_part(name)?);
            }
        }
        Ok(fit)
    }
}
