//! The choice of instruction set, made at run time.

use std::sync::LazyLock;

use faer::{Accum, MatMut, MatRef};
use fearless_simd::{Level, Simd};

use crate::moments::{self, Gathered};
use crate::prefetch::Ahead;
use crate::softmax::{self, RowSummary};
use crate::tile::{self, Origin, Tile};
use crate::{Densities, Moments, Real, Strip, log_joint, small_product, vector};

/// An instruction set that this CPU offers.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    name: &'static str,
    level: Level,
}

impl InstructionSet {
    /// Every set on offer, widest first.
    pub fn all() -> Vec<Self> {
        let mut sets = Vec::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        {
            let best = Level::new();
            sets.extend(best.as_avx512().map(|simd| Self { name: "avx512", level: Level::Avx512(simd) }));
            sets.extend(best.as_avx2().map(|simd| Self { name: "avx2", level: Level::Avx2(simd) }));
        }
        sets.push(Self { name: "baseline", level: Level::baseline() });
        sets
    }

    /// The set that `EMJAY_SIMD` names, if the CPU offers it, or else the widest.
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<InstructionSet> = LazyLock::new(|| {
            let (all, asked) = (InstructionSet::all(), std::env::var("EMJAY_SIMD").unwrap_or_default());
            *all.iter().find(|set| set.name == asked).unwrap_or(&all[0])
        });
        *CHOSEN
    }

    /// `avx512`, `avx2`, or `baseline` (SSE2 on x86-64, NEON on Arm).
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Compiles the plain loops of `work` for this set. Mark the closure, and what it calls, `#[inline(always)]`.
    #[inline]
    pub fn vectorise<R>(self, work: impl FnOnce() -> R) -> R {
        fearless_simd::dispatch!(self.level, simd => simd.vectorize(work))
    }

    /// See [`small_product::multiply`].
    #[doc(hidden)]
    pub fn small_product<T: Real>(
        self,
        out: MatMut<T>,
        accumulate: Accum,
        left: MatRef<T>,
        right: MatRef<T>,
        scale: T,
    ) {
        assert_eq!((out.nrows(), left.ncols(), out.ncols()), (left.nrows(), right.nrows(), right.ncols()));
        fearless_simd::dispatch!(self.level, simd => small_product::multiply(simd, out, accumulate, left, right, scale));
    }

    /// Replaces each value by ln max(value, floor). The floor must be a normal, positive number.
    pub fn floored_ln(self, values: &mut [f32], floor: f32) {
        fearless_simd::dispatch!(self.level, simd => vector::floored_ln(simd, values, floor));
    }
}

/// The kernels of one precision and instruction set.
pub trait Kernels<T: Real>: Send + Sync {
    fn transpose(&self, tile: &mut Tile<T>, origin: Origin<T>);
    fn log_joint(
        &self,
        densities: &Densities<T>,
        x: &[Strip<T>],
        scratch: &mut [Strip<T>],
        out: &mut [Strip<T>],
        ahead: &mut Ahead,
    );
    fn soften(&self, logits: &mut [Strip<T>], weights: &Strip<T>, summary: &mut RowSummary<T>);
    fn best(&self, logits: &[Strip<T>], summary: &mut RowSummary<T>);
    fn one_hot(&self, logits: &mut [Strip<T>], weights: &Strip<T>, labels: &Strip<T>);
    fn accumulate(&self, tile: &Tile<T>, posteriors: &[Strip<T>], scratch: &mut Gathered<T>, sums: &mut Moments<T>);
}

macro_rules! forward {
    ($($module:ident::$name:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $name(&self, $($argument: $type),*) {
            let simd = *self;
            simd.vectorize(#[inline(always)] || $module::$name::<S, T>(simd, $($argument),*))
        }
    )*};
}

impl<S: Simd, T: Real> Kernels<T> for S {
    forward! {
        tile::transpose(tile: &mut Tile<T>, origin: Origin<T>);
        log_joint::log_joint(densities: &Densities<T>, x: &[Strip<T>], scratch: &mut [Strip<T>], out: &mut [Strip<T>], ahead: &mut Ahead);
        softmax::soften(logits: &mut [Strip<T>], weights: &Strip<T>, summary: &mut RowSummary<T>);
        softmax::best(logits: &[Strip<T>], summary: &mut RowSummary<T>);
        softmax::one_hot(logits: &mut [Strip<T>], weights: &Strip<T>, labels: &Strip<T>);
        moments::accumulate(tile: &Tile<T>, posteriors: &[Strip<T>], scratch: &mut Gathered<T>, sums: &mut Moments<T>);
    }
}

pub(crate) fn kernels<T: Real>(set: InstructionSet) -> Box<dyn Kernels<T>> {
    fearless_simd::dispatch!(set.level, simd => Box::new(simd))
}
