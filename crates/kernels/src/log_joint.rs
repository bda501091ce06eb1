//! The log of each component's weighted density, for one strip of rows.
//!
//! In the register tiles below, `N` counts vectors of rows and `M` counts components or columns.

use fearless_simd::prelude::*;

use crate::densities::{Axis, GROUP, PANEL, Shape, Triangle, form};
use crate::prefetch::Ahead;
use crate::vector::{Vector, constant, lanes, load, load_many, many_registers, splat, store};
use crate::{Densities, Real, STRIP, Strip};

/// out_c = offset_c − ½ |(x − μ_c) W_c|². `scratch` holds twice the columns.
#[inline(always)]
pub(crate) fn log_joint<S: Simd, T: Real>(
    simd: S,
    densities: &Densities<T>,
    x: &[Strip<T>],
    scratch: &mut [Strip<T>],
    out: &mut [Strip<T>],
    ahead: &mut Ahead,
) {
    if const { many_registers::<S>() } {
        tiled::<S, T, 4>(simd, densities, x, scratch, out, ahead);
    } else {
        tiled::<S, T, 2>(simd, densities, x, scratch, out, ahead);
    }
}

#[inline(always)]
fn tiled<S: Simd, T: Real, const N: usize>(
    simd: S,
    densities: &Densities<T>,
    x: &[Strip<T>],
    scratch: &mut [Strip<T>],
    out: &mut [Strip<T>],
    ahead: &mut Ahead,
) {
    let (centred, whitened) = scratch.split_at_mut(x.len());
    match &densities.shape {
        Shape::Triangles(triangles) => {
            for (component, triangle) in triangles.iter().enumerate() {
                subtract(simd, x, &triangle.centre, centred);
                for part in 0..STRIP / (N * lanes::<S, T>()) {
                    let at = part * N * lanes::<S, T>();
                    let squares = whiten::<S, T, N, false>(simd, triangle, centred, at, whitened);
                    finish(simd, densities, component, squares, &mut out[component], at);
                }
            }
        }
        Shape::Axes { shared, form, axes } => {
            let mut x = x;
            if let Some(triangle) = shared {
                subtract(simd, x, &triangle.centre, centred);
                for part in 0..STRIP / (N * lanes::<S, T>()) {
                    whiten::<S, T, N, true>(simd, triangle, centred, part * N * lanes::<S, T>(), whitened);
                }
                x = whitened;
            }
            match *form {
                form::CENTRE => groups::<S, T, N, { form::CENTRE }>(simd, densities, axes, x, out, ahead),
                form::SCALE => groups::<S, T, N, { form::SCALE }>(simd, densities, axes, x, out, ahead),
                _ => groups::<S, T, N, { form::BOTH }>(simd, densities, axes, x, out, ahead),
            }
        }
    }
}

/// Stores offset + factor Σ y², kept finite so that differences of two never give NaN.
#[inline(always)]
fn finish<S: Simd, T: Real, const N: usize>(
    simd: S,
    densities: &Densities<T>,
    component: usize,
    squares: [Vector<S, T>; N],
    out: &mut Strip<T>,
    at: usize,
) {
    let (offset, factor) = (splat(simd, densities.offsets[component]), splat(simd, densities.factors[component]));
    for n in 0..N {
        let value = squares[n].mul_add(factor, offset).max(constant::<S, T>(simd, -0.25 * T::LARGEST));
        store::<S, T>(value, out, at + n * lanes::<S, T>());
    }
}

#[inline(always)]
fn groups<S: Simd, T: Real, const N: usize, const FORM: u8>(
    simd: S,
    densities: &Densities<T>,
    axes: &[Axis<T>],
    x: &[Strip<T>],
    out: &mut [Strip<T>],
    ahead: &mut Ahead,
) {
    for (index, (axes, out)) in axes.chunks_exact(x.len()).zip(out.chunks_mut(GROUP)).enumerate() {
        match out.len() {
            1 => group::<S, T, N, 1, FORM>(simd, densities, index * GROUP, axes, x, out, ahead),
            2 => group::<S, T, N, 2, FORM>(simd, densities, index * GROUP, axes, x, out, ahead),
            3 => group::<S, T, N, 3, FORM>(simd, densities, index * GROUP, axes, x, out, ahead),
            _ => group::<S, T, N, GROUP, FORM>(simd, densities, index * GROUP, axes, x, out, ahead),
        }
    }
}

#[inline(always)]
fn group<S: Simd, T: Real, const N: usize, const M: usize, const FORM: u8>(
    simd: S,
    densities: &Densities<T>,
    first: usize,
    axes: &[Axis<T>],
    x: &[Strip<T>],
    out: &mut [Strip<T>],
    ahead: &mut Ahead,
) {
    for part in 0..STRIP / (N * lanes::<S, T>()) {
        let at = part * N * lanes::<S, T>();
        let (mut squares, mut fetching) = ([[splat(simd, T::ZERO); N]; M], ahead.clone());
        for (axis, column) in axes.iter().zip(x) {
            fetching.fetch::<2>();
            let values = load_many::<S, T, N>(simd, column, at);
            for m in 0..M {
                for n in 0..N {
                    let mut y = values[n];
                    if FORM != form::SCALE {
                        y -= splat(simd, axis.centre[m]);
                    }
                    if FORM != form::CENTRE {
                        y = y.mul_add(splat(simd, axis.scale[m]), splat(simd, axis.shift[m]));
                    }
                    squares[m][n] = y.mul_add(y, squares[m][n]);
                }
            }
        }
        *ahead = fetching;
        for m in 0..M {
            finish(simd, densities, first + m, squares[m], &mut out[m], at);
        }
    }
}

#[inline(always)]
fn subtract<S: Simd, T: Real>(simd: S, x: &[Strip<T>], centre: &[T], out: &mut [Strip<T>]) {
    for ((column, &centre), out) in x.iter().zip(centre).zip(out) {
        for vector in 0..STRIP / lanes::<S, T>() {
            let at = vector * lanes::<S, T>();
            store::<S, T>(load(simd, column, at) - centre, out, at);
        }
    }
}

/// y = centred W + shift. Writes y to `out` if `KEEP`, and otherwise returns Σ y².
#[inline(always)]
fn whiten<S: Simd, T: Real, const N: usize, const KEEP: bool>(
    simd: S,
    triangle: &Triangle<T>,
    centred: &[Strip<T>],
    at: usize,
    out: &mut [Strip<T>],
) -> [Vector<S, T>; N] {
    let mut squares = [splat(simd, T::ZERO); N];
    let mut panels = triangle.panels.as_slice();
    for (index, shift) in triangle.shift.iter().enumerate() {
        let (first, end) = (index * PANEL, centred.len().min((index + 1) * PANEL));
        let (rows, rest) = panels.split_at(end);
        panels = rest;
        let (centred, out) = (&centred[..end], &mut out[first..end]);
        match end - first {
            1 => panel::<S, T, N, 1, KEEP>(simd, rows, shift, centred, at, out, &mut squares),
            2 => panel::<S, T, N, 2, KEEP>(simd, rows, shift, centred, at, out, &mut squares),
            3 => panel::<S, T, N, 3, KEEP>(simd, rows, shift, centred, at, out, &mut squares),
            4 => panel::<S, T, N, 4, KEEP>(simd, rows, shift, centred, at, out, &mut squares),
            5 => panel::<S, T, N, 5, KEEP>(simd, rows, shift, centred, at, out, &mut squares),
            _ => panel::<S, T, N, PANEL, KEEP>(simd, rows, shift, centred, at, out, &mut squares),
        }
    }
    squares
}

/// The `M` entries of y whose columns of W end in the last of `rows`.
#[inline(always)]
fn panel<S: Simd, T: Real, const N: usize, const M: usize, const KEEP: bool>(
    simd: S,
    rows: &[[T; PANEL]],
    shift: &[T; PANEL],
    centred: &[Strip<T>],
    at: usize,
    out: &mut [Strip<T>],
    squares: &mut [Vector<S, T>; N],
) {
    let mut y = [[splat(simd, T::ZERO); N]; M];
    for m in 0..M {
        y[m] = [splat(simd, shift[m]); N];
    }
    let above = rows.len() - M;
    for (row, column) in rows[..above].iter().zip(centred) {
        let values = load_many::<S, T, N>(simd, column, at);
        for m in 0..M {
            for n in 0..N {
                y[m][n] = values[n].mul_add(splat(simd, row[m]), y[m][n]);
            }
        }
    }
    let (rows, centred) = (&rows[above..][..M], &centred[above..][..M]);
    for diagonal in 0..M {
        let values = load_many::<S, T, N>(simd, &centred[diagonal], at);
        for m in 0..M {
            for n in 0..N {
                if m >= diagonal {
                    y[m][n] = values[n].mul_add(splat(simd, rows[diagonal][m]), y[m][n]);
                }
            }
        }
    }
    for m in 0..M {
        for n in 0..N {
            if KEEP {
                store::<S, T>(y[m][n], &mut out[m], at + n * lanes::<S, T>());
            } else {
                squares[n] = y[m][n].mul_add(y[m][n], squares[n]);
            }
        }
    }
}
