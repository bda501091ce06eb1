//! A model, made ready for inference in one precision.

use emjay_em::{Real, Result, require};
use emjay_kernels::dense::{by_rows, product};
use faer::MatRef;
use rayon::prelude::*;

use super::packed::{pack, row, row_mut, triangle};
use super::{Jfa, Shape};
use crate::Speakers;

/// A model's loadings divided by √Σ, and their products for each component. It computes posteriors.
pub struct Whitened<T> {
    pub(super) shape: Shape,
    pub(super) mean: Vec<f64>,
    /// 1 / √Σ.
    pub(super) scale: Vec<T>,
    /// W = [U V], supervector length × rank.
    pub(super) loadings: Vec<T>,
    /// Each component's Wᵀ, rank × features, if d is not zero: its products then come by the thousand.
    transposed: Vec<T>,
    /// d; empty if it is zero throughout.
    pub(super) residual: Vec<T>,
    /// For each component, the triangle of UᵀU, then UᵀV, then the triangle of VᵀV.
    grams: Vec<T>,
}

impl<T: Real> Whitened<T> {
    /// Prepares `model`.
    pub fn new(model: &Jfa) -> Self {
        let (shape, parameters) = (model.shape, &model.parameters);
        let Shape { features, channel_rank, speaker_rank, .. } = shape;
        let (rank, scale) =
            (shape.rank(), parameters.variance.iter().map(|variance| 1.0 / variance.sqrt()).collect::<Vec<_>>());
        let (mut loadings, mut grams) =
            (vec![T::ZERO; shape.length() * rank], vec![T::ZERO; shape.components * triangle(rank)]);
        let parts = loadings.par_chunks_mut((features * rank).max(1)).zip(grams.par_chunks_mut(triangle(rank).max(1)));
        parts.enumerate().for_each(|(component, (loadings, gram))| {
            for (out, at) in loadings.chunks_mut(rank).zip(component * features..) {
                let (channel, speaker) = out.split_at_mut(channel_rank);
                for (out, from) in [(channel, &parameters.channel_loadings), (speaker, &parameters.speaker_loadings)] {
                    let from = row(from, at, out.len());
                    out.iter_mut().zip(from).for_each(|(out, loading)| *out = T::of(loading * scale[at]));
                }
            }
            let square = product(by_rows(loadings, features, rank).transpose(), by_rows(loadings, features, rank));
            let (diagonal, rest) = gram.split_at_mut(triangle(channel_rank));
            let (border, corner) = rest.split_at_mut(channel_rank * speaker_rank);
            pack(&square, channel_rank, rank, diagonal);
            (0..channel_rank).for_each(|at| {
                row_mut(border, at, speaker_rank).copy_from_slice(&row(&square, at, rank)[channel_rank..])
            });
            pack(square.get(channel_rank * (rank + 1)..).unwrap_or_default(), speaker_rank, rank, corner);
        });
        let has_residual = parameters.residual_scale.iter().any(|&d| d != 0.0);
        let residual =
            parameters.residual_scale.iter().zip(&scale).filter(|_| has_residual).map(|(d, scale)| T::of(d * scale));
        let (mean, residual) = (parameters.mean.clone(), residual.collect());
        let mut transposed = vec![T::ZERO; if has_residual { loadings.len() } else { 0 }];
        for (out, own) in transposed.chunks_mut((features * rank).max(1)).zip(loadings.chunks((features * rank).max(1)))
        {
            for (factor, out) in out.chunks_mut(features).enumerate() {
                out.iter_mut().zip(own[factor..].iter().step_by(rank)).for_each(|(out, &loading)| *out = loading);
            }
        }
        Self { shape, mean, scale: scale.into_iter().map(T::of).collect(), loadings, transposed, residual, grams }
    }

    /// The model's sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// U, and V.
    pub(super) fn channel_and_speaker(&self) -> (MatRef<'_, T>, MatRef<'_, T>) {
        by_rows(&self.loadings, self.shape.length(), self.shape.rank()).split_at_col(self.shape.channel_rank)
    }

    /// The rows of W that belong to one component.
    pub(super) fn of_component(&self, component: usize) -> MatRef<'_, T> {
        let (features, rank) = (self.shape.features, self.shape.rank());
        by_rows(row(&self.loadings, component, features * rank), features, rank)
    }

    /// Their transpose.
    pub(super) fn transposed(&self, component: usize) -> MatRef<'_, T> {
        let (features, rank) = (self.shape.features, self.shape.rank());
        by_rows(row(&self.transposed, component, features * rank), rank, features)
    }

    /// The products that a recording's occupancies weigh, and those that a speaker's do.
    pub(super) fn grams(&self) -> (MatRef<'_, T>, MatRef<'_, T>) {
        let size = triangle(self.shape.rank());
        by_rows(&self.grams, self.shape.components, size).split_at_col(size - triangle(self.shape.speaker_rank))
    }

    pub(super) fn check(&self, speakers: &Speakers<T>) -> Result<()> {
        let (components, length) = (speakers.groups()[0][0].occupancy.len(), speakers.centres().len());
        require!(
            (components, length) == (self.shape.components, self.shape.length()),
            "the statistics have {components} components and {length} sums, but the model has {} and {}",
            self.shape.components,
            self.shape.length()
        );
        Ok(())
    }
}
