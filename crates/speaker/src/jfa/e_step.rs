//! The E step: posteriors in parallel over batches, and then the one accumulator, in parallel over components.

use std::f64::consts::TAU;

use emjay_em::{Blocks, EStep, Real, Result};
use emjay_kernels::InstructionSet;
use emjay_kernels::dense::{add_products, add_scaled, by_rows, by_rows_mut};
use faer::Accum;
use rayon::prelude::*;

use super::batch::{Batch, Group, batches};
use super::inference::Solved;
use super::packed::{row, row_mut, triangle};
use super::{Inference, Jfa, JfaStats, Shape, Whitened};
use crate::Speakers;

/// The batches that are solved side by side before the accumulator takes them in.
const BATCHES_A_BLOCK: usize = 8;

/// Speakers in blocks of batches.
struct Rounds<'a, T>(Vec<&'a [Group<'a, T>]>);

impl<'r, T: Real> Blocks for Rounds<'r, T> {
    type Block<'a> = Vec<&'r [Group<'r, T>]>;

    fn count(&self) -> usize {
        self.0.len().div_ceil(BATCHES_A_BLOCK)
    }

    fn visit<R>(&self, index: usize, work: impl FnOnce(Self::Block<'_>) -> Result<R>) -> Result<R> {
        work(self.0.iter().copied().skip(index * BATCHES_A_BLOCK).take(BATCHES_A_BLOCK).collect())
    }
}

/// The E step of joint factor analysis, in the precision of the statistics.
pub struct JfaPass<'a, T> {
    speakers: &'a Speakers<'a, T>,
    inference: Inference,
    /// Σ n, Σ f and Σ S over all recordings, about their centres. S is zero if any recording lacks it.
    totals: [Vec<f64>; 3],
    has_squares: bool,
}

impl<'a, T: Real> JfaPass<'a, T> {
    /// A pass over `speakers`.
    pub fn new(speakers: &'a Speakers<'a, T>, inference: Inference) -> Self {
        let has_squares = speakers.recordings().all(|recording| !recording.second.is_empty());
        let total = |part: usize, length: usize| {
            let mut sums = vec![0.0; length];
            for recording in speakers.recordings().filter(|_| part < 2 || has_squares) {
                let terms = [&recording.occupancy, &recording.first, &recording.second][part];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term.wide());
            }
            sums
        };
        let (components, length) = (speakers.groups()[0][0].occupancy.len(), speakers.centres().len());
        let (first, second) = rayon::join(|| total(1, length), || total(2, length));
        Self { speakers, inference, totals: [total(0, components), first, second], has_squares }
    }

    /// S, centred on the model's mean and divided by its variance, and the log-likelihood under those two alone:
    /// −½ Σ n ln 2πΣ − ½ Σ S.
    fn squares(&self, model: &Jfa) -> (Vec<f64>, f64) {
        let ([occupancy, first, second], parameters) = (&self.totals, &model.parameters);
        let (mut squares, mut twice) = (Vec::with_capacity(first.len()), 0.0);
        for (at, centre) in self.speakers.centres().iter().enumerate() {
            let (n, shift, variance) =
                (occupancy[at / model.shape.features], centre - parameters.mean[at], parameters.variance[at]);
            squares.push((second[at] + shift * (2.0 * first[at] + n * shift)) / variance);
            twice -= n * (TAU * variance).ln() + squares[at];
        }
        (squares, 0.5 * twice)
    }

    /// The log-likelihood of the frames under m and Σ alone. Adding each speaker's [`gain`](super::Posterior::gain)
    /// gives the marginal one. Without second-order sums, it lacks a term that depends on Σ alone.
    pub fn baseline(&self, model: &Jfa) -> f64 {
        self.squares(model).1
    }
}

impl<T: Real> EStep<Jfa> for JfaPass<'_, T> {
    fn gather(&self, model: &Jfa) -> Result<(JfaStats, f64)> {
        let whitened = Whitened::new(model);
        whitened.check(self.speakers)?;
        let (squares, baseline) = self.squares(model);
        let mut stats = JfaStats::zeros(model.shape, self.has_squares, !whitened.residual.is_empty());
        stats.squares.iter_mut().zip(squares).for_each(|(out, square)| *out = square);
        Rounds(batches(self.speakers.groups(), model.shape)).fold((stats, baseline), |(stats, objective), round| {
            let solve = |groups| Solved::new(Batch::new(&whitened, groups), self.inference, true).map(Moments::new);
            let solved = round.into_par_iter().map(solve).collect::<Result<Vec<_>>>()?;
            *objective += solved.iter().map(|moments| moments.gain).sum::<f64>();
            accumulate(stats, &solved);
            Ok(())
        })
    }

    fn rounding(&self, objective: f64) -> f64 {
        let values = self.totals[0].iter().sum::<f64>() * (self.totals[1].len() / self.totals[0].len()) as f64;
        (objective.abs() + values) * if T::SINGLE { 1e-6 } else { 1e-11 }
    }
}

/// A batch's second moments, laid out as the rows of the accumulator are.
struct Moments<'a, T> {
    solved: Solved<'a, T>,
    /// E[v] = (E[y], 1), one row a speaker.
    extended: Vec<T>,
    channel: Vec<T>,
    speaker: Vec<T>,
    gain: f64,
}

impl<'a, T: Real> Moments<'a, T> {
    fn new(mut solved: Solved<'a, T>) -> Self {
        let (shape, speakers) = (solved.batch.model.shape, solved.batch.speakers());
        let (Shape { channel_rank, speaker_rank, .. }, (own, pooled)) = (shape, JfaStats::moment_sizes(shape));
        let (mut channel, mut speaker) =
            (Vec::with_capacity(solved.batch.recordings() * own), Vec::with_capacity(speakers * pooled));
        let (mut extended, gain) = (Vec::new(), (0..speakers).map(|at| solved.gain(at)).sum());
        // Appends covariance + a b.
        let push = |out: &mut Vec<T>, covariance: &[T], a: T, b: &[T]| {
            out.extend(covariance.iter().zip(b).map(|(&c, &b)| c + a * b))
        };
        for (at, spread) in solved.spreads.iter_mut().enumerate() {
            let [x, y] = solved.batch.part(&solved.means, at);
            extended.extend(y.iter().chain([&T::ONE]));
            for (i, &mean) in y.iter().enumerate() {
                push(&mut speaker, &row(&spread.speaker, i, speaker_rank)[i..], mean, &y[i..]);
                speaker.push(mean);
            }
            speaker.push(T::ONE);
            for (slot, (covariance, cross)) in std::mem::take(&mut spread.recordings).into_iter().enumerate() {
                let x = row(x, slot, channel_rank);
                (0..channel_rank)
                    .for_each(|i| push(&mut channel, &row(&covariance, i, channel_rank)[i..], x[i], &x[i..]));
                for (i, &mean) in x.iter().enumerate() {
                    push(&mut channel, row(&cross, i, speaker_rank), mean, y);
                    channel.push(mean);
                }
            }
        }
        debug_assert_eq!(speaker.len(), speakers * triangle(speaker_rank + 1));
        Self { solved, extended, channel, speaker, gain }
    }
}

fn accumulate<T: Real>(stats: &mut JfaStats, round: &[Moments<T>]) {
    let (shape, (own, pooled)) = (stats.shape, JfaStats::moment_sizes(stats.shape));
    let mut terms: [Vec<_>; 4] = Default::default();
    for Moments { solved: Solved { batch, means, .. }, extended, channel, speaker, .. } in round {
        let (speakers, recordings, occupancies) = (batch.speakers(), batch.recordings(), batch.occupancies());
        stats.counts[0] += speakers as f64;
        stats.counts[1] += recordings as f64;
        terms[0].push((occupancies.0.transpose(), by_rows(channel, recordings, own)));
        terms[1].push((occupancies.1.transpose(), by_rows(speaker, speakers, pooled)));
        terms[2].push((
            by_rows(&batch.first, recordings, shape.length()).transpose(),
            by_rows(&means.x, recordings, shape.channel_rank),
        ));
        let pooled_first = by_rows(batch.pooled_first(), speakers, shape.length());
        terms[3].push((pooled_first.transpose(), by_rows(extended, speakers, shape.speaker_rank + 1)));
    }
    let tables =
        [&mut stats.channel_moments, &mut stats.speaker_moments, &mut stats.channel_first, &mut stats.speaker_first];
    tables.into_iter().zip(&terms).for_each(|(table, terms)| add_products(table, terms));

    let cross = stats.residual_cross.par_chunks_mut(shape.features * (shape.rank() + 1));
    cross.zip(stats.residual_sums.par_chunks_mut(4 * shape.features)).enumerate().for_each(
        |(component, (cross, sums))| {
            InstructionSet::chosen().vectorise(
                #[inline(always)]
                || accumulate_residuals(round, component, cross, sums),
            );
        },
    );
}

/// Adds one component's moments of z.
#[inline(always)]
fn accumulate_residuals<T: Real>(round: &[Moments<T>], component: usize, cross: &mut [f64], sums: &mut [f64]) {
    let shape = round[0].solved.batch.model.shape;
    let (features, length, rank, first_row) =
        (shape.features, shape.length(), shape.rank(), component * shape.features);
    let mut products = vec![T::ZERO; features * rank];
    for Moments { solved, .. } in round {
        let (batch, speakers) = (&solved.batch, solved.batch.speakers());
        let z = by_rows(&solved.residuals, speakers, length).subcols(first_row, features);
        T::multiply(
            by_rows_mut(&mut products, features, rank),
            Accum::Add,
            z.transpose(),
            batch.of_component(&solved.weighed, component),
            T::ONE,
        );
        for speaker in 0..speakers {
            let (n, coupling) = (batch.pooled_occupancy(speaker, component), &solved.spreads[speaker].coupling);
            let [z, first] = [solved.residuals.as_slice(), batch.pooled_first()]
                .map(|all| &row(all, speaker, length)[first_row..][..features]);
            for feature in 0..features {
                let (ratio, variance) = solved.residual_spread(speaker, first_row + feature, n);
                let (z, square) = (z[feature].wide(), (variance + z[feature] * z[feature]).wide());
                for (run, term) in [first[feature].wide() * z, n.wide() * square, z, square].into_iter().enumerate() {
                    sums[run * features + feature] += term;
                }
                cross[feature * (rank + 1) + rank] += n.wide() * z;
                if !coupling.is_empty() {
                    add_scaled(row_mut(&mut products, feature, rank), -ratio, row(coupling, first_row + feature, rank));
                }
            }
        }
    }
    for (feature, cross) in cross.chunks_mut(rank + 1).enumerate() {
        cross.iter_mut().zip(row(&products, feature, rank)).for_each(|(sum, term)| *sum += term.wide());
    }
}
