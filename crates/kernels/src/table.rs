//! Borrowed rows of numbers, stored row by row or column by column.

use std::ops::Range;

use crate::{Real, prefetch};

/// Some consecutive rows of a table.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a, X> {
    /// From the first row's first value.
    values: &'a [X],
    rows: usize,
    columns: usize,
    /// The distance from one column to the next, if the values are stored column by column.
    stride: Option<usize>,
}

impl<'a, X: Copy> Table<'a, X> {
    /// Whole rows of `columns` values, one after the other.
    pub fn by_rows(values: &'a [X], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, stride: None }
    }

    /// `columns` whole columns, one after the other.
    pub fn by_columns(values: &'a [X], columns: usize) -> Self {
        Self { stride: Some(values.len() / columns), ..Self::by_rows(values, columns) }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of a row.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One row's values.
    pub fn row(self, row: usize) -> impl Iterator<Item = X> + Clone + 'a {
        self.slice(row..row + 1).values.iter().copied().step_by(self.stride.unwrap_or(1)).take(self.columns)
    }

    /// Writes one row in `f64`.
    #[inline(always)]
    pub fn write_row(self, row: usize, out: &mut [f64])
    where
        X: Real,
    {
        match self.as_rows() {
            Some(values) => {
                out.iter_mut().zip(&values[row * self.columns..]).for_each(|(out, value)| *out = value.wide())
            }
            None => out.iter_mut().zip(self.row(row)).for_each(|(out, value)| *out = value.wide()),
        }
    }

    /// Asks for the chosen rows to be fetched from memory, for a later [`pick`](Self::pick).
    #[inline(always)]
    pub fn expect(self, rows: &[usize]) {
        if let Some(values) = self.as_rows().filter(|_| self.columns > 4) {
            rows.iter().for_each(|row| prefetch::slice(&values[row * self.columns..][..self.columns]));
        }
    }

    /// The chosen rows, copied into `out`.
    #[inline(always)]
    pub fn pick<'o>(self, rows: &[usize], out: &'o mut Vec<X>) -> Table<'o, X> {
        // With room to read whole vectors past the last row.
        out.resize((rows.len() + 1) * self.columns + 16, self.values[0]);
        match self.as_rows().filter(|_| self.columns > 4) {
            Some(values) => {
                for (out, row) in out.chunks_exact_mut(self.columns).zip(rows) {
                    out.copy_from_slice(&values[row * self.columns..][..self.columns]);
                }
            }
            None => {
                let (down, across) = self.stride.map_or((self.columns, 1), |stride| (1, stride));
                for column in 0..self.columns {
                    let cells = out[column..].iter_mut().step_by(self.columns).zip(rows);
                    cells.for_each(|(out, row)| *out = self.values[row * down + column * across]);
                }
            }
        }
        Table::by_rows(out, self.columns).slice(0..rows.len())
    }

    /// The values that follow these rows in memory, which the next tile is likely to hold.
    pub(crate) fn ahead(self) -> Range<usize> {
        let size = self.rows * self.columns;
        let next = if self.stride.is_some() { &[] } else { &self.values[size..self.values.len().min(2 * size)] };
        next.as_ptr_range().start.addr()..next.as_ptr_range().end.addr()
    }

    /// Some of the rows.
    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows);
        let start = if self.stride.is_some() { rows.start } else { rows.start * self.columns };
        Self { values: &self.values[start..], rows: rows.len(), ..self }
    }

    /// All the values, in as few contiguous runs as there can be: one, or one a column.
    #[inline(always)]
    pub fn runs(self) -> impl Iterator<Item = &'a [X]> {
        let (count, length) =
            if self.stride.is_some() { (self.columns, self.rows) } else { (1, self.rows * self.columns) };
        (0..count).map(move |run| &self.values[run * self.stride.unwrap_or(0)..][..length])
    }

    /// All that is stored from the first row on.
    #[inline(always)]
    pub(crate) fn onward(self) -> &'a [X] {
        self.values
    }

    #[inline(always)]
    pub(crate) fn as_rows(self) -> Option<&'a [X]> {
        self.runs().next().filter(|_| self.stride.is_none())
    }
}
