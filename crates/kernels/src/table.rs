//! Borrowed rows of numbers, stored row by row or column by column.

use std::ops::Range;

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

    #[inline(always)]
    pub(crate) fn as_rows(self) -> Option<&'a [X]> {
        self.runs().next().filter(|_| self.stride.is_none())
    }
}
