//! Fetching the next tile's rows from memory while this one is being worked on. With few components, waiting for them
//! would take as long as the arithmetic.

use std::ops::Range;

use crate::aligned::LINE;

/// Addresses that have not been asked for yet. A hint never faults, whatever it points at.
#[derive(Clone, Default)]
pub struct Ahead(pub(crate) Range<usize>);

impl Ahead {
    /// Asks for the next `LINES` cache lines, if any are left.
    #[inline(always)]
    pub(crate) fn fetch<const LINES: usize>(&mut self) {
        if self.0.start < self.0.end {
            for line in 0..LINES {
                hint(self.0.start + line * LINE);
            }
            self.0.start += LINES * LINE;
        }
    }
}

/// Asks for every cache line of `values`.
#[inline(always)]
pub(crate) fn slice<X>(values: &[X]) {
    let Range { start, end } = values.as_ptr_range();
    (start.addr() / LINE..end.addr().div_ceil(LINE)).for_each(|line| hint(line * LINE));
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn hint(address: usize) {
    fearless_simd::kernel!(
        #[inline(always)]
        fn prefetch(_simd: Sse2, address: usize) {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
        }
    );
    if let Some(sse2) = fearless_simd::Level::baseline().as_sse2() {
        prefetch(sse2, address);
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn hint(_: usize) {}
