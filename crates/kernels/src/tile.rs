//! A few strips of rows, held both by row and by column.

use fearless_simd::prelude::*;

use crate::aligned::{Aligned, padded};
use crate::prefetch::Ahead;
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
    /// What to fetch while this tile is worked on.
    pub(crate) ahead: Ahead,
    /// Rows × width; empty if the tile is narrow.
    pub(crate) by_row: Aligned<T>,
    /// Strips × columns × [`STRIP`].
    by_column: Aligned<T>,
}

impl<T: Real> Tile<T> {
    pub(crate) fn new(columns: usize, strips: usize) -> Self {
        let width = padded::<T>(columns);
        let by_row = Aligned::zeros(if columns > NARROW { strips * STRIP * width } else { 0 });
        Self {
            columns,
            width,
            strips: 0,
            ahead: Ahead::default(),
            by_row,
            by_column: Aligned::zeros(strips * columns * STRIP),
        }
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

    /// Takes in rows, as far as plain loops can, and says where [`transpose`] must go on from.
    #[inline(always)]
    pub(crate) fn take<'a, X: Real>(&mut self, table: Table<'a, X>, keeps: bool) -> Origin<'a, T> {
        self.ahead = Ahead(table.ahead());
        let Some(values) = table.as_rows() else {
            self.fill_by_column(table);
            return Origin::Columns;
        };
        let is_usable = X::SINGLE == T::SINGLE && !self.is_narrow() && table.rows().is_multiple_of(STRIP);
        if let Some(values) = table.onward().get(..values.len() + self.width).filter(|_| is_usable) {
            self.strips = table.rows() / STRIP;
            return Origin::Outside { values: bytemuck::cast_slice(values), keeps };
        }
        self.fill(values);
        Origin::Rows
    }

    /// Copies in whole rows.
    #[inline(always)]
    fn fill<X: Real>(&mut self, values: &[X]) {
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

    /// Copies in rows that are stored column by column.
    #[inline(always)]
    fn fill_by_column<X: Real>(&mut self, values: Table<X>) {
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

/// Where [`transpose`] finds the rows of a tile.
#[derive(Clone, Copy)]
pub enum Origin<'a, T> {
    /// In `by_column`.
    Columns,
    /// In `by_row`.
    Rows,
    /// In the caller's own memory, which must run on for a `width` past the tile's whole strips. They are copied to
    /// `by_row` only if `keeps`.
    Outside { values: &'a [T], keeps: bool },
}

/// Completes the tile, a square of lanes × lanes at a time.
#[inline(always)]
pub(crate) fn transpose<S: Simd, T: Real>(simd: S, tile: &mut Tile<T>, origin: Origin<T>) {
    if tile.is_narrow() {
        return;
    }
    let (side, length, width, mut ahead) = (lanes::<S, T>(), tile.columns, tile.width, tile.ahead.clone());
    let strips = tile.by_column.as_chunks_mut::<STRIP>().0.chunks_exact_mut(length);
    for (index, (strip, rows)) in strips.zip(tile.by_row.chunks_exact_mut(STRIP * width)).take(tile.strips).enumerate()
    {
        for part in 0..STRIP / side {
            let (first_row, rows) = (part * side, &mut rows[part * side * width..][..side * width]);
            for (group, columns) in strip.chunks_mut(side).enumerate() {
                let (mut square, at) = ([splat(simd, T::ZERO); 16], group * side);
                let (source, stride, keeps) = match origin {
                    Origin::Rows => (&*rows, width, false),
                    Origin::Outside { values, keeps } => {
                        (&values[(index * STRIP + first_row) * length..], length, keeps)
                    }
                    Origin::Columns => {
                        for column in 0..side {
                            square[column] = load(simd, &columns[column.min(columns.len() - 1)], first_row);
                        }
                        flip::<S, T>(&mut square);
                        store_rows::<S, T>(&square, rows, width, at);
                        continue;
                    }
                };
                for row in 0..side {
                    square[row] = load(simd, source, row * stride + at);
                }
                if keeps {
                    store_rows::<S, T>(&square, rows, width, at);
                }
                ahead.fetch::<4>();
                flip::<S, T>(&mut square);
                for column in 0..side {
                    if let Some(out) = columns.get_mut(column) {
                        store::<S, T>(square[column], out, first_row);
                    }
                }
            }
        }
    }
    tile.ahead = ahead;
}

#[inline(always)]
fn store_rows<S: Simd, T: Real>(square: &[Vector<S, T>; 16], rows: &mut [T], width: usize, at: usize) {
    for row in 0..lanes::<S, T>() {
        store::<S, T>(square[row], rows, row * width + at);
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
