//! Training rises, conforms, and finds what was planted.

use std::ops::Range;

use emjay_em::conformance::{Case, assert_conforms};
use emjay_em::{EStep, FitOptions, MStep, Result, StopRule, Stored, fit};
use emjay_kernels::dense::{by_rows, convert, product};
use emjay_speaker::Recording;
use emjay_speaker::jfa::{Criterion, Free, Inference, Jfa, JfaPass, JfaStats, JfaStep, Shape, Whitened};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::cases::{Source, assert_close, grouped};

const SHAPE: Shape = Shape { components: 4, features: 3, speaker_rank: 2, channel_rank: 3 };

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn no_step_lowers_the_objective_or_moves_what_is_fixed(
        (speaker_rank, channel_rank) in (0..3usize, 0..3usize),
        criterion in prop::sample::select(vec![
            Criterion::MaximumLikelihood,
            Criterion::MinimumDivergence { weight: 1.0 },
            Criterion::MinimumDivergence { weight: 0.3 },
            Criterion::Both,
        ]),
        inference in prop::sample::select(vec![Inference::Exact, Inference::Factorised]),
        [mean, speaker, channel, residual, variance] in [prop::bool::weighted(0.7); 5],
        seed: u64,
    ) {
        let (mut source, shape) = (Source::new(seed), Shape { speaker_rank, channel_rank, ..SHAPE });
        let (truth, start) = (source.model(shape, true), source.model(shape, true));
        let corpus = source.corpus(&truth, 7, 3, 12);
        let (speakers, step) = (grouped(&corpus), JfaStep::new(&start, criterion, Free { mean, speaker, channel, residual, variance }));
        let fitted = fit(start.clone(), &JfaPass::new(&speakers, inference), &step, &FitOptions::new(8, StopRule::Never), &mut []).unwrap();
        prop_assert_eq!(fitted.objective.len(), 8);
        prop_assert!(fitted.objective.windows(2).all(|pair| pair[1] >= pair[0] - 1e-11 * pair[0].abs()), "{:?}", fitted.objective);
        prop_assert!(!mean || fitted.objective[7] > fitted.objective[0] + 1e-3);
        let (before, after) = (start.parameters(), fitted.model.parameters());
        prop_assert!(mean || before.mean == after.mean);
        prop_assert!(speaker || before.speaker_loadings == after.speaker_loadings);
        prop_assert!(channel || before.channel_loadings == after.channel_loadings);
        prop_assert!(residual || before.residual_scale == after.residual_scale);
        prop_assert!(variance || before.variance == after.variance);
    }
}

/// ‖found − expected‖ / ‖expected‖.
fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    let difference: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (difference / expected.iter().map(|value| value * value).sum::<f64>()).sqrt()
}

#[test]
fn planted_parameters_are_recovered_up_to_rotation() {
    // The factorised posterior ignores the overlap of V and d. That biases it in a supervector as short as 12.
    let long = Shape { components: 8, features: 16, ..SHAPE };
    for (inference, shape, frames) in [(Inference::Exact, SHAPE, 12), (Inference::Factorised, long, 16)] {
        let (mut source, length) = (Source::new(1), shape.length());
        let (truth, start) = (source.model(shape, true), source.model(shape, true));
        let corpus = source.corpus(&truth, 4000, 5, frames);
        let (speakers, step) = (grouped(&corpus), JfaStep::new(&start, Criterion::Both, Free::ALL));
        let options = FitOptions::new(400, StopRule::RelativeGain(2e-8));
        let model = fit(start.clone(), &JfaPass::new(&speakers, inference), &step, &options, &mut []).unwrap().model;
        let invariants = |model: &Jfa| {
            let p = model.parameters();
            let outer = |loadings: &[f64], rank| {
                product(by_rows(loadings, length, rank), by_rows(loadings, length, rank).transpose())
            };
            let residual = p.residual_scale.iter().map(|d| d.abs()).collect();
            [p.mean.clone(), p.variance.clone(), outer(&p.speaker_loadings, 2), outer(&p.channel_loadings, 3), residual]
        };
        for (name, (found, expected)) in
            ["m", "Σ", "V Vᵀ", "U Uᵀ", "d"].iter().zip(invariants(&model).iter().zip(invariants(&truth)))
        {
            let error = relative_error(found, &expected);
            assert!(error < 0.06, "{inference:?}: {name} is off by {error}");
        }
    }
}

#[test]
fn both_steps_together_converge_fastest() {
    let mut source = Source::new(2);
    let (truth, start) = (source.model(SHAPE, true), source.model(SHAPE, true));
    let corpus = source.corpus(&truth, 100, 4, 60);
    let [alone, together] = [Criterion::MaximumLikelihood, Criterion::Both].map(|criterion| {
        let (step, options) = (JfaStep::new(&start, criterion, Free::ALL), FitOptions::new(10, StopRule::Never));
        fit(start.clone(), &JfaPass::new(&grouped(&corpus), Inference::Exact), &step, &options, &mut [])
            .unwrap()
            .objective[9]
    });
    assert!(together > alone, "{together} against {alone}");
}

#[test]
fn single_precision_agrees_with_double() {
    let (mut source, shape) =
        (Source::new(3), Shape { components: 9, features: 21, speaker_rank: 7, channel_rank: 19 });
    let model = source.model(shape, true);
    let double = source.corpus(&model, 70, 4, 50);
    let narrow = |r: &Recording<f64>| Recording::<f32> {
        centres: r.centres.clone(),
        occupancy: convert(&r.occupancy),
        first: convert(&r.first),
        second: Vec::new(),
    };
    let single: Vec<Vec<_>> = double.iter().map(|recordings| recordings.iter().map(narrow).collect()).collect();
    let found = Whitened::new(&model).offsets(&grouped(&single)).unwrap();
    assert!(relative_error(&convert(&found), &Whitened::new(&model).offsets(&grouped(&double)).unwrap()) < 2e-3);
}

#[test]
fn a_weight_of_zero_changes_nothing() {
    let mut source = Source::new(4);
    let (model, other) = (source.model(SHAPE, true), source.model(SHAPE, true));
    let adapted = model.adapted(&grouped(&source.corpus(&other, 5, 3, 20)), Inference::Exact, Free::ALL, 0.0).unwrap();
    assert_close("mean", &adapted.parameters().mean, &model.parameters().mean, 1e-14);
    assert_close("V", &adapted.parameters().speaker_loadings, &model.parameters().speaker_loadings, 1e-14);
    assert_close("Σ", &adapted.parameters().variance, &model.parameters().variance, 1e-14);
}

struct Factors {
    start: Jfa,
    corpus: Vec<Vec<Recording<f64>>>,
    inference: Inference,
}

impl Case for Factors {
    type Model = Jfa;

    fn items(&self) -> usize {
        self.corpus.len()
    }

    fn start(&self) -> Jfa {
        self.start.clone()
    }

    fn gather(&self, model: &Jfa, items: Range<usize>) -> Result<(JfaStats, f64)> {
        let (stats, objective) = JfaPass::new(&grouped(&self.corpus[items]), self.inference).gather(model)?;
        Ok((JfaStats::from_arrays(stats.to_arrays())?, objective))
    }

    fn m_step(&self) -> impl MStep<Jfa> {
        JfaStep::new(&self.start, Criterion::Both, Free::ALL)
    }
}

#[test]
fn every_setting_conforms() -> Result<()> {
    let (isv, gmm, ivector) = ((0, 3, true), (0, 0, true), (3, 0, false));
    for (speaker_rank, channel_rank, has_residual) in [(2, 3, true), isv, gmm, ivector] {
        for inference in [Inference::Exact, Inference::Factorised] {
            let (mut source, shape) = (Source::new(5), Shape { speaker_rank, channel_rank, ..SHAPE });
            let (truth, start) = (source.model(shape, has_residual), source.model(shape, has_residual));
            assert_conforms(&Factors { corpus: source.corpus(&truth, 500, 3, 20), start, inference })?;
        }
    }
    Ok(())
}
