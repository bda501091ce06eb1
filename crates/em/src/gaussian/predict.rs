//! What a mixture says of each row.

use std::ops::Range;

use emjay_kernels::Posteriors;

use super::{Aligner, Alignment, GaussianMixture};
use crate::{Real, Result, Rows, require};

/// One thing to read from a tile, in either precision.
trait Reader<O>: Sync {
    fn read<T: Real>(tile: &Posteriors<T>, out: &mut [O]);
}

struct Labels;
struct LogDensities;
struct Shares;

impl Reader<i64> for Labels {
    fn read<T: Real>(tile: &Posteriors<T>, out: &mut [i64]) {
        tile.write_labels(out);
    }
}

impl<O: Real> Reader<O> for LogDensities {
    fn read<T: Real>(tile: &Posteriors<T>, out: &mut [O]) {
        tile.write_log_evidence(out);
    }
}

impl<O: Real> Reader<O> for Shares {
    fn read<T: Real>(tile: &Posteriors<T>, out: &mut [O]) {
        tile.write_values(out);
    }
}

impl GaussianMixture {
    /// Writes the most probable component of each row.
    pub fn predict<X: Real>(&self, rows: &Rows<X>, out: &mut [i64]) -> Result<()> {
        self.read::<X, _, Labels>(rows, Alignment::Hard, X::SINGLE, 1, out)
    }

    /// Writes ln p(x) for each row.
    pub fn log_densities<X: Real, O: Real>(&self, rows: &Rows<X>, out: &mut [O]) -> Result<()> {
        self.read::<X, _, LogDensities>(rows, Alignment::Soft, O::SINGLE, 1, out)
    }

    /// Writes p(component | x), rows × components.
    pub fn posteriors<X: Real, O: Real>(&self, rows: &Rows<X>, out: &mut [O]) -> Result<()> {
        self.read::<X, _, Shares>(rows, Alignment::Soft, O::SINGLE, self.components(), out)
    }

    fn read<X: Real, O: Send, R: Reader<O>>(
        &self,
        rows: &Rows<X>,
        alignment: Alignment,
        single: bool,
        width: usize,
        out: &mut [O],
    ) -> Result<()> {
        let needed = rows.all().rows() * width;
        require!(out.len() == needed, "the output has room for {} values, not {needed}", out.len());
        // Judging a matrix takes as long as some rows do.
        let is_worth_judging = !self.kind().is_matrix() || rows.all().rows() > 2 * self.columns();
        if single && X::SINGLE && is_worth_judging && self.suits_single() {
            read_in::<f32, X, O, R>(&Aligner::new(self, alignment), rows, width, out)
        } else {
            read_in::<f64, X, O, R>(&Aligner::new(self, alignment), rows, width, out)
        }
    }
}

fn read_in<T: Real, X: Real, O: Send, R: Reader<O>>(
    aligner: &Aligner<T>,
    rows: &Rows<X>,
    width: usize,
    out: &mut [O],
) -> Result<()> {
    rows.map_into(out, |block, out| {
        aligner.each_tile(block, |tile, Range { start, end }| R::read(tile, &mut out[start * width..end * width]))
    })?;
    Ok(())
}
