//! Gaussian mixtures of all four kinds, against formulas. The Python tests compare whole fits with scikit-learn's.

use std::ops::Range;

use emjay_em::conformance::{Case, assert_conforms};
use emjay_em::gaussian::*;
use emjay_em::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const COLUMNS: usize = 5;

/// Three overlapping clusters with correlated columns, and a rough start.
struct Clusters {
    values: Vec<f64>,
    start: GaussianMixture,
    alignment: Alignment,
}

impl Clusters {
    fn new(kind: Covariance, rows: usize, seed: u64) -> Self {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let (centres, mut values): (Vec<f64>, _) = ((0..3 * COLUMNS).map(|_| 1.5 * normal()).collect(), Vec::new());
        for centre in centres.chunks(COLUMNS).cycle().take(rows) {
            let shared = 0.5 * normal();
            values.extend(centre.iter().map(|centre| centre + shared + normal()));
        }
        let rough = Estimator { covariance: kind, iterations: 0, ..Estimator::new(3) };
        let start =
            rough.fit(&Rows::new(&values[..40 * COLUMNS], COLUMNS).unwrap(), &mut Seeded::new(seed), &mut |_| Ok(()));
        let start = start.unwrap().model;
        let widened: Vec<f64> = start.precisions().iter().map(|precision| 0.5 * precision).collect();
        let start =
            GaussianMixture::from_precisions(kind, start.weights().to_vec(), start.means().to_vec(), &widened).unwrap();
        Self { values, start: GaussianMixture::from_arrays(start.to_arrays()).unwrap(), alignment: Alignment::Soft }
    }

    fn rows(&self) -> Rows<'_, f64> {
        Rows::new(&self.values, COLUMNS).unwrap()
    }
}

impl Case for Clusters {
    type Model = GaussianMixture;

    fn items(&self) -> usize {
        self.values.len() / COLUMNS
    }

    fn start(&self) -> GaussianMixture {
        self.start.clone()
    }

    fn gather(&self, model: &GaussianMixture, items: Range<usize>) -> Result<(MixtureStats, f64)> {
        let rows = Rows::new(&self.values[items.start * COLUMNS..items.end * COLUMNS], COLUMNS)?;
        let (stats, objective) = Pass::new(&rows).aligned(self.alignment).gather(model)?;
        Ok((MixtureStats::from_arrays(stats.to_arrays())?, objective))
    }

    fn m_step(&self) -> impl MStep<GaussianMixture> {
        MaximumLikelihood::exact(COLUMNS)
    }
}

#[test]
fn every_kind_conforms_with_either_alignment() -> Result<()> {
    for kind in Covariance::ALL {
        for alignment in [Alignment::Soft, Alignment::Hard] {
            assert_conforms(&Clusters { alignment, ..Clusters::new(kind, 9000, 0) })?;
        }
    }
    Ok(())
}

#[test]
fn statistics_of_different_models_do_not_merge() -> Result<()> {
    let [one, other] = [0, 1].map(|seed| Clusters::new(Covariance::Diagonal, 50, seed));
    assert_eq!(one.gather(&one.start, 0..50)?.merge(&one.gather(&other.start, 0..50)?), Err(Error::DifferentModels));
    Ok(())
}

#[test]
fn a_bad_value_is_named_by_row_and_column() {
    let mut case = Clusters::new(Covariance::Full, 9000, 0);
    (case.values[7000 * COLUMNS + 3], case.values[8999 * COLUMNS]) = (f64::NAN, f64::INFINITY);
    let errors = [case.gather(&case.start, 0..9000).err(), case.start.predict(&case.rows(), &mut [0; 9000]).err()];
    assert!(
        errors.iter().all(|error| matches!(error, Some(Error::BadValue { row: 7000, column: 3, .. }))),
        "{errors:?}"
    );
    assert_eq!(
        Rows::new(&[1.0, 2.0], 1).unwrap().weighted(&[1.0, -1.0]).err(),
        Some(Error::BadWeight { row: 1, weight: -1.0 })
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn the_gradient_is_the_slope_of_the_likelihood(kind in prop::sample::select(Covariance::ALL.to_vec()), seed: u64) {
        let mut case = Clusters::new(kind, 200, seed);
        let stepped = fit(case.start(), &Pass::new(&case.rows()), &case.m_step(), &FitOptions::new(1, StopRule::Never), &mut [])?;
        case.start = stepped.model;
        let (model, parameters) = (&case.start, case.start.flatten());
        let gradient = model.gradient(&case.gather(model, 0..200)?.0);
        prop_assert_eq!(gradient.len(), model.free_parameters());
        for (at, slope) in gradient.iter().enumerate() {
            let [below, above] = [-1e-7, 1e-7].map(|step| {
                let mut moved = parameters.clone();
                moved[at] += step;
                case.gather(&model.with_parameters(&moved).unwrap(), 0..200).unwrap().1
            });
            prop_assert!((slope - (above - below) / 2e-7).abs() < 1e-4 * (1.0 + slope.abs()), "parameter {at}");
        }
    }

    #[test]
    fn a_step_gains_the_rise_of_q_plus_the_divergence_of_the_posteriors(kind in prop::sample::select(Covariance::ALL.to_vec()), seed: u64) {
        let case = Clusters::new(kind, 200, seed);
        let (stats, before) = case.gather(&case.start, 0..200)?;
        let next = case.m_step().update(&case.start, &stats)?.model;
        let [old, new] = [&case.start, &next].map(|model| {
            let mut posteriors = vec![0.0f64; 600];
            model.posteriors(&case.rows(), &mut posteriors).map(|()| posteriors).unwrap()
        });
        let divergence: f64 = old.iter().zip(&new).filter(|(old, _)| **old > 1e-200).map(|(old, new)| old * (old / new).ln()).sum();
        let gain = case.gather(&next, 0..200)?.1 - before;
        prop_assert!((gain - (next.q(&stats) - case.start.q(&stats) + divergence)).abs() < 1e-7 * (1.0 + gain));
        prop_assert!((case.start.q(&stats) + stats.entropy - before).abs() < 1e-9 * before.abs());
    }
}
