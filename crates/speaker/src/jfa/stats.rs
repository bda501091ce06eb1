//! The accumulator of joint factor analysis.

use emjay_em::{Arrays, Error, Result, Statistics, Stored, add_to, require, scale_by};

use super::Shape;
use super::packed::{mirror, row, row_mut, triangle, unpack};

/// Posterior moments, summed over speakers and recordings, in the whitened units of the model that gave them.
///
/// Below, v = (y, 1) and e_r = (x_r, v). The tables by component have a last row that is summed without weights.
#[derive(Clone, Debug, PartialEq)]
pub struct JfaStats {
    pub(super) shape: Shape,
    /// The speakers, and the recordings.
    pub(super) counts: Vec<f64>,
    /// S, by supervector row; empty if the recordings have no second-order sums.
    pub(super) squares: Vec<f64>,
    /// Σ n_r times the triangle of E[x xᵀ] and then E[x vᵀ], by component.
    pub(super) channel_moments: Vec<f64>,
    /// Σ n times the triangle of E[v vᵀ], by component.
    pub(super) speaker_moments: Vec<f64>,
    /// Σ f_r E[x_r], by supervector row.
    pub(super) channel_first: Vec<f64>,
    /// Σ f E[v], by supervector row.
    pub(super) speaker_first: Vec<f64>,
    /// Σ n_r E[z e_r], by supervector row; empty if d = 0.
    pub(super) residual_cross: Vec<f64>,
    /// For each component, four runs over its features: Σ f E[z], Σ n E[z²], Σ E[z] and Σ E[z²]; empty if d = 0.
    pub(super) residual_sums: Vec<f64>,
}

/// Lists the tables once, for everything that treats them alike.
macro_rules! tables {
    ($($name:ident),*) => {
        const NAMES: [&str; 8] = [$(stringify!($name)),*];

        impl JfaStats {
            fn from_tables(shape: Shape, [$($name),*]: [Vec<f64>; 8]) -> Self {
                Self { shape, $($name),* }
            }

            fn tables(&self) -> [&[f64]; 8] {
                [$(&self.$name),*]
            }

            fn tables_mut(&mut self) -> [&mut [f64]; 8] {
                [$(&mut self.$name),*]
            }
        }
    };
}

tables!(counts, squares, channel_moments, speaker_moments, channel_first, speaker_first, residual_cross, residual_sums);

impl JfaStats {
    pub(super) fn zeros(shape: Shape, has_squares: bool, has_residual: bool) -> Self {
        Self::from_tables(shape, Self::sizes(shape, has_squares, has_residual).map(|size| vec![0.0; size]))
    }

    fn sizes(shape: Shape, has_squares: bool, has_residual: bool) -> [usize; 8] {
        let (length, rows, residuals) =
            (shape.length(), shape.components + 1, usize::from(has_residual) * shape.length());
        let (own, pooled) = Self::moment_sizes(shape);
        let (channel, speaker) = (length * shape.channel_rank, length * (shape.speaker_rank + 1));
        [
            2,
            usize::from(has_squares) * length,
            rows * own,
            rows * pooled,
            channel,
            speaker,
            residuals * (shape.rank() + 1),
            residuals * 4,
        ]
    }

    /// The length of a row of `channel_moments`, and of `speaker_moments`.
    pub(super) fn moment_sizes(shape: Shape) -> (usize, usize) {
        let pooled = triangle(shape.speaker_rank + 1);
        (triangle(shape.rank() + 1) - pooled, pooled)
    }

    /// The number of speakers.
    pub fn speakers(&self) -> f64 {
        self.counts[0]
    }

    /// Σ n_r E[e_r e_rᵀ] for a component, as a square. Past the last component, the sums without weights: those of
    /// x over recordings, and those of v over speakers.
    pub(super) fn moments(&self, component: usize) -> Vec<f64> {
        let (side, channel_rank, (own, pooled)) =
            (self.shape.rank() + 1, self.shape.channel_rank, Self::moment_sizes(self.shape));
        let mut square = vec![0.0; side * side];
        let (diagonal, border) = row(&self.channel_moments, component, own).split_at(triangle(channel_rank));
        unpack(diagonal, channel_rank, side, &mut square);
        (0..channel_rank).for_each(|at| {
            row_mut(&mut square, at, side)[channel_rank..].copy_from_slice(row(border, at, side - channel_rank))
        });
        unpack(
            row(&self.speaker_moments, component, pooled),
            side - channel_rank,
            side,
            &mut square[channel_rank * (side + 1)..],
        );
        mirror(&mut square, side);
        square
    }

    /// One of the four runs of `residual_sums`, at a supervector row; zero if d = 0.
    pub(super) fn residual_sum(&self, run: usize, at: usize) -> f64 {
        let features = self.shape.features;
        self.residual_sums.get((at / features * 4 + run) * features + at % features).copied().unwrap_or(0.0)
    }
}

impl Statistics for JfaStats {
    fn merge(&mut self, other: &Self) -> Result<()> {
        if self.shape != other.shape || self.tables().map(<[f64]>::len) != other.tables().map(<[f64]>::len) {
            return Err(Error::DifferentModels);
        }
        self.tables_mut().into_iter().zip(other.tables()).try_for_each(|(sums, terms)| add_to(sums, terms))
    }

    fn scale(&mut self, factor: f64) {
        self.tables_mut().into_iter().for_each(|sums| scale_by(sums, factor));
    }
}

impl Stored for JfaStats {
    fn to_arrays(&self) -> Arrays {
        let Shape { components, features, speaker_rank, channel_rank } = self.shape;
        let arrays = Arrays::default().with(
            "shape",
            &[4],
            &[components, features, speaker_rank, channel_rank].map(|size| size as f64),
        );
        NAMES
            .into_iter()
            .zip(self.tables())
            .fold(arrays, |arrays, (name, table)| arrays.with(name, &[table.len()], table))
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let sizes = arrays.take_shaped::<f64, 1>("shape", [4])?;
        require!(
            sizes.iter().all(|size| (0.0..65536.0).contains(size)),
            "the accumulator has the impossible shape {sizes:?}"
        );
        let [components, features, speaker_rank, channel_rank] = std::array::from_fn(|at| sizes[at] as usize);
        let (shape, mut tables) =
            (Shape { components, features, speaker_rank, channel_rank }, <[Vec<f64>; 8]>::default());
        for (name, table) in NAMES.into_iter().zip(&mut tables) {
            *table = arrays.take::<f64, 1>(name)?.1;
        }
        let expected = Self::sizes(shape, !tables[1].is_empty(), !tables[7].is_empty());
        require!(tables.each_ref().map(Vec::len) == expected, "the accumulator's arrays do not fit its shape");
        Ok(Self::from_tables(shape, tables))
    }
}
