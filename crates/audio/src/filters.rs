//! From power spectra to cepstra: triangular bands, a logarithm, and a cosine transform.

use std::f64::consts::PI;

use emjay_kernels::InstructionSet;
use emjay_kernels::dense::{by_rows, product};

use crate::error::{Result, require};
use crate::{MfccOptions, Scale};

/// The least energy, of a band or a frame, whose logarithm is taken.
pub(crate) const FLOOR: f32 = f32::EPSILON;

pub(crate) struct Filters {
    options: MfccOptions,
    /// Bins × bands.
    triangles: Vec<f32>,
    /// Bands × cepstra, with the lifter.
    cosines: Vec<f32>,
}

impl Filters {
    pub(crate) fn new(options: MfccOptions) -> Result<Self> {
        let MfccOptions { framing, bands, cepstra, lifter, .. } = options;
        let warp = |hertz: f64| if options.scale == Scale::Mel { 1127.0 * (hertz / 700.0).ln_1p() } else { hertz };
        let (bottom, bins) = (warp(options.low), framing.padded() / 2);
        let step = (warp(options.top()) - bottom) / (bands + 1) as f64;
        let mut triangles = Vec::with_capacity(bins * bands);
        for bin in 0..bins {
            let place = (warp(f64::from(framing.sample_rate) * bin as f64 / framing.padded() as f64) - bottom) / step;
            triangles.extend((0..bands).map(|band| (1.0 - (place - (band + 1) as f64).abs()).max(0.0) as f32));
        }
        require((0..bands).all(|band| triangles[band..].iter().step_by(bands).any(|&weight| weight > 0.0)), || {
            format!("{bands} bands are too many for frames of this length: some would be empty")
        })?;

        // c_k = (1 + ½ L sin(π k / L)) √((2 − [k = 0]) / bands) Σ_b ln e_b cos(π k (b + ½) / bands)
        let cosine = |at: usize| {
            let (band, k) = ((at / cepstra) as f64, (at % cepstra) as f64);
            let lift = if lifter > 0.0 { 1.0 + 0.5 * lifter * (PI * k / lifter).sin() } else { 1.0 };
            let norm = (if k == 0.0 { 1.0 } else { 2.0 } / bands as f64).sqrt();
            (lift * norm * (PI * k * (band + 0.5) / bands as f64).cos()) as f32
        };
        Ok(Self { options, triangles, cosines: (0..bands * cepstra).map(cosine).collect() })
    }

    /// The cepstra of frames with these spectra and log energies.
    pub(crate) fn cepstra(&self, power: &[f32], log_energy: &[f32]) -> Vec<f32> {
        let (frames, MfccOptions { bands, cepstra, .. }) = (log_energy.len(), self.options);
        let bins = self.triangles.len() / bands;
        let mut energies = product(by_rows(power, frames, bins), by_rows(&self.triangles, bins, bands));
        InstructionSet::chosen().floored_ln(&mut energies, FLOOR);
        let mut out = product(by_rows(&energies, frames, bands), by_rows(&self.cosines, bands, cepstra));
        if self.options.energy {
            out.chunks_mut(cepstra).zip(log_energy).for_each(|(frame, &energy)| frame[0] = energy);
        }
        out
    }
}
