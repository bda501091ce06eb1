//! The exact joint posterior: Cov(w) = P⁻¹. It is cubic in a speaker's recordings.
//!
//! Call each x_r, and y, a *slot* of w, with the weight n_r, or n. Component c's rows of A are W_c N_c, where N_c w is
//! the weighted sum of the slots. So, with k the row's own index,
//!
//! ```text
//! P = I + Σ_c [the slots' own n W_cᵀ W_c] − Σ_c N_cᵀ (W_cᵀ g_c W_c) N_c
//! Cov(z_k, N_c w) = −(d / l)_k W_k K_c,    K_c = N_c P⁻¹ N_cᵀ
//! ```

use std::ops::Range;

use emjay_em::{Real, Result, require};
use emjay_kernels::dense::{by_rows, by_rows_mut, dot, invert_positive, parallel_product, product};
use faer::Accum;

use super::Shape;
use super::batch::{Batch, Factors};
use super::inference::{Spread, not_positive};
use super::packed::{mirror, row, row_mut, triangle, unpack};

/// The largest side of P. Inverting it takes some seconds.
const LARGEST_SIDE: usize = 8192;

/// Slots of one kind.
struct Slots<T> {
    /// Where the first is in w.
    start: usize,
    /// Their columns of W.
    factors: Range<usize>,
    /// Slots × components.
    weights: Vec<Vec<T>>,
}

/// The blocks of P between two kinds of slot.
struct Pairs<'a, T> {
    left: &'a Slots<T>,
    right: &'a Slots<T>,
    /// The product of the two weights, pairs × components.
    weights: Vec<T>,
}

impl<'a, T: Real> Pairs<'a, T> {
    fn new(left: &'a Slots<T>, right: &'a Slots<T>) -> Self {
        let pairs = left.weights.iter().flat_map(|a| right.weights.iter().map(move |b| (a, b)));
        Self { left, right, weights: pairs.flat_map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| a * b)).collect() }
    }

    fn count(&self) -> usize {
        self.left.weights.len() * self.right.weights.len()
    }

    fn block_size(&self) -> usize {
        self.left.factors.len() * self.right.factors.len()
    }

    /// Where each row of each block lies in P, by rows.
    fn rows(&self, side: usize) -> impl Iterator<Item = Range<usize>> {
        let (height, width, across) = (self.left.factors.len(), self.right.factors.len(), self.right.weights.len());
        (0..self.count() * height).map(move |at| {
            let (pair, within) = (at / height, at % height);
            let start =
                (self.left.start + pair / across * height + within) * side + self.right.start + pair % across * width;
            start..start + width
        })
    }
}

/// The means of w, and each speaker's covariances.
pub(super) fn solve<T: Real>(
    batch: &Batch<T>,
    h: &Factors<T>,
    with_coupling: bool,
) -> Result<(Factors<T>, Vec<Spread<T>>)> {
    let (Shape { components, channel_rank, speaker_rank, .. }, rank) = (batch.model.shape, batch.model.shape.rank());
    let ((blocks, corners), mut means, mut spreads) = (batch.arrow_blocks(), h.clone(), Vec::new());
    for (speaker, span) in batch.spans.iter().enumerate() {
        let (corner, side) = (span.len() * channel_rank, span.len() * channel_rank + speaker_rank);
        require!(
            side <= LARGEST_SIDE,
            "a speaker with {} recordings is too large for the exact posterior; use the factorised one",
            span.len()
        );
        let own = span.clone().map(|at| (0..components).map(|component| batch.occupancy(at, component)).collect());
        let pooled = (0..components).map(|component| batch.pooled_occupancy(speaker, component)).collect();
        let x = Slots { start: 0, factors: 0..channel_rank, weights: own.collect() };
        let y = Slots { start: corner, factors: channel_rank..rank, weights: vec![pooled] };
        let kinds = [Pairs::new(&x, &x), Pairs::new(&x, &y), Pairs::new(&y, &y)];

        // The upper triangle of P, and then all of P⁻¹.
        let mut matrix = vec![T::ZERO; side * side];
        for (slot, at) in span.clone().enumerate() {
            let (diagonal, border) =
                row(&blocks, at, blocks.len() / batch.recordings()).split_at(triangle(channel_rank));
            let rows = row_mut(&mut matrix, slot, channel_rank * side);
            unpack(diagonal, channel_rank, side, &mut rows[slot * channel_rank..]);
            (0..channel_rank)
                .for_each(|at| row_mut(rows, at, side)[corner..].copy_from_slice(row(border, at, speaker_rank)));
        }
        let rest = matrix.get_mut(corner * (side + 1)..).unwrap_or_default();
        unpack(row(&corners, speaker, triangle(speaker_rank)), speaker_rank, side, rest);
        matrix.iter_mut().step_by(side + 1).for_each(|entry| *entry += T::ONE);
        kinds.iter().for_each(|pairs| subtract_shrunk(batch, speaker, pairs, &mut matrix, side));
        let log_determinant = invert_positive(&mut matrix, side).ok_or_else(not_positive)?;

        let right = batch.part(h, speaker).concat();
        for (at, mean) in batch.part_mut(&mut means, speaker).into_iter().flatten().enumerate() {
            *mean = dot(row(&matrix, at, side), &right);
        }
        let block = |top: usize, rows: usize, columns: Range<usize>| -> Vec<T> {
            (top..top + rows).flat_map(|at| &row(&matrix, at, side)[columns.clone()]).copied().collect()
        };
        let recording =
            |top| (block(top, channel_rank, top..top + channel_rank), block(top, channel_rank, corner..side));
        spreads.push(Spread {
            recordings: (0..span.len()).map(|slot| recording(slot * channel_rank)).collect(),
            speaker: block(corner, speaker_rank, corner..side),
            coupling: if with_coupling { coupling(batch, &kinds, &matrix, side) } else { Vec::new() },
            log_determinant,
        });
    }
    Ok((means, spreads))
}

/// Subtracts these blocks of Aᵀ diag(g) A.
fn subtract_shrunk<T: Real>(batch: &Batch<T>, speaker: usize, pairs: &Pairs<T>, matrix: &mut [T], side: usize) {
    let (Shape { components, features, .. }, rank) = (batch.model.shape, batch.model.shape.rank());
    let (left, right, size) = (&pairs.left.factors, &pairs.right.factors, pairs.block_size());
    let (mut grams, mut shrunk) = (vec![T::ZERO; components * size], Vec::new());
    for (component, gram) in grams.chunks_mut(size.max(1)).enumerate() {
        shrunk.clear();
        for (&g, at) in row(batch.shrinkage(component), speaker, features).iter().zip(component * features..) {
            shrunk.extend(row(&batch.model.loadings, at, rank)[right.clone()].iter().map(|&loading| g * loading));
        }
        let (out, loadings) = (by_rows_mut(gram, left.len(), right.len()), batch.model.of_component(component));
        T::multiply(
            out,
            Accum::Replace,
            loadings.subcols(left.start, left.len()).transpose(),
            by_rows(&shrunk, features, right.len()),
            T::ONE,
        );
    }
    let blocks =
        parallel_product(by_rows(&pairs.weights, pairs.count(), components), by_rows(&grams, components, size));
    for (terms, place) in blocks.chunks(right.len().max(1)).zip(pairs.rows(side)) {
        matrix[place].iter_mut().zip(terms).for_each(|(entry, &term)| *entry -= term);
    }
}

/// W_k K_c for every row k, supervector length × rank.
fn coupling<T: Real>(batch: &Batch<T>, kinds: &[Pairs<T>], covariance: &[T], side: usize) -> Vec<T> {
    let (components, rank) = (batch.model.shape.components, batch.model.shape.rank());
    let weighted = |pairs: &Pairs<T>| {
        let blocks: Vec<T> = pairs.rows(side).flat_map(|place| &covariance[place]).copied().collect();
        parallel_product(
            by_rows(&pairs.weights, pairs.count(), components).transpose(),
            by_rows(&blocks, pairs.count(), pairs.block_size()),
        )
    };
    let (sums, mut square): (Vec<_>, _) = (kinds.iter().map(weighted).collect(), vec![T::ZERO; rank * rank]);
    let of_component = |component| {
        for (pairs, sums) in kinds.iter().zip(&sums) {
            let (block, right) = (row(sums, component, pairs.block_size()), &pairs.right.factors);
            for (within, at) in pairs.left.factors.clone().enumerate() {
                row_mut(&mut square, at, rank)[right.clone()].copy_from_slice(row(block, within, right.len()));
            }
        }
        mirror(&mut square, rank);
        product(batch.model.of_component(component), by_rows(&square, rank, rank))
    };
    (0..components).flat_map(of_component).collect()
}
