//! Posterior-weighted sums of rows, each component's about its own centre.
//!
//! Sums run in `T` over one tile, in registers, and are then added to totals in `f64`. For each component and tile,
//! the cheaper of two loops is taken: [`by_column`] visits every row with full lanes, and [`by_row`] visits only the
//! rows that matter.

mod by_column;
mod by_row;

use fearless_simd::prelude::*;

use crate::aligned::{Aligned, padded};
use crate::posteriors::MOST_STRIPS;
use crate::tile::Tile;
use crate::vector::{lanes, load, splat, store};
use crate::{Real, STRIP, Strip};

/// The highest moments to sum. With d = x − centre:
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Σ γ and Σ γ d.
    First,
    /// Also Σ γ d², column by column.
    Diagonal,
    /// Also Σ γ d dᵀ.
    Full,
}

/// The rows of a full second moment are padded to a multiple of this.
const TALLEST_TILE: usize = 8;

/// Running sums for every component.
pub struct Moments<T> {
    order: Order,
    columns: usize,
    width: usize,
    centres: Aligned<T>,
    negligible: Vec<T>,
    occupancy: Vec<f64>,
    first: Aligned<f64>,
    second: Aligned<f64>,
}

impl<T: Real> Moments<T> {
    /// Zero sums about `centres` (components × columns), rounded to `T`. A weighted posterior that does not exceed its
    /// component's entry of `negligible` is left out.
    pub fn new(order: Order, centres: &[f64], negligible: &[f64]) -> Self {
        let (components, columns) = (negligible.len(), centres.len() / negligible.len());
        let width = padded::<T>(columns);
        let mut rounded = Aligned::zeros(components * width);
        for (to, from) in rounded.chunks_mut(width).zip(centres.chunks(columns)) {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = T::of(from));
        }
        Self {
            order,
            columns,
            width,
            centres: rounded,
            negligible: negligible.iter().map(|&value| T::of(value)).collect(),
            occupancy: vec![0.0; components],
            first: Aligned::zeros(components * width),
            second: Aligned::zeros(components * second_rows(order, columns) * width),
        }
    }

    /// Σ γ.
    pub fn occupancy(&self) -> &[f64] {
        &self.occupancy
    }

    /// Σ γ d, components × columns.
    pub fn first(&self) -> Vec<f64> {
        self.unpadded(&self.first)
    }

    /// Nothing; Σ γ d², components × columns; or Σ γ d dᵀ, components × columns × columns.
    pub fn second(&self) -> Vec<f64> {
        if self.order != Order::Full {
            return self.unpadded(&self.second);
        }
        let (columns, width) = (self.columns, self.width);
        let mut full = Vec::with_capacity(self.occupancy.len() * columns * columns);
        for lower in self.second.chunks(second_rows(self.order, columns) * width) {
            for row in 0..columns {
                full.extend(&lower[row * width..][..row]);
                full.extend((row..columns).map(|column| lower[column * width + row]));
            }
        }
        full
    }

    fn unpadded(&self, sums: &[f64]) -> Vec<f64> {
        let mut out = Vec::with_capacity(sums.len());
        sums.chunks(self.width).for_each(|row| out.extend(&row[..self.columns]));
        out
    }
}

fn second_rows(order: Order, columns: usize) -> usize {
    match order {
        Order::First => 0,
        Order::Diagonal => 1,
        Order::Full => columns.next_multiple_of(TALLEST_TILE),
    }
}

/// Room for one component's rows, side by side.
pub struct Gathered<T> {
    /// Each row's number in the tile, and its weighted posterior.
    numbers: Vec<T>,
    posteriors: Vec<T>,
    /// d and γ d for each of those rows; allocated when a full second moment first needs them.
    centred: Aligned<T>,
    weighted: Aligned<T>,
}

impl<T: Real> Gathered<T> {
    pub(crate) fn new(strips: usize) -> Self {
        let room = vec![T::ZERO; strips * STRIP];
        Self { numbers: room.clone(), posteriors: room, centred: Aligned::zeros(0), weighted: Aligned::zeros(0) }
    }
}

/// One component's centre and totals.
struct Target<'a, T> {
    centre: &'a [T],
    first: &'a mut [f64],
    second: &'a mut [f64],
}

/// Adds a tile to the sums. `posteriors` is strips × components.
#[inline(always)]
pub(crate) fn accumulate<S: Simd, T: Real>(
    simd: S,
    tile: &Tile<T>,
    posteriors: &[Strip<T>],
    gathered: &mut Gathered<T>,
    sums: &mut Moments<T>,
) {
    let (components, width, order) = (sums.occupancy.len(), sums.width, sums.order);
    let second_size = second_rows(order, sums.columns) * width;
    let break_even = break_even(tile, order, lanes::<S, T>());
    let (centres, first, second) = (&*sums.centres, &mut *sums.first, &mut *sums.second);
    let mut kept = Kept([[T::ZERO; STRIP]; MOST_STRIPS]);
    let (kept, zero) = (&mut kept.0[..tile.strips], splat(simd, T::ZERO));
    for component in 0..components {
        let negligible = splat(simd, sums.negligible[component]);
        let (mut active, mut occupancy) = (0, zero);
        for (kept, strip) in kept.iter_mut().zip(posteriors.chunks_exact(components)) {
            for vector in 0..STRIP / lanes::<S, T>() {
                let at = vector * lanes::<S, T>();
                let posterior = load(simd, &strip[component], at);
                let matters = posterior.simd_gt(negligible);
                let posterior = matters.select(posterior, zero);
                store::<S, T>(posterior, kept, at);
                occupancy += posterior;
                active += matters.to_bitmask().count_ones() as usize;
            }
        }
        if active == 0 {
            continue;
        }
        sums.occupancy[component] += occupancy.reduce_sum().wide();
        let target = Target {
            centre: &centres[component * width..][..width],
            first: &mut first[component * width..][..width],
            second: &mut second[component * second_size..][..second_size],
        };
        if active >= break_even {
            by_column::accumulate(simd, order, tile, kept, target);
        } else {
            by_row::accumulate(simd, order, tile, kept, gathered, target);
        }
    }
}

/// One component's posteriors over a tile, with the negligible ones set to zero.
#[repr(align(64))]
struct Kept<T>([Strip<T>; MOST_STRIPS]);

/// The number of rows that matter at which both loops cost the same, from their counts of half cycles.
#[inline(always)]
fn break_even<T: Real>(tile: &Tile<T>, order: Order, lanes: usize) -> usize {
    if tile.is_narrow() {
        return 0;
    }
    let (columns, vectors) = (tile.columns, tile.columns.div_ceil(lanes));
    let (sums, per_row) = match order {
        Order::First => (columns, 5 + (2 * vectors).max(6)),
        Order::Diagonal => (2 * columns, 5 + (2 * vectors).max(6)),
        Order::Full => (columns * (columns + 3), 12 + 4 * vectors + columns.next_multiple_of(8) * (vectors + 1) / 2),
    };
    sums * (tile.strips * STRIP / lanes + 8) / per_row
}
