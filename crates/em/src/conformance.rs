//! The test that every model must pass. It is public so that models in other crates, and users' own, can run it.

use std::ops::Range;

use crate::{EStep, Fit, FitOptions, MStep, Model, Result, Statistics, StopRule, Stored, Values, fit, resume};

/// A start, some data, and exact E and M steps in `f64`.
pub trait Case: Sync {
    /// The model under test.
    type Model: Model + Stored + Send;

    /// The number of independent items in the data.
    fn items(&self) -> usize;

    /// Where the fit starts.
    fn start(&self) -> Self::Model;

    /// One E step on some of the items.
    fn gather(&self, model: &Self::Model, items: Range<usize>) -> Result<(<Self::Model as Model>::Stats, f64)>;

    /// The M step.
    fn m_step(&self) -> impl MStep<Self::Model>;
}

struct Whole<'a, C>(&'a C);

impl<C: Case> EStep<C::Model> for Whole<'_, C> {
    fn gather(&self, model: &C::Model) -> Result<(<C::Model as Model>::Stats, f64)> {
        self.0.gather(model, 0..self.0.items())
    }
}

/// Checks that EM makes progress and never falls, that threads change no bit, that shards merge to the whole, and
/// that a fit resumes from its stored form to the same bits.
///
/// # Panics
/// If the model does not conform.
pub fn assert_conforms<C: Case>(case: &C) -> Result<()> {
    let options = |iterations| FitOptions::new(iterations, StopRule::Never);
    let run = |iterations| fit(case.start(), &Whole(case), &case.m_step(), &options(iterations), &mut []);
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
        pool.install(|| run(12))
    };
    let whole = on_threads(1)?;
    let objective = &whole.objective;
    assert!(objective.last() > objective.first(), "EM made no progress: {objective:?}");
    let rises = |pair: &[f64]| pair[1] >= pair[0] - 1e-10 * pair[0].abs();
    assert!(objective.len() == 12 && objective.windows(2).all(rises), "the objective fell: {objective:?}");
    assert!(whole.to_arrays() == on_threads(5)?.to_arrays(), "threads changed the fit");

    let stored = Fit::from_arrays(run(5)?.to_arrays())?;
    let resumed = resume(stored, &Whole(case), &case.m_step(), &options(12), &mut [])?;
    assert!(whole.to_arrays() == resumed.to_arrays(), "storing and resuming changed the fit");

    let (model, cut) = (&whole.model, case.items() / 3);
    let (together, mut merged) = (Whole(case).gather(model)?, case.gather(model, 0..cut)?);
    merged.merge(&case.gather(model, cut..case.items())?)?;
    assert!((together.1 - merged.1).abs() <= 1e-10 * together.1.abs(), "the shards' likelihoods do not add up");
    let [expected, found] = [together.0, merged.0].map(|stats| case.m_step().update(model, &stats));
    for ((name, expected), found) in expected?.model.to_arrays().0.iter().zip(found?.model.to_arrays().0.values()) {
        let (Values::Double(expected), Values::Double(found)) = (&expected.values, &found.values) else { continue };
        let close = expected.iter().zip(found).all(|(a, b)| a == b || (a - b).abs() <= 1e-8 * (1.0 + a.abs()));
        assert!(close, "merged shards give another `{name}` than the whole");
    }
    Ok(())
}
