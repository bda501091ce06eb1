//! The metrics against their definitions, computed by brute force.

use emjay_speaker::metrics::Detection;
use emjay_speaker::scoring::Norm;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn detection(targets: &[f64], nontargets: &[f64]) -> Detection {
    let labels: Vec<bool> = (0..targets.len() + nontargets.len()).map(|at| at < targets.len()).collect();
    Detection::new(&[targets, nontargets].concat(), &labels).unwrap()
}

#[test]
fn cases_that_can_be_done_by_hand() {
    let interleaved = detection(&[1.0, 3.0], &[0.0, 2.0]);
    assert_eq!((interleaved.eer(), interleaved.conventional_eer(), interleaved.min_cllr()), (0.25, 0.5, 0.5));
    let apart = detection(&[2.0, 3.0], &[0.0, 1.0]);
    assert_eq!((apart.eer(), apart.min_dcf(0.05).unwrap(), apart.min_cllr()), (0.0, 0.0, 0.0));
    let tied = detection(&[0.0, -0.0], &[0.0, 0.0, 0.0]);
    assert_eq!((tied.eer(), tied.min_dcf(0.05).unwrap(), tied.cllr(), tied.min_cllr()), (0.5, 1.0, 1.0, 1.0));
    assert!(detection(&[-1e4], &[1e4]).cllr().is_finite());
}

#[test]
fn what_cannot_be_measured_is_an_error() {
    assert!(Detection::new(&[1.0, 2.0], &[false, false]).unwrap_err().to_string().contains("no target"));
    assert!(Detection::new(&[1.0, f64::NAN], &[true, false]).unwrap_err().to_string().contains("score 1"));
    assert!(detection(&[1.0], &[0.0]).min_dcf(f64::NAN).is_err());
}

#[test]
fn a_norm_uses_the_highest_scores() {
    let norms = Norm::of_rows(&mut [0.0, 5.0, -9.0, 3.0, 1.0, 1.0, 1.0, 1.0], 4, 2);
    assert_eq!(norms, [Norm { mean: 4.0, deviation: 1.0 }, Norm { mean: 1.0, deviation: 1.0 }]);
    assert_eq!(Norm::symmetric(6.0, norms[0], norms[1]), 3.5);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn metrics_equal_their_definitions(
        targets in prop::collection::vec((-4..10).prop_map(f64::from), 1..25),
        nontargets in prop::collection::vec((-10..5).prop_map(f64::from), 1..25),
        prior in 0.01..0.99f64,
    ) {
        let share = |scores: &[f64], threshold: f64| scores.iter().filter(|&&score| score < threshold).count() as f64 / scores.len() as f64;
        let errors = |threshold: f64| (share(&targets, threshold), 1.0 - share(&nontargets, threshold));
        let cost = |(miss, alarm): (f64, f64)| (prior * miss + (1.0 - prior) * alarm) / prior.min(1.0 - prior);
        let points: Vec<(f64, f64)> = (-10..=10).map(|threshold| errors(f64::from(threshold))).collect();
        // The hull's crossing is the lowest that any mixture of two thresholds reaches.
        let mut eer = 1.0f64;
        for (a, b) in points.iter().flat_map(|a| points.iter().map(move |b| (a, b))).filter(|(a, b)| a.0 <= a.1 && b.0 > b.1) {
            eer = eer.min(a.0 + (b.0 - a.0) * (a.1 - a.0) / (a.1 - a.0 + b.0 - b.1));
        }
        let bits = |scores: &[f64], sign: f64| scores.iter().map(|score| (1.0 + (sign * score).exp()).log2()).sum::<f64>() / scores.len() as f64;
        let found = detection(&targets, &nontargets);
        prop_assert!((found.eer() - eer).abs() < 1e-12);
        prop_assert!((found.min_dcf(prior).unwrap() - points.iter().copied().map(cost).fold(9.0, f64::min)).abs() < 1e-12);
        prop_assert!((found.actual_dcf(prior).unwrap() - cost(errors(((1.0 - prior) / prior).ln()))).abs() < 1e-12);
        prop_assert!((found.cllr() - 0.5 * (bits(&targets, -1.0) + bits(&nontargets, 1.0))).abs() < 1e-12);
        prop_assert!(found.min_cllr() <= found.cllr().min(1.0) + 1e-12 && found.min_cllr() >= found.eer() - 1e-12);
    }
}
