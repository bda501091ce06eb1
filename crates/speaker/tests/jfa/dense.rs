//! Posteriors, likelihoods and scores against the textbook form: all frames as one Gaussian vector.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use emjay_em::{EStep, MStep};
use emjay_speaker::jfa::{Criterion, Free, Inference, Jfa, JfaPass, JfaStep, Shape, Whitened};
use emjay_speaker::scoring::Scorer;
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::cases::{Frame, Source, assert_close, grouped, summed};

/// frames = m + B e + noise, for e = (x_1 … x_R, y, z) ~ N(0, I).
struct Dense {
    mean: Vec<f64>,
    covariance: Mat<f64>,
    log_likelihood: f64,
}

impl Dense {
    fn new(model: &Jfa, recordings: &[Vec<Frame>]) -> Self {
        let (Shape { features, channel_rank, speaker_rank, .. }, p) = (model.shape(), model.parameters());
        let (y, z) = (recordings.len() * channel_rank, recordings.len() * channel_rank + speaker_rank);
        let mut values = Vec::new();
        for (recording, frames) in recordings.iter().enumerate() {
            values.extend(frames.iter().flat_map(|(component, frame)| {
                (component * features..).zip(frame).map(move |(at, &value)| (recording, at, value))
            }));
        }
        let design = Mat::from_fn(values.len(), z + p.mean.len(), |row, column| match values[row] {
            (_, at, _) if column >= z => p.residual_scale[at] * f64::from(column - z == at),
            (_, at, _) if column >= y => p.speaker_loadings[at * speaker_rank + column - y],
            (recording, at, _) => {
                p.channel_loadings[at * channel_rank + column % channel_rank]
                    * f64::from(column / channel_rank == recording)
            }
        });
        let noise = Mat::from_fn(values.len(), values.len(), |i, j| p.variance[values[i].1] * f64::from(i == j));
        let centred = Mat::from_fn(values.len(), 1, |row, _| values[row].2 - p.mean[values[row].1]);
        let marginal = (&design * design.transpose() + noise).llt(Side::Lower).unwrap();
        let solved = marginal.solve(&centred);
        let log_determinant: f64 = (0..values.len()).map(|at| 2.0 * marginal.L()[(at, at)].ln()).sum();
        Self {
            mean: (design.transpose() * &solved).col_as_slice(0).to_vec(),
            covariance: Mat::<f64>::identity(design.ncols(), design.ncols())
                - design.transpose() * marginal.solve(&design),
            log_likelihood: -0.5
                * (values.len() as f64 * TAU.ln() + log_determinant + (centred.transpose() * solved)[(0, 0)]),
        }
    }
}

fn block(matrix: &Mat<f64>, rows: Range<usize>, columns: Range<usize>) -> Vec<f64> {
    rows.flat_map(|i| columns.clone().map(move |j| matrix[(i, j)])).collect()
}

fn shapes() -> impl Strategy<Value = Shape> {
    (1..5usize, 1..4usize, 0..4usize, 0..4usize).prop_map(|(components, features, speaker_rank, channel_rank)| Shape {
        components,
        features,
        speaker_rank,
        channel_rank,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn posteriors_and_likelihoods_equal_the_dense_ones(shape in shapes(), has_residual: bool, seed: u64) {
        let mut source = Source::new(seed);
        let (model, centres) = (source.model(shape, has_residual), source.normals(shape.length(), 1.0).into());
        let frames = [1, 4, 2].map(|recordings| source.speaker(&model, recordings, 6));
        let corpus = frames.each_ref().map(|frames| summed(frames, shape, &centres));
        let (speakers, mut totals) = (grouped(&corpus), [0.0; 2]);
        let both = [Inference::Exact, Inference::Factorised];
        let posteriors = both.map(|inference| Whitened::new(&model).posteriors(&speakers, inference).unwrap());
        for (speaker, frames) in frames.iter().enumerate() {
            let dense = Dense::new(&model, frames);
            let (y, z) = (frames.len() * shape.channel_rank, dense.mean.len() - shape.length());
            // The best factorised posterior inverts the diagonal blocks of the precision, and loses their KL divergence.
            let precision = dense.covariance.partial_piv_lu().inverse();
            let apart = Mat::from_fn(precision.nrows(), precision.ncols(), |i, j| precision[(i, j)] * f64::from((i < z) == (j < z)));
            let gap = 0.5 * (apart.determinant() / precision.determinant()).ln();
            let expected = [(dense.covariance.clone(), 0.0), (apart.partial_piv_lu().inverse(), gap)];
            for (kind, (covariance, gap)) in expected.iter().enumerate() {
                let found = &posteriors[kind][speaker];
                assert_close("means", &[&found.channels[..], &found.speaker, &found.residual].concat(), &dense.mean, 1e-9);
                assert_close("Cov(y)", &found.speaker_covariance, &block(covariance, y..z, y..z), 1e-9);
                for recording in 0..frames.len() {
                    let x = recording * shape.channel_rank..(recording + 1) * shape.channel_rank;
                    assert_close("Cov(x)", &found.channel_covariances[recording], &block(covariance, x.clone(), x.clone()), 1e-9);
                    assert_close("Cov(x, y)", &found.cross_covariances[recording], &block(covariance, x, y..z), 1e-9);
                }
                let variances: Vec<f64> = (z..dense.mean.len()).map(|at| covariance[(at, at)]).collect();
                assert_close("Var(z)", &found.residual_variance, &variances, 1e-9);
                totals[kind] += dense.log_likelihood - gap;
            }
        }
        let objectives = both.map(|inference| JfaPass::new(&speakers, inference).gather(&model).unwrap().1);
        assert_close("objective", &objectives, &totals, 1e-9);
    }

    #[test]
    fn the_likelihood_step_equals_the_dense_regression(shape in shapes(), seed: u64) {
        let mut source = Source::new(seed);
        let (model, centres) = (source.model(shape, true), source.normals(shape.length(), 1.0).into());
        let frames = [1, 3, 2].map(|recordings| source.speaker(&model, recordings, 8));
        let corpus = frames.each_ref().map(|frames| summed(frames, shape, &centres));
        let (stats, _) = JfaPass::new(&grouped(&corpus), Inference::Exact).gather(&model).unwrap();
        let step = JfaStep { variance_floor: vec![0.0; shape.length()], ..JfaStep::new(&model, Criterion::MaximumLikelihood, Free::ALL) };
        let updated = step.update(&model, &stats).unwrap().model;

        // Regress each supervector row's values on e = (x_r, y, z_k, 1).
        let (side, dense) = (shape.channel_rank + shape.speaker_rank + 2, frames.each_ref().map(|frames| Dense::new(&model, frames)));
        for at in 0..shape.length() {
            let (mut moments, mut right, mut squares) = (Mat::<f64>::zeros(side, side), Mat::<f64>::zeros(side, 1), 0.0);
            for (dense, recordings) in dense.iter().zip(&frames) {
                let (y, z) = (recordings.len() * shape.channel_rank, dense.mean.len() - shape.length());
                for (recording, frames) in recordings.iter().enumerate() {
                    let places: Vec<usize> = (recording * shape.channel_rank..).take(shape.channel_rank).chain(y..z).chain([z + at]).collect();
                    let mean = Mat::from_fn(side, 1, |i, _| places.get(i).map_or(1.0, |&i| dense.mean[i]));
                    let spread = Mat::from_fn(side, side, |i, j| places.get(i).zip(places.get(j)).map_or(0.0, |(&i, &j)| dense.covariance[(i, j)]));
                    for value in frames.iter().filter(|frame| frame.0 == at / shape.features).map(|frame| frame.1[at % shape.features]) {
                        moments += &spread + &mean * mean.transpose();
                        right += &mean * faer::Scale(value);
                        squares += value * value;
                    }
                }
            }
            let row = |model: &Jfa| {
                let p = model.parameters();
                let (u, v) = (&p.channel_loadings[at * shape.channel_rank..], &p.speaker_loadings[at * shape.speaker_rank..]);
                [&u[..shape.channel_rank], &v[..shape.speaker_rank], &[p.residual_scale[at], p.mean[at], p.variance[at]]].concat()
            };
            let (count, mut expected) = (moments[(side - 1, side - 1)], row(&model));
            if count > 0.0 {
                let weights = moments.partial_piv_lu().solve(&right);
                expected = [weights.col_as_slice(0), &[(squares - (weights.transpose() * right)[(0, 0)]) / count]].concat();
            }
            // One frame is fitted exactly, and what is left of its variance is rounding.
            if count != 1.0 {
                assert_close("row", &row(&updated), &expected, 1e-8);
            }
        }
    }

    #[test]
    fn scores_and_target_models_equal_their_formulas(shape in shapes(), seed: u64) {
        let mut source = Source::new(seed);
        let model = source.model(shape, true);
        let (p, centres): (_, Arc<[f64]>) = (model.parameters(), model.parameters().mean.clone().into());
        let frames = source.speaker(&model, 3, 6);
        let corpus = [summed(&frames[..2], shape, &centres), summed(&frames[2..], shape, &centres)];
        let (enrolled, test, scorer) = (grouped(&corpus[..1]), &corpus[1][0], Scorer::new(&model));
        let [together, first, last] = [&frames[..], &frames[..2], &frames[2..]].map(|frames| Dense::new(&model, frames));
        let ratio = together.log_likelihood - first.log_likelihood - last.log_likelihood;
        assert_close("ratio", &scorer.likelihood_ratios(&enrolled, &[test], &[(0, 0)]).unwrap(), &[ratio], 1e-9);

        let (y, z) = (2 * shape.channel_rank, first.mean.len() - shape.length());
        let v = Mat::from_fn(shape.length(), shape.speaker_rank, |i, j| p.speaker_loadings[i * shape.speaker_rank + j]);
        let offset = |at: usize| (y..z).map(|j| v[(at, j - y)] * first.mean[j]).sum::<f64>() + p.residual_scale[at] * first.mean[z + at];
        let x = Dense::new(&model.channel_only(), &frames[2..]).mean;
        let channel = |at: usize| (0..shape.channel_rank).map(|j| p.channel_loadings[at * shape.channel_rank + j] * x[j]).sum::<f64>();
        let term = |at: usize| offset(at) * (test.first[at] - test.occupancy[at / shape.features] * channel(at)) / p.variance[at];
        let linear = (0..shape.length()).map(term).sum::<f64>() / test.frames();
        assert_close("linear", &scorer.enroll(&enrolled).unwrap().scores(&scorer.probe([test]).unwrap()), &[linear], 1e-9);

        let target = model.target(&enrolled.groups()[0], Inference::Exact).unwrap();
        let (q, rows) = (target.parameters(), 0..shape.length());
        assert_close("m", &q.mean, &rows.clone().map(|at| p.mean[at] + offset(at)).collect::<Vec<_>>(), 1e-9);
        let spread = |at: usize| p.residual_scale[at] * first.covariance[(z + at, z + at)].sqrt();
        assert_close("d", &q.residual_scale, &rows.clone().map(spread).collect::<Vec<_>>(), 1e-9);
        let new_v = Mat::from_fn(v.nrows(), v.ncols(), |i, j| q.speaker_loadings[i * v.ncols() + j]);
        let [found, expected] = [&new_v * new_v.transpose(), &v * first.covariance.get(y..z, y..z) * v.transpose()];
        assert_close("V Vᵀ", &block(&found, rows.clone(), rows.clone()), &block(&expected, rows.clone(), rows), 1e-9);
        assert_eq!((&q.channel_loadings, &q.variance), (&p.channel_loadings, &p.variance));
    }
}
