//! Tables of numbers in memory.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use emjay_kernels::{InstructionSet, Table};
use rayon::prelude::*;

use crate::{Blocks, Error, Real, Result, require};

/// Consecutive rows of a table.
#[derive(Clone, Copy, Debug)]
pub struct RowBlock<'a, X> {
    /// The number of the first row, within the table.
    pub first: usize,
    /// Its rows.
    pub values: Table<'a, X>,
    /// How many times each row counts; once, if absent.
    pub weights: Option<&'a [f64]>,
}

impl<'a, X: Real> RowBlock<'a, X> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.rows()
    }

    /// The length of a row.
    pub fn columns(&self) -> usize {
        self.values.columns()
    }

    /// One row, counted from the block's first.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> + Clone + use<'a, X> {
        self.values.row(row).map(X::wide)
    }

    /// The weight of that row.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Some of the rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            first: self.first + rows.start,
            values: self.values.slice(rows.clone()),
            weights: self.weights.map(|weights| &weights[rows]),
        }
    }

    /// The rows, `size` at a time.
    pub fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.rows()).step_by(size).map(move |first| self.slice(first..self.rows().min(first + size)))
    }

    /// Fails at the first value that is NaN or infinite.
    pub fn check_finite(&self) -> Result<()> {
        // This does not branch, and so it vectorises.
        let is_finite = InstructionSet::chosen().vectorise(
            #[inline(always)]
            || {
                let mut all = true;
                for run in self.values.runs() {
                    for &value in run {
                        all &= value * X::ZERO == X::ZERO;
                    }
                }
                all
            },
        );
        let mut cells = (0..self.rows()).flat_map(|row| self.row(row).zip(0..).map(move |cell| (row, cell)));
        let Some((row, (value, column))) = (!is_finite).then(|| cells.find(|(_, cell)| !cell.0.is_finite())).flatten()
        else {
            return Ok(());
        };
        let problem = format!("{value} is not allowed: remove or impute NaN and infinity first");
        Err(Error::BadValue { row: self.first + row, column, problem })
    }
}

/// A table whose blocks are runs of rows.
pub trait RowBlocks: for<'a> Blocks<Block<'a> = RowBlock<'a, Self::Value>> {
    /// The precision in which the numbers are kept.
    type Value: Real;

    /// The number of rows, and of columns.
    fn shape(&self) -> (usize, usize);
}

/// A table in memory, with optional weights.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a, X> {
    all: RowBlock<'a, X>,
    interrupt: Option<&'a AtomicBool>,
}

impl<'a, X: Real> Rows<'a, X> {
    /// Views `values` as rows of `columns` numbers.
    pub fn new(values: &'a [X], columns: usize) -> Result<Self> {
        require!(columns > 0 && !values.is_empty(), "the data is empty: it needs at least one row and one column");
        require!(values.len().is_multiple_of(columns), "{} numbers do not make rows of {columns}", values.len());
        Ok(Self { all: RowBlock { first: 0, values: Table::by_rows(values, columns), weights: None }, interrupt: None })
    }

    /// Views `values` as `columns` columns, one after the other, as Fortran and data frames keep them.
    pub fn by_columns(values: &'a [X], columns: usize) -> Result<Self> {
        let mut rows = Self::new(values, columns)?;
        rows.all.values = Table::by_columns(values, columns);
        Ok(rows)
    }

    /// Makes each row count as many times as its weight.
    pub fn weighted(mut self, weights: &'a [f64]) -> Result<Self> {
        require!(weights.len() == self.all.rows(), "there are {} weights for {} rows", weights.len(), self.all.rows());
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            return Err(Error::BadWeight { row, weight: weights[row] });
        }
        require!(weights.iter().any(|&weight| weight > 0.0), "every weight is zero: at least one must be positive");
        self.all.weights = Some(weights);
        Ok(self)
    }

    /// Makes any pass end with [`Error::Interrupted`] soon after `flag` is set.
    #[must_use]
    pub fn interruptible(self, flag: &'a AtomicBool) -> Self {
        Self { interrupt: Some(flag), ..self }
    }

    /// The whole table as one block.
    pub fn all(&self) -> RowBlock<'a, X> {
        self.all
    }

    /// The rows in each block but the last: enough to outweigh a block's own statistics, and few enough to share out.
    pub fn block_rows(&self) -> usize {
        (self.all.rows() / 32).next_multiple_of(512).clamp(2048, 16384)
    }

    /// Runs `work` on each block in parallel, with that block's part of `out`, which has equally many items a row.
    pub fn map_into<O: Send, R: Send>(
        &self,
        out: &mut [O],
        work: impl Fn(RowBlock<X>, &mut [O]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let rows = self.all.rows();
        require!(!out.is_empty() && out.len().is_multiple_of(rows), "the output does not fit {rows} rows");
        let size = out.len() / rows * self.block_rows();
        let visit = |(index, out)| self.visit(index, |block| work(block, out));
        // One block needs no pool. Results are gathered first, so that the error is always the earliest row's.
        let results: Vec<_> = if self.count() == 1 {
            vec![visit((0, out))]
        } else {
            out.par_chunks_mut(size).enumerate().map(visit).collect()
        };
        results.into_iter().collect()
    }
}

impl<X: Real> Blocks for Rows<'_, X> {
    type Block<'a> = RowBlock<'a, X>;

    fn count(&self) -> usize {
        self.all.rows().div_ceil(self.block_rows())
    }

    fn visit<R>(&self, index: usize, work: impl FnOnce(RowBlock<X>) -> Result<R>) -> Result<R> {
        if self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(Error::Interrupted);
        }
        let first = index * self.block_rows();
        work(self.all.slice(first..self.all.rows().min(first + self.block_rows())))
    }
}

impl<X: Real> RowBlocks for Rows<'_, X> {
    type Value = X;

    fn shape(&self) -> (usize, usize) {
        (self.all.rows(), self.all.columns())
    }
}
