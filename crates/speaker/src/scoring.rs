//! Scores of test recordings against enrolled speakers, and their normalisation against a cohort.

use emjay_em::{Real, Result, require};
use emjay_kernels::dense::{by_rows, dot, parallel_product};
use rayon::prelude::*;

use crate::jfa::{Jfa, Whitened};
use crate::{Recording, Speakers};

/// Supervectors, one a row. The linear score is the dot product of a speaker's with a test recording's.
#[derive(Clone, Debug, PartialEq)]
pub struct Supervectors<T> {
    /// The length of a row.
    pub length: usize,
    /// Rows × length.
    pub values: Vec<T>,
}

impl<T: Real> Supervectors<T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.length
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.length..][..self.length]
    }

    /// The score of each of these against each of `others`, by rows.
    pub fn scores(&self, others: &Self) -> Vec<T> {
        parallel_product(
            by_rows(&self.values, self.rows(), self.length),
            by_rows(&others.values, others.rows(), others.length).transpose(),
        )
    }

    /// The score of each (row of these, row of `others`). A product of matrices is some thirty times as fast for each
    /// score, so it is taken unless the pairs are fewer than that would make up for.
    pub fn scores_of(&self, others: &Self, pairs: &[(usize, usize)]) -> Vec<f64> {
        if 32 * pairs.len() < self.rows() * others.rows() {
            return pairs.par_iter().map(|&(own, other)| dot(self.row(own), others.row(other)).wide()).collect();
        }
        let (all, columns) = (self.scores(others), others.rows());
        pairs.iter().map(|&(own, other)| all[own * columns + other].wide()).collect()
    }
}

/// A world model, made ready to score.
pub struct Scorer<T> {
    world: Whitened<T>,
    channel: Whitened<T>,
}

impl<T: Real> Scorer<T> {
    /// Prepares `model`.
    pub fn new(model: &Jfa) -> Self {
        Self { world: Whitened::new(model), channel: Whitened::new(&model.channel_only()) }
    }

    /// The speakers' side of the linear score: V E\[y\] + d E\[z\].
    pub fn enroll(&self, speakers: &Speakers<T>) -> Result<Supervectors<T>> {
        Ok(Supervectors { length: self.world.shape().length(), values: self.world.offsets(speakers)? })
    }

    /// The recordings' side of the linear score: (f − n U x) / frames, with x = (I + Uᵀ n U)⁻¹ Uᵀ f.
    pub fn probe<'a>(&self, recordings: impl IntoIterator<Item = &'a Recording<T>>) -> Result<Supervectors<T>> {
        Ok(Supervectors {
            length: self.world.shape().length(),
            values: self.channel.compensated(&Speakers::each_alone(recordings)?)?,
        })
    }

    /// For each (speaker, test), the exact ln p(enrolment, test) − ln p(enrolment) − ln p(test).
    ///
    /// On real speech this is far less accurate than the linear score, because frames are not independent.
    pub fn likelihood_ratios(
        &self,
        enrolled: &Speakers<T>,
        tests: &[&Recording<T>],
        pairs: &[(usize, usize)],
    ) -> Result<Vec<f64>> {
        let is_known = |&(speaker, test): &(usize, usize)| speaker < enrolled.groups().len() && test < tests.len();
        require!(pairs.iter().all(is_known), "a pair names a speaker or a test that is not there");
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let joined =
            pairs.iter().map(|&(speaker, test)| [enrolled.groups()[speaker].as_slice(), &[tests[test]]].concat());
        let together = self.world.gains(&Speakers::new(joined.collect())?)?;
        let (speakers, alone) =
            (self.world.gains(enrolled)?, self.world.gains(&Speakers::each_alone(tests.iter().copied())?)?);
        Ok(pairs.iter().zip(together).map(|(&(speaker, test), gain)| gain - speakers[speaker] - alone[test]).collect())
    }
}

/// The mean and the standard deviation of one side's scores against impostors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Norm {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub deviation: f64,
}

impl Norm {
    /// Leaves a score as it is.
    pub const NONE: Self = Self { mean: 0.0, deviation: 1.0 };

    /// From the `top` highest scores in each row of `cohort` scores: the impostors who sound most alike.
    pub fn of_rows<T: Real>(scores: &mut [T], cohort: usize, top: usize) -> Vec<Self> {
        scores.par_chunks_mut(cohort.max(1)).map(|scores| Self::of_highest(scores, top)).collect()
    }

    fn of_highest<T: Real>(scores: &mut [T], top: usize) -> Self {
        let top = top.clamp(1, scores.len());
        scores.select_nth_unstable_by(top - 1, |a, b| b.wide().total_cmp(&a.wide()));
        let highest = || scores[..top].iter().map(|score| score.wide());
        let mean = highest().sum::<f64>() / top as f64;
        let deviation = (highest().map(|score| (score - mean).powi(2)).sum::<f64>() / top as f64).sqrt();
        Self { mean, deviation: if deviation > 1e-6 * mean.abs() { deviation } else { 1.0 } }
    }

    /// (score − mean) / deviation.
    pub fn apply(self, score: f64) -> f64 {
        (score - self.mean) / self.deviation
    }

    /// S-norm: the mean of the score as each side normalises it.
    pub fn symmetric(score: f64, speaker: Self, test: Self) -> f64 {
        0.5 * (speaker.apply(score) + test.apply(score))
    }
}
