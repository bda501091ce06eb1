//! Random models, and frames drawn from them.

use std::sync::Arc;

use emjay_speaker::jfa::{Jfa, Parameters, Shape};
use emjay_speaker::{Recording, Speakers};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// A frame, and the component that it is aligned to.
pub type Frame = (usize, Vec<f64>);

pub struct Source(pub ChaCha8Rng);

impl Source {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn normals(&mut self, count: usize, scale: f64) -> Vec<f64> {
        (0..count).map(|_| scale * self.0.sample::<f64, _>(StandardNormal)).collect()
    }

    pub fn model(&mut self, shape: Shape, has_residual: bool) -> Jfa {
        let length = shape.length();
        let parameters = Parameters {
            mean: self.normals(length, 2.0),
            variance: (0..length).map(|_| self.0.random_range(0.3..3.0)).collect(),
            speaker_loadings: self.normals(length * shape.speaker_rank, 0.8),
            channel_loadings: self.normals(length * shape.channel_rank, 0.8),
            residual_scale: (0..length).map(|_| f64::from(has_residual) * self.0.random_range(0.4..1.0)).collect(),
        };
        Jfa::new(shape.components, parameters).unwrap()
    }

    /// One speaker's recordings, each of up to `frames` frames.
    pub fn speaker(&mut self, model: &Jfa, recordings: usize, frames: usize) -> Vec<Vec<Frame>> {
        let (shape, p) = (model.shape(), model.parameters());
        let (y, z) = (self.normals(shape.speaker_rank, 1.0), self.normals(shape.length(), 1.0));
        let times = |matrix: &[f64], at: usize, vector: &[f64]| {
            matrix[at * vector.len()..].iter().zip(vector).map(|(a, b)| a * b).sum::<f64>()
        };
        let recording = |_| {
            let (x, count) = (self.normals(shape.channel_rank, 1.0), self.0.random_range(frames.div_ceil(2)..=frames));
            let frame = |_| {
                let (component, noise) = (self.0.random_range(0..shape.components), self.normals(shape.features, 1.0));
                let value = |(at, noise): (usize, f64)| {
                    let speaker = times(&p.speaker_loadings, at, &y) + p.residual_scale[at] * z[at];
                    p.mean[at] + speaker + times(&p.channel_loadings, at, &x) + p.variance[at].sqrt() * noise
                };
                (component, (component * shape.features..).zip(noise).map(value).collect())
            };
            (0..count).map(frame).collect()
        };
        (0..recordings).map(recording).collect()
    }

    /// The statistics of many speakers, with up to `recordings` recordings each.
    pub fn corpus(
        &mut self,
        model: &Jfa,
        speakers: usize,
        recordings: usize,
        frames: usize,
    ) -> Vec<Vec<Recording<f64>>> {
        let centres: Arc<[f64]> = self.normals(model.shape().length(), 1.0).into();
        let speaker = |at: usize| summed(&self.speaker(model, 1 + at % recordings, frames), model.shape(), &centres);
        (0..speakers).map(speaker).collect()
    }
}

pub fn summed(recordings: &[Vec<Frame>], shape: Shape, centres: &Arc<[f64]>) -> Vec<Recording<f64>> {
    let sum = |frames: &Vec<Frame>| {
        let (mut n, mut f, mut s) = (vec![0.0; shape.components], vec![0.0; shape.length()], vec![0.0; shape.length()]);
        for (component, frame) in frames {
            n[*component] += 1.0;
            for (at, value) in (component * shape.features..).zip(frame) {
                (f[at], s[at]) = (f[at] + value, s[at] + value * value);
            }
        }
        Recording::from_uncentred(centres, &n, &f, &s).unwrap()
    };
    recordings.iter().map(sum).collect()
}

pub fn grouped<T: emjay_em::Real>(corpus: &[Vec<Recording<T>>]) -> Speakers<'_, T> {
    Speakers::new(corpus.iter().map(|recordings| recordings.iter().collect()).collect()).unwrap()
}

#[track_caller]
pub fn assert_close(what: &str, found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{what}[{at}] is {found}, not {expected}"
        );
    }
}
