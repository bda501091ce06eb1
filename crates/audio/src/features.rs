//! Cepstra to the rows that a model sees: normalised, with deltas, for chosen frames.

use emjay_kernels::InstructionSet;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Cepstra, Result};

/// The settings of the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeatureOptions {
    /// 0 for cepstra alone, 1 to add their slopes, 2 to add the slopes of those.
    pub deltas: usize,
    /// The frames on each side from which a slope is taken.
    pub reach: usize,
    /// How many cepstra, from the zeroth, lose their mean over the recording's speech. One removes the effect of the
    /// level; all remove that of the microphone, and a little of the voice's.
    pub centred: usize,
}

impl FeatureOptions {
    /// The length of a row.
    pub fn columns(&self, cepstra: usize) -> usize {
        cepstra * (1 + self.deltas)
    }

    /// Fails unless the settings make sense.
    pub fn check(&self) -> Result<()> {
        require(self.deltas <= 3 && (1..=16).contains(&self.reach), || {
            format!("deltas need an order of 0 to 3 and a reach of 1 to 16, not {} and {}", self.deltas, self.reach)
        })
    }
}

/// The features of one recording, made on demand.
pub struct Features<'a> {
    cepstra: &'a Cepstra,
    mean: Vec<f32>,
    /// For each order of delta, its weights on the frames around.
    taps: Vec<Vec<f32>>,
}

impl<'a> Features<'a> {
    /// `speech` lists the frames over which means are taken.
    pub fn new(cepstra: &'a Cepstra, speech: &[u32], options: &FeatureOptions) -> Result<Self> {
        options.check()?;
        let mut sums = vec![0.0; options.centred.min(cepstra.columns)];
        for &frame in speech {
            let values = &cepstra.values[frame as usize * cepstra.columns..];
            sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        let mut mean: Vec<f32> = sums.iter().map(|sum| (sum / speech.len().max(1) as f64) as f32).collect();
        mean.resize(cepstra.columns, 0.0);

        // Δ_t = Σ_j j x_{t+j} / Σ_j j²; each higher order convolves the one before with that again.
        let slope = || (0..=2 * options.reach).map(|at| at as f32 - options.reach as f32);
        let norm: f32 = slope().map(|j| j * j).sum();
        let (mut taps, mut last) = (Vec::new(), vec![1.0]);
        for _ in 0..options.deltas {
            let mut next = vec![0.0; last.len() + 2 * options.reach];
            for (at, j) in slope().enumerate() {
                next[at..].iter_mut().zip(&last).for_each(|(next, last)| *next += j * last / norm);
            }
            taps.push(next.clone());
            last = next;
        }
        Ok(Self { cepstra, mean, taps })
    }

    /// The length of a row.
    pub fn columns(&self) -> usize {
        self.cepstra.columns * (1 + self.taps.len())
    }

    /// One row for each of `frames`. Deltas repeat the first and last frame beyond the ends, as Kaldi's do.
    pub fn rows(&self, frames: &[u32]) -> Vec<f32> {
        let (width, last) = (self.cepstra.columns, self.cepstra.frames().saturating_sub(1));
        let mut rows = vec![0.0; frames.len() * self.columns()];
        // Runs of consecutive frames are filtered as one long vector each, away from the ends of the recording.
        let mut filtered = Vec::new();
        let runs = frames.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(128));
        let mut rest = rows.as_mut_slice();
        InstructionSet::chosen().vectorise(
            #[inline(always)]
            || {
                for run in runs {
                    let (first, out) =
                        (run[0] as usize, rest.split_off_mut(..run.len() * self.columns()).unwrap_or_default());
                    for (row, values) in
                        out.chunks_mut(self.columns()).zip(self.cepstra.values[first * width..].chunks(width))
                    {
                        row.iter_mut().zip(values).zip(&self.mean).for_each(|((out, value), mean)| *out = value - mean);
                    }
                    for (order, taps) in self.taps.iter().enumerate() {
                        filtered.clear();
                        filtered.resize(run.len() * width, 0.0);
                        let reach = taps.len() / 2;
                        let is_inside = first >= reach && first + run.len() + reach <= last + 1;
                        for (at, &tap) in taps.iter().enumerate() {
                            for (step, out) in
                                filtered.chunks_mut(if is_inside { run.len() } else { 1 } * width).enumerate()
                            {
                                let from = (first + step + at).saturating_sub(reach).min(last);
                                emjay_kernels::dense::add_scaled(out, tap, &self.cepstra.values[from * width..]);
                            }
                        }
                        for (row, values) in out.chunks_mut(self.columns()).zip(filtered.chunks(width)) {
                            row[(order + 1) * width..][..width].copy_from_slice(values);
                        }
                    }
                }
            },
        );
        rows
    }
}
