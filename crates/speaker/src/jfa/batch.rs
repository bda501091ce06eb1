//! A few speakers whose posteriors are computed together, so that the work is products of matrices.

use std::ops::Range;

use emjay_em::Real;
use emjay_kernels::InstructionSet;
use emjay_kernels::dense::{add_scaled, by_rows, by_rows_mut, parallel_product};
use faer::{Accum, MatRef};

use super::packed::{row, row_mut, triangle};
use super::{Shape, Whitened};
use crate::Recording;

/// One speaker's recordings.
pub(super) type Group<'a, T> = Vec<&'a Recording<T>>;

/// Cuts speakers into batches of about 32 MB in `f32`. The cuts depend on the sizes alone.
pub(super) fn batches<'a, 'b, T>(groups: &'a [Group<'b, T>], shape: Shape) -> Vec<&'a [Group<'b, T>]> {
    let limit = ((8 << 20) / (shape.length() + 2 * triangle(shape.rank()))).clamp(48, 256);
    let (mut batches, mut first, mut size) = (Vec::new(), 0, 0);
    for (at, group) in groups.iter().enumerate() {
        // A speaker's own arrays weigh as much as three recordings.
        size += group.len() + 3;
        if size >= limit || at + 1 == groups.len() {
            batches.push(&groups[first..=at]);
            (first, size) = (at + 1, 0);
        }
    }
    batches
}

/// A value for every factor w of every speaker in a batch.
#[derive(Clone)]
pub(super) struct Factors<T> {
    /// Recordings × channel rank.
    pub x: Vec<T>,
    /// Speakers × speaker rank.
    pub y: Vec<T>,
}

/// Centred and whitened sums.
pub(super) struct Batch<'a, T> {
    pub model: &'a Whitened<T>,
    /// Each speaker's recordings.
    pub spans: Vec<Range<usize>>,
    /// n_r for each recording, with a last column of ones, which turns a weighted sum into a plain one.
    occupancy: Vec<T>,
    /// n for each speaker, likewise.
    pooled_occupancy: Vec<T>,
    /// f_r, recordings × supervector length.
    pub first: Vec<T>,
    /// f, speakers × supervector length. It is empty if it equals `first`.
    pooled_first: Vec<T>,
    /// g, components × speakers × features; empty if d = 0.
    shrinkage: Vec<T>,
}

impl<'a, T: Real> Batch<'a, T> {
    pub(super) fn new(model: &'a Whitened<T>, groups: &[Group<T>]) -> Self {
        let (Shape { components, features, .. }, length) = (model.shape, model.shape.length());
        let (speakers, recordings) = (groups.len(), groups.iter().map(Vec::len).sum::<usize>());
        let shift: Vec<T> =
            groups[0][0].centres.iter().zip(&model.mean).map(|(centre, mean)| T::of(centre - mean)).collect();
        let mut batch = Self {
            model,
            spans: Vec::with_capacity(speakers),
            occupancy: Vec::with_capacity(recordings * (components + 1)),
            pooled_occupancy: vec![T::ZERO; speakers * (components + 1)],
            first: vec![T::ZERO; recordings * length],
            pooled_first: vec![T::ZERO; if speakers == recordings { 0 } else { speakers * length }],
            shrinkage: vec![T::ZERO; speakers * model.residual.len()],
        };
        InstructionSet::chosen().vectorise(
            #[inline(always)]
            || {
                for (speaker, group) in groups.iter().enumerate() {
                    let start = batch.spans.last().map_or(0, |span| span.end);
                    batch.spans.push(start..start + group.len());
                    let pooled = row_mut(&mut batch.pooled_occupancy, speaker, components + 1);
                    pooled[components] = T::ONE;
                    for (recording, at) in group.iter().zip(start..) {
                        batch.occupancy.extend(recording.occupancy.iter().chain([&T::ONE]));
                        add_scaled(pooled, T::ONE, &recording.occupancy);
                        let first = row_mut(&mut batch.first, at, length);
                        for (component, &n) in recording.occupancy.iter().enumerate() {
                            let [sums, shift, scale] =
                                [&recording.first, &shift, &model.scale].map(|values| row(values, component, features));
                            for (feature, out) in row_mut(first, component, features).iter_mut().enumerate() {
                                *out = (sums[feature] + n * shift[feature]) * scale[feature];
                            }
                        }
                        if speakers < recordings {
                            add_scaled(row_mut(&mut batch.pooled_first, speaker, length), T::ONE, first);
                        }
                    }
                    for (component, (residual, &n)) in model.residual.chunks(features).zip(&*pooled).enumerate() {
                        for (out, &d) in row_mut(&mut batch.shrinkage, component * speakers + speaker, features)
                            .iter_mut()
                            .zip(residual)
                        {
                            *out = d * d / (T::ONE + n * d * d);
                        }
                    }
                }
            },
        );
        batch
    }

    pub(super) fn speakers(&self) -> usize {
        self.spans.len()
    }

    pub(super) fn recordings(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end)
    }

    /// n_r and n, with their last columns of ones.
    pub(super) fn occupancies(&self) -> (MatRef<'_, T>, MatRef<'_, T>) {
        let columns = self.model.shape.components + 1;
        (
            by_rows(&self.occupancy, self.recordings(), columns),
            by_rows(&self.pooled_occupancy, self.speakers(), columns),
        )
    }

    #[inline(always)]
    pub(super) fn occupancy(&self, recording: usize, component: usize) -> T {
        self.occupancy[recording * (self.model.shape.components + 1) + component]
    }

    #[inline(always)]
    pub(super) fn pooled_occupancy(&self, speaker: usize, component: usize) -> T {
        self.pooled_occupancy[speaker * (self.model.shape.components + 1) + component]
    }

    /// f, speakers × supervector length.
    pub(super) fn pooled_first(&self) -> &[T] {
        if self.pooled_first.is_empty() { &self.first } else { &self.pooled_first }
    }

    /// g for one component, speakers × features.
    #[inline(always)]
    pub(super) fn shrinkage(&self, component: usize) -> &[T] {
        row(&self.shrinkage, component, self.speakers() * self.model.shape.features)
    }

    /// L without its identity: each recording's diagonal block and border, and each speaker's corner.
    pub(super) fn arrow_blocks(&self) -> (Vec<T>, Vec<T>) {
        let ((own, pooled), (own_grams, pooled_grams)) = (self.occupancies(), self.model.grams());
        let components = self.model.shape.components;
        (
            parallel_product(own.subcols(0, components), own_grams),
            parallel_product(pooled.subcols(0, components), pooled_grams),
        )
    }

    /// h.
    pub(super) fn linear_term(&self) -> Factors<T> {
        let (Shape { features, .. }, length) = (self.model.shape, self.model.shape.length());
        let (channel, speaker) = self.model.channel_and_speaker();
        let x = parallel_product(by_rows(&self.first, self.recordings(), length), channel);
        let mut h = Factors { x, y: parallel_product(by_rows(self.pooled_first(), self.speakers(), length), speaker) };
        if !self.shrinkage.is_empty() {
            self.subtract_shrunk(&mut h, &mut self.table(), |component, _, out| {
                for (out, first) in out.chunks_mut(features).zip(self.pooled_first().chunks(length)) {
                    out.copy_from_slice(row(first, component, features));
                }
            });
        }
        h
    }

    /// Zeros, speakers × components × rank.
    pub(super) fn table(&self) -> Vec<T> {
        vec![T::ZERO; self.speakers() * self.model.shape.components * self.model.shape.rank()]
    }

    /// One component's part of a [`table`](Self::table), speakers × rank.
    pub(super) fn of_component<'t>(&self, table: &'t [T], component: usize) -> MatRef<'t, T> {
        let (components, rank) = (self.model.shape.components, self.model.shape.rank());
        by_rows(table, self.speakers(), components * rank).subcols(component * rank, rank)
    }

    /// One speaker's n_r, recordings × components, and n, as one row.
    fn weights(&self, speaker: usize) -> [MatRef<'_, T>; 2] {
        let ((own, pooled), span, components) = (self.occupancies(), &self.spans[speaker], self.model.shape.components);
        [own.submatrix(span.start, 0, span.len(), components), pooled.submatrix(speaker, 0, 1, components)]
    }

    /// Fills a [`table`](Self::table) with (Σ n_r x_r, n y). Times a component's loadings, that is its part of A w.
    pub(super) fn weigh(&self, w: &Factors<T>, table: &mut [T]) {
        let (Shape { components, channel_rank, .. }, rank) = (self.model.shape, self.model.shape.rank());
        for speaker in 0..self.speakers() {
            let (x, y) = by_rows_mut(row_mut(table, speaker, components * rank), components, rank)
                .split_at_col_mut(channel_rank);
            for ((out, weights), factors) in [x, y].into_iter().zip(self.weights(speaker)).zip(self.part(w, speaker)) {
                let factors = by_rows(factors, weights.nrows(), out.ncols());
                T::multiply(out, Accum::Replace, weights.transpose(), factors, T::ONE);
            }
        }
    }

    /// Writes one component's part of A w, speakers × features, from the table that [`weigh`](Self::weigh) filled.
    pub(super) fn explain(&self, component: usize, table: &[T], out: &mut [T]) {
        let out = by_rows_mut(out, self.speakers(), self.model.shape.features);
        T::multiply(out, Accum::Replace, self.of_component(table, component), self.model.transposed(component), T::ONE);
    }

    /// out −= Aᵀ (g t), where `write` gives t for one component at a time, speakers × features. It may read that
    /// component's part of `table`, which is then overwritten.
    pub(super) fn subtract_shrunk(&self, out: &mut Factors<T>, table: &mut [T], write: impl Fn(usize, &[T], &mut [T])) {
        let (Shape { components, features, channel_rank, .. }, speakers) = (self.model.shape, self.speakers());
        let (rank, mut t) = (self.model.shape.rank(), vec![T::ZERO; speakers * features]);
        for component in 0..components {
            write(component, table, &mut t);
            t.iter_mut().zip(self.shrinkage(component)).for_each(|(t, &g)| *t *= g);
            let projected = by_rows_mut(table, speakers, components * rank).subcols_mut(component * rank, rank);
            T::multiply(
                projected,
                Accum::Replace,
                by_rows(&t, speakers, features),
                self.model.of_component(component),
                T::ONE,
            );
        }
        for speaker in 0..speakers {
            let (x, y) = by_rows(row(table, speaker, components * rank), components, rank).split_at_col(channel_rank);
            for ((out, weights), projected) in
                self.part_mut(out, speaker).into_iter().zip(self.weights(speaker)).zip([x, y])
            {
                T::multiply(
                    by_rows_mut(out, weights.nrows(), projected.ncols()),
                    Accum::Add,
                    weights,
                    projected,
                    -T::ONE,
                );
            }
        }
    }

    /// One speaker's x and y.
    pub(super) fn part<'w>(&self, w: &'w Factors<T>, speaker: usize) -> [&'w [T]; 2] {
        let (shape, span) = (self.model.shape, &self.spans[speaker]);
        [&w.x[span.start * shape.channel_rank..span.end * shape.channel_rank], row(&w.y, speaker, shape.speaker_rank)]
    }

    /// Likewise.
    pub(super) fn part_mut<'w>(&self, w: &'w mut Factors<T>, speaker: usize) -> [&'w mut [T]; 2] {
        let (shape, span) = (self.model.shape, &self.spans[speaker]);
        [
            &mut w.x[span.start * shape.channel_rank..span.end * shape.channel_rank],
            row_mut(&mut w.y, speaker, shape.speaker_rank),
        ]
    }

    /// aᵀ b over one speaker's factors.
    pub(super) fn dot(&self, a: &Factors<T>, b: &Factors<T>, speaker: usize) -> f64 {
        let pairs = self.part(a, speaker).into_iter().zip(self.part(b, speaker));
        pairs.map(|(a, b)| emjay_kernels::dense::dot(a, b).wide()).sum()
    }
}
