//! From log joint densities to posteriors, for one strip of rows.

use fearless_simd::prelude::*;

use crate::vector::{constant, exp, lanes, ln, load, load_many, lowest_exponent, splat, store};
use crate::{Real, STRIP, Strip};

/// The vectors of rows that are in flight at once, to hide the latency of each chain.
const CHAINS: usize = 4;

/// What is left of a strip once its components are summed out.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct RowSummary<T> {
    /// ln Σ_c exp(logit_c) after [`soften`]; max_c logit_c after [`best`].
    pub log_evidence: Strip<T>,
    /// −Σ_c γ_c ln γ_c.
    pub entropy: Strip<T>,
    /// The first component with the largest logit, after [`best`].
    pub label: Strip<T>,
}

/// Replaces each logit by weight × γ, where γ_c = exp(logit_c) / Σ exp(logit).
#[inline(always)]
pub(crate) fn soften<S: Simd, T: Real>(
    simd: S,
    logits: &mut [Strip<T>],
    weights: &Strip<T>,
    summary: &mut RowSummary<T>,
) {
    let (zero, lowest) = (splat(simd, T::ZERO), constant::<S, T>(simd, lowest_exponent::<T>()));
    let side = lanes::<S, T>();
    for part in 0..STRIP / (CHAINS * side) {
        let at = part * CHAINS * side;
        let mut peak = load_many::<S, T, CHAINS>(simd, &logits[0], at);
        for logit in &logits[1..] {
            for n in 0..CHAINS {
                peak[n] = peak[n].max(load(simd, logit, at + n * side));
            }
        }
        let (mut sum, mut moment) = ([zero; CHAINS], [zero; CHAINS]);
        for logit in logits.iter_mut() {
            for n in 0..CHAINS {
                let below = (load(simd, logit, at + n * side) - peak[n]).max(lowest);
                let ratio = below.simd_gt(lowest).select(exp::<S, T>(simd, below), zero);
                sum[n] += ratio;
                moment[n] = ratio.mul_add(below, moment[n]);
                store::<S, T>(ratio, logit, at + n * side);
            }
        }
        let mut scale = [zero; CHAINS];
        for n in 0..CHAINS {
            let (log_sum, inverse) = (ln::<S, T>(simd, sum[n]), splat(simd, T::ONE) / sum[n]);
            store::<S, T>(peak[n] + log_sum, &mut summary.log_evidence, at + n * side);
            store::<S, T>(log_sum - moment[n] * inverse, &mut summary.entropy, at + n * side);
            scale[n] = inverse * load(simd, weights, at + n * side);
        }
        for logit in logits.iter_mut() {
            for n in 0..CHAINS {
                store::<S, T>(load(simd, logit, at + n * side) * scale[n], logit, at + n * side);
            }
        }
    }
}

/// Finds each row's largest logit.
#[inline(always)]
pub(crate) fn best<S: Simd, T: Real>(simd: S, logits: &[Strip<T>], summary: &mut RowSummary<T>) {
    let (zero, side) = (splat(simd, T::ZERO), lanes::<S, T>());
    for part in 0..STRIP / (CHAINS * side) {
        let at = part * CHAINS * side;
        let mut peak = load_many::<S, T, CHAINS>(simd, &logits[0], at);
        let (mut label, mut component) = ([zero; CHAINS], zero);
        for logit in &logits[1..] {
            component += T::ONE;
            for n in 0..CHAINS {
                let value = load(simd, logit, at + n * side);
                label[n] = value.simd_gt(peak[n]).select(component, label[n]);
                peak[n] = peak[n].max(value);
            }
        }
        for n in 0..CHAINS {
            store::<S, T>(peak[n], &mut summary.log_evidence, at + n * side);
            store::<S, T>(label[n], &mut summary.label, at + n * side);
        }
    }
    summary.entropy = [T::ZERO; STRIP];
}

/// Gives each row's whole weight to the component that its label names.
#[inline(always)]
pub(crate) fn one_hot<S: Simd, T: Real>(simd: S, posteriors: &mut [Strip<T>], weights: &Strip<T>, labels: &Strip<T>) {
    let zero = splat(simd, T::ZERO);
    let mut component = zero;
    for posterior in posteriors {
        for vector in 0..STRIP / lanes::<S, T>() {
            let at = vector * lanes::<S, T>();
            let share = load(simd, labels, at).simd_eq(component).select(load(simd, weights, at), zero);
            store::<S, T>(share, posterior, at);
        }
        component += T::ONE;
    }
}
