//! The parameters, in the units of the features.

use emjay_em::{Arrays, Model, Result, Stored, require};

use super::JfaStats;

/// The sizes of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The components of the background model.
    pub components: usize,
    /// The length of a frame.
    pub features: usize,
    /// The columns of V.
    pub speaker_rank: usize,
    /// The columns of U.
    pub channel_rank: usize,
}

impl Shape {
    /// The length of a supervector.
    pub fn length(&self) -> usize {
        self.components * self.features
    }

    /// The factors of one recording, (x, y).
    pub(super) fn rank(&self) -> usize {
        self.channel_rank + self.speaker_rank
    }
}

/// The arrays of a model. Entry `c × features + f` of a supervector is feature f of component c.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    /// m.
    pub mean: Vec<f64>,
    /// The diagonal of Σ.
    pub variance: Vec<f64>,
    /// V, supervector length × speaker rank.
    pub speaker_loadings: Vec<f64>,
    /// U, supervector length × channel rank.
    pub channel_loadings: Vec<f64>,
    /// d.
    pub residual_scale: Vec<f64>,
}

/// A joint factor analysis model.
#[derive(Clone, Debug, PartialEq)]
pub struct Jfa {
    pub(super) shape: Shape,
    pub(super) parameters: Parameters,
}

impl Model for Jfa {
    type Stats = JfaStats;
}

impl Jfa {
    /// Checks the arrays. The ranks follow from the lengths of the loadings, which may be empty.
    pub fn new(components: usize, parameters: Parameters) -> Result<Self> {
        let Parameters { mean, variance, speaker_loadings, channel_loadings, residual_scale } = &parameters;
        let length = mean.len();
        require!(length > 0 && length.is_multiple_of(components), "{length} means do not fill {components} components");
        require!(
            variance.len() == length && residual_scale.len() == length,
            "the variances and the residual scale need one entry for each of the {length} means"
        );
        require!(
            speaker_loadings.len().is_multiple_of(length) && channel_loadings.len().is_multiple_of(length),
            "the loadings need one row for each of the {length} means"
        );
        let is_finite = |values: &&Vec<f64>| values.iter().fold(true, |all, value| all & value.is_finite());
        require!(
            [mean, variance, speaker_loadings, channel_loadings, residual_scale].iter().all(is_finite),
            "a parameter is not finite"
        );
        require!(variance.iter().all(|&variance| variance > 0.0), "every variance must be positive");
        let (speaker_rank, channel_rank) = (speaker_loadings.len() / length, channel_loadings.len() / length);
        Ok(Self { shape: Shape { components, features: length / components, speaker_rank, channel_rank }, parameters })
    }

    /// The sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The arrays.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The same model without anything that belongs to the speaker: V = 0 and d = 0.
    #[must_use]
    pub fn channel_only(&self) -> Self {
        let Parameters { mean, variance, channel_loadings, .. } = self.parameters.clone();
        let (speaker_loadings, residual_scale) = (Vec::new(), vec![0.0; mean.len()]);
        let parameters = Parameters { mean, variance, speaker_loadings, channel_loadings, residual_scale };
        Self { shape: Shape { speaker_rank: 0, ..self.shape }, parameters }
    }
}

impl Stored for Jfa {
    fn to_arrays(&self) -> Arrays {
        let (Shape { components, features, speaker_rank, channel_rank }, parameters) = (self.shape, &self.parameters);
        Arrays::default()
            .with("mean", &[components, features], &parameters.mean)
            .with("variance", &[components, features], &parameters.variance)
            .with("speaker_loadings", &[components, features, speaker_rank], &parameters.speaker_loadings)
            .with("channel_loadings", &[components, features, channel_rank], &parameters.channel_loadings)
            .with("residual_scale", &[components, features], &parameters.residual_scale)
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let (shape, mean) = arrays.take::<f64, 2>("mean")?;
        let parameters = Parameters {
            mean,
            variance: arrays.take_shaped("variance", shape)?,
            speaker_loadings: arrays.take::<f64, 3>("speaker_loadings")?.1,
            channel_loadings: arrays.take::<f64, 3>("channel_loadings")?.1,
            residual_scale: arrays.take_shaped("residual_scale", shape)?,
        };
        Self::new(shape[0], parameters)
    }
}
