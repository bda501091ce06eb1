//! The posterior q(w) q(z), with Cov(w) = L⁻¹. Its means are those of the exact posterior.

use emjay_em::{Real, Result};
use emjay_kernels::dense::add_scaled;

use super::arrow::Arrow;
use super::batch::{Batch, Factors};
use super::inference::Spread;
use super::packed::{row, triangle};

/// The means of w, and each speaker's covariances.
pub(super) fn solve<T: Real>(batch: &Batch<T>, h: &Factors<T>) -> Result<(Factors<T>, Vec<Spread<T>>)> {
    let (shape, (blocks, corners)) = (batch.model.shape, batch.arrow_blocks());
    let size = blocks.len() / batch.recordings();
    let arrow = |(speaker, span): (usize, &std::ops::Range<usize>)| {
        let corner = row(&corners, speaker, triangle(shape.speaker_rank));
        Arrow::new(shape, span.len(), &blocks[span.start * size..span.end * size], corner)
    };
    let arrows = batch.spans.iter().enumerate().map(arrow).collect::<Result<Vec<_>>>()?;
    let mut means = h.clone();
    arrows
        .iter()
        .enumerate()
        .for_each(|(speaker, arrow)| arrow.solve(batch.part(h, speaker), batch.part_mut(&mut means, speaker)));
    if !batch.model.residual.is_empty() {
        means = conjugate_gradients(batch, &arrows, h, means);
    }
    Ok((means, arrows.into_iter().map(Arrow::into_spread).collect()))
}

/// Solves P w = h for every speaker, preconditioned with L, from w = 0. `direction` starts as L⁻¹ h.
///
/// P p = L p − Aᵀ g A p. L is never applied: p = L⁻¹ r + β p', so L p = r + β L p'.
fn conjugate_gradients<T: Real>(
    batch: &Batch<T>,
    arrows: &[Arrow<T>],
    h: &Factors<T>,
    mut direction: Factors<T>,
) -> Factors<T> {
    // A speaker is done when rᵀ L⁻¹ r has fallen by this factor: the square of the residual's relative size.
    let reduction = if T::SINGLE { 1e-7 } else { 1e-28 };
    let mut w = Factors { x: vec![T::ZERO; h.x.len()], y: vec![T::ZERO; h.y.len()] };
    let (mut residual, mut lifted, mut solved) = (h.clone(), h.clone(), w.clone());
    let mut energies: Vec<f64> = (0..arrows.len()).map(|speaker| batch.dot(h, &direction, speaker)).collect();
    let goals: Vec<f64> = energies.iter().map(|energy| energy * reduction).collect();
    let mut table = batch.table();
    // P − L has a rank of at most that of A, and rounding may ask for a few times as many steps.
    for _ in 0..50 + 4 * (h.x.len() + h.y.len()) {
        if energies.iter().zip(&goals).all(|(energy, goal)| energy <= goal) {
            break;
        }
        let mut applied = lifted.clone();
        batch.weigh(&direction, &mut table);
        batch.subtract_shrunk(&mut applied, &mut table, |component, table, out| batch.explain(component, table, out));
        for (speaker, arrow) in arrows.iter().enumerate() {
            let curvature = batch.dot(&direction, &applied, speaker);
            if !(energies[speaker] > goals[speaker] && curvature > 0.0) {
                energies[speaker] = goals[speaker];
                continue;
            }
            // out = keep × out + add × term
            let mix = |out: &mut Factors<T>, keep: f64, add: f64, term: &Factors<T>| {
                for (out, term) in batch.part_mut(out, speaker).into_iter().zip(batch.part(term, speaker)) {
                    out.iter_mut().for_each(|out| *out *= T::of(keep));
                    add_scaled(out, T::of(add), term);
                }
            };
            let step = energies[speaker] / curvature;
            mix(&mut w, 1.0, step, &direction);
            mix(&mut residual, 1.0, -step, &applied);
            arrow.solve(batch.part(&residual, speaker), batch.part_mut(&mut solved, speaker));
            let energy = batch.dot(&residual, &solved, speaker);
            mix(&mut direction, energy / energies[speaker], 1.0, &solved);
            mix(&mut lifted, energy / energies[speaker], 1.0, &residual);
            energies[speaker] = energy;
        }
    }
    w
}
