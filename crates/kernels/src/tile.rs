//! A few strips of rows, held both by row and by column.

use fearless_simd::prelude::*;

use crate::aligned::{Aligned, padded};
use crate::vector::{Vector, lanes, load, splat, store};
use crate::{Real, STRIP, Strip, Table};

/// With this many columns or fewer, the copy by row costs more than it saves.
const NARROW: usize = 4;

pub struct Tile<T> {
    pub(crate) columns: usize,
    /// The distance between the rows of `by_row`.
    pub(crate) width: usize,
    /// The strips in use. The last is filled up with copies of the last row.
    pub(crate) strips: usize,
    /// Rows × width; empty if the tile is narrow.
    pub(crate) by_row: Aligned<T>,
    /// Strips × columns × [`STRIP`].
    by_column: Aligned<T>,
}

impl<T: Real> Tile<T> {
    pub(crate) fn new(columns: usize, strips: usize) -> Self {
        let width = padded::<T>(columns);
        let by_row = Aligned::zeros(if columns > NARROW { strips * STRIP * width } else { 0 });
        Self { columns, width, strips: 0, by_row, by_column: Aligned::zeros(strips * columns * STRIP) }
    }

    #[inline(always)]
    pub(crate) fn is_narrow(&self) -> bool {
        self.columns <= NARROW
    }

    /// The strips in use, each as `columns` entries.
    #[inline(always)]
    pub(crate) fn by_column(&self) -> &[Strip<T>] {
        &self.by_column.as_chunks().0[..self.strips * self.columns]
    }

    /// Copies in whole rows. [`transpose`] must follow.
    #[inline(always)]
    pub(crate) fn fill<X: Real>(&mut self, values: &[X]) {
        let (columns, rows) = (self.columns, values.len() / self.columns);
        self.strips = rows.div_ceil(STRIP);
        match columns {
            1 => self.fill_narrow::<X, 1>(values),
            2 => self.fill_narrow::<X, 2>(values),
            3 => self.fill_narrow::<X, 3>(values),
            NARROW => self.fill_narrow::<X, NARROW>(values),
            _ => {
                let last = &values[(rows - 1) * columns..];
                let source = values.chunks_exact(columns).chain(std::iter::repeat(last));
                let rows = self.by_row.chunks_exact_mut(self.width).zip(source).take(self.strips * STRIP);
                for (row, (to, from)) in rows.enumerate() {
                    // Running on into the next row fills the padding with numbers that nobody reads, and makes the
                    // copy whole vectors.
                    match values.get(row * columns..row * columns + self.width) {
                        Some(from) => {
                            for (to, from) in to.as_chunks_mut::<8>().0.iter_mut().zip(from.as_chunks::<8>().0) {
                                *to = from.map(|value| T::of(value.wide()));
                            }
                        }
                        None => to.iter_mut().zip(from).for_each(|(to, from)| *to = T::of(from.wide())),
                    }
                }
            }
        }
    }

    /// Copies in rows that are stored column by column. [`transpose`] must follow.
    #[inline(always)]
    pub(crate) fn fill_by_column<X: Real>(&mut self, values: Table<X>) {
        self.strips = values.rows().div_ceil(STRIP);
        let strips = self.by_column.as_chunks_mut::<STRIP>().0;
        for (column, from) in values.runs().enumerate() {
            for (strip, from) in from.chunks(STRIP).enumerate() {
                let (used, rest) = strips[strip * self.columns + column].split_at_mut(from.len());
                used.iter_mut().zip(from).for_each(|(to, from)| *to = T::of(from.wide()));
                rest.fill(used[used.len() - 1]);
            }
        }
    }

    #[inline(always)]
    fn fill_narrow<X: Real, const COLUMNS: usize>(&mut self, values: &[X]) {
        let (whole, rest) = values.as_chunks::<COLUMNS>().0.as_chunks::<STRIP>();
        let filled_up = rest.last().map(|last| {
            let mut rows = [*last; STRIP];
            rows[..rest.len()].copy_from_slice(rest);
            rows
        });
        let strips = self.by_column.as_chunks_mut::<STRIP>().0.as_chunks_mut::<COLUMNS>().0;
        for (strip, rows) in strips.iter_mut().zip(whole.iter().chain(&filled_up)) {
            for row in 0..STRIP {
                for column in 0..COLUMNS {
                    strip[column][row] = T::of(rows[row][column].wide());
                }
            }
        }
    }
}

/// Fills `by_column` from `by_row`, or the other way, a square of lanes × lanes at a time.
#[inline(always)]
pub(crate) fn transpose<S: Simd, T: Real>(simd: S, tile: &mut Tile<T>, from_rows: bool) {
    if tile.is_narrow() {
        return;
    }
    let (side, columns, width) = (lanes::<S, T>(), tile.columns, tile.width);
    let strips = tile.by_column.as_chunks_mut::<STRIP>().0.chunks_exact_mut(columns);
    for (strip, rows) in strips.zip(tile.by_row.chunks_exact_mut(STRIP * width)).take(tile.strips) {
        for first_row in (0..STRIP).step_by(side) {
            for (group, columns) in strip.chunks_mut(side).enumerate() {
                let (mut square, corner) = ([splat(simd, T::ZERO); 16], first_row * width + group * side);
                if from_rows {
                    for row in 0..side {
                        square[row] = load(simd, rows, corner + row * width);
                    }
                    flip::<S, T>(&mut square);
                    for at in 0..side {
                        if let Some(column) = columns.get_mut(at) {
                            store::<S, T>(square[at], column, first_row);
                        }
                    }
                } else {
                    for at in 0..side {
                        square[at] = load(simd, &columns[at.min(columns.len() - 1)], first_row);
                    }
                    flip::<S, T>(&mut square);
                    for row in 0..side {
                        store::<S, T>(square[row], rows, corner + row * width);
                    }
                }
            }
        }
    }
}

/// Transposes the first lanes × lanes entries, by log₂(lanes) perfect shuffles of their two halves.
#[inline(always)]
fn flip<S: Simd, T: Real>(square: &mut [Vector<S, T>; 16]) {
    let side = lanes::<S, T>();
    for _ in 0..side.ilog2() {
        let before = *square;
        for pair in 0..side / 2 {
            (square[2 * pair], square[2 * pair + 1]) = before[pair].interleave(before[pair + side / 2]);
        }
    }
}
