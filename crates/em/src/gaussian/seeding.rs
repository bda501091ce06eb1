//! Greedy k-means++ (Arthur and Vassilvitskii, 2007): each new centre is the best of a few rows, drawn in proportion to
//! their squared distance from the centres so far.

use emjay_kernels::{Densities, InstructionSet, Posteriors, STRIP, Whitening};

use super::Draws;
use crate::{Blocks, Real, Result, RowBlock, Rows};

/// The rows that become centres. `spread` is the data's typical standard deviation, and distances are in units of it.
pub(super) fn plus_plus<T: Real, X: Real>(
    rows: &Rows<X>,
    count: usize,
    spread: f64,
    draws: &mut dyn Draws,
) -> Result<Vec<usize>> {
    let (all, size, trials) = (rows.all(), rows.block_rows(), 2 + (count as f64).ln() as usize);
    let uniforms = draws.uniform(1 + (count - 1) * trials)?;
    let densities = |chosen: &[usize]| {
        let means: Vec<f64> = chosen.iter().flat_map(|&row| all.row(row)).collect();
        // offset − ½ (d / spread)² is the log density, so a negative distance is what the kernel gives.
        Densities::<T>::new(&vec![0.0; chosen.len()], &means, Whitening::Spherical(&vec![1.0 / spread; chosen.len()]))
    };
    let first = match all.weights {
        None => (uniforms[0] * all.rows() as f64) as usize,
        Some(weights) => locate(weights.iter().copied(), uniforms[0] * weights.iter().sum::<f64>()).0,
    };

    // Minus each row's distance to the nearest centre. The newest centre is taken in during the next pass.
    let mut nearest = vec![T::of(-T::LARGEST); all.rows()];
    let (mut chosen, mut candidates) = (Vec::with_capacity(count), vec![first.min(all.rows() - 1)]);
    let mut uniforms = uniforms[1..].chunks(trials);
    loop {
        let newest = chosen.last().copied().unwrap_or(candidates[0]);
        let packed = densities(&[&[newest], candidates.as_slice()].concat());
        let sums =
            rows.map_into(&mut nearest, |block, nearest| Ok(potentials(block, &packed, candidates.len(), nearest)))?;
        let total = |candidate: usize| sums.iter().map(|sums| sums[candidate]).sum::<f64>();
        let best = (0..candidates.len()).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0);
        chosen.push(candidates[best]);
        let Some(uniforms) = uniforms.next() else { return Ok(chosen) };

        // The blocks' sums lead to a block, and only that one needs its distances to the newest centre now.
        let (newest, mut is_current) = (densities(&[candidates[best]]), vec![false; rows.count()]);
        let mut draw = |uniform: &f64| {
            let (index, rest) = locate(sums.iter().map(|sums| sums[best]), uniform * total(best));
            rows.visit(index, |block| {
                let nearest = &mut nearest[index * size..][..block.rows()];
                if !std::mem::replace(&mut is_current[index], true) {
                    potentials(block, &newest, 0, nearest);
                }
                Ok(block.first
                    + locate(nearest.iter().enumerate().map(|(row, near)| -near.wide() * block.weight(row)), rest).0)
            })
        };
        candidates = uniforms.iter().map(&mut draw).collect::<Result<_>>()?;
    }
}

/// The first of `masses` at which their running sum passes `target`, and what is left of `target` there. If none does,
/// the last with any mass, or else the first.
fn locate(masses: impl Iterator<Item = f64>, mut target: f64) -> (usize, f64) {
    let mut last = (0, 0.0);
    for (index, mass) in masses.enumerate() {
        if mass > 0.0 {
            last = (index, target);
            if target < mass {
                break;
            }
        }
        target -= mass;
    }
    last
}

/// Takes the first of `densities` into `nearest`, and returns the block's weighted sum of distances if each of the
/// `candidates` after it were a centre too.
fn potentials<T: Real, X: Real>(
    block: RowBlock<X>,
    densities: &Densities<T>,
    candidates: usize,
    nearest: &mut [T],
) -> Vec<f64> {
    let mut tile =
        Posteriors::<T>::for_reading(InstructionSet::chosen(), 1 + candidates, block.columns(), block.rows());
    let (mut sums, capacity) = (vec![[0.0; STRIP]; candidates], tile.capacity());
    let larger = |a: T, b: T| if a > b { a } else { b };
    for (part, nearest) in block.chunks(capacity).zip(nearest.chunks_mut(capacity)) {
        tile.load(part.values, None);
        tile.log_joint(densities);
        InstructionSet::chosen().vectorise(
            #[inline(always)]
            || {
                for (strip, (nearest, logits)) in nearest.chunks_mut(STRIP).zip(tile.strips()).enumerate() {
                    nearest.iter_mut().zip(&logits[0]).for_each(|(near, &logit)| *near = larger(*near, logit));
                    let weights = part.weights.map_or(&[1.0; STRIP][..], |weights| &weights[strip * STRIP..]);
                    for (sums, logits) in sums.iter_mut().zip(&logits[1..]) {
                        for (((sum, &logit), &near), weight) in sums.iter_mut().zip(logits).zip(&*nearest).zip(weights)
                        {
                            *sum -= weight * larger(near, logit).wide();
                        }
                    }
                }
            },
        );
    }
    sums.iter().map(|lanes| lanes.iter().sum()).collect()
}
