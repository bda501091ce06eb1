//! The settings of the cepstral analysis. The defaults are Kaldi's, without dither.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};

/// The taper of each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Window {
    /// (½ − ½ cos)^0.85.
    Povey,
    /// 0.54 − 0.46 cos.
    Hamming,
}

/// How samples become spectra.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Framing {
    /// The rate at which the analysis runs, in Hz. Other rates are resampled to it.
    pub sample_rate: u32,
    /// The length of a frame, in milliseconds.
    pub length: f64,
    /// The step from one frame to the next, in milliseconds.
    pub shift: f64,
    /// The share of the previous sample that is subtracted from each.
    pub preemphasis: f32,
    /// Whether each frame's mean is subtracted first.
    pub remove_offset: bool,
    /// The taper.
    pub window: Window,
}

impl Default for Framing {
    fn default() -> Self {
        Self {
            sample_rate: 16_000,
            length: 25.0,
            shift: 10.0,
            preemphasis: 0.97,
            remove_offset: true,
            window: Window::Povey,
        }
    }
}

impl Framing {
    /// The length and the shift, in samples.
    pub fn samples(&self) -> (usize, usize) {
        let count = |milliseconds: f64| (f64::from(self.sample_rate) * milliseconds / 1000.0) as usize;
        (count(self.length), count(self.shift))
    }

    /// The length of the Fourier transform.
    pub(crate) fn padded(&self) -> usize {
        self.samples().0.next_power_of_two()
    }
}

/// The frequency scale on which the bands are evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// 1127 ln(1 + f / 700).
    Mel,
    /// Hertz. This resolves the high frequencies better.
    Linear,
}

/// How samples become cepstra.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MfccOptions {
    /// Frames and their spectra.
    pub framing: Framing,
    /// The spacing of the bands.
    pub scale: Scale,
    /// The number of triangular bands.
    pub bands: usize,
    /// The lower edge of the first band, in Hz.
    pub low: f64,
    /// The upper edge of the last band, in Hz. Zero or less counts back from half the sample rate.
    pub high: f64,
    /// The number of cepstra, with the zeroth.
    pub cepstra: usize,
    /// The length of the sine lifter; 0 for none.
    pub lifter: f64,
    /// Whether the frame's log energy replaces the zeroth cepstrum.
    pub energy: bool,
}

impl Default for MfccOptions {
    fn default() -> Self {
        let framing = Framing::default();
        Self { framing, scale: Scale::Mel, bands: 23, low: 20.0, high: 0.0, cepstra: 13, lifter: 22.0, energy: true }
    }
}

impl MfccOptions {
    /// The upper edge of the last band, in Hz.
    pub fn top(&self) -> f64 {
        if self.high > 0.0 { self.high } else { f64::from(self.framing.sample_rate) / 2.0 + self.high }
    }

    /// Fails unless the settings make sense.
    pub fn check(&self) -> Result<()> {
        let Self { framing, bands, low, cepstra, lifter, .. } = *self;
        let ((length, shift), top) = (framing.samples(), self.top());
        crate::resample::check_rate(framing.sample_rate)?;
        require((2..=1 << 16).contains(&length) && (1..=length).contains(&shift), || {
            format!("a frame needs 2 to 65,536 samples and a shift of 1 up to its length, not {length} and {shift}")
        })?;
        require((0.0..=1.0).contains(&framing.preemphasis), || {
            format!("the pre-emphasis must be between 0 and 1, not {}", framing.preemphasis)
        })?;
        require(0.0 <= low && low < top && 2.0 * top <= f64::from(framing.sample_rate), || {
            format!("the bands must lie between 0 Hz and half the sample rate, not from {low} to {top} Hz")
        })?;
        require((3..=512).contains(&bands) && (1..=bands).contains(&cepstra), || {
            format!("there must be 3 to 512 bands and no more cepstra than bands, not {bands} and {cepstra}")
        })?;
        require((0.0..1e6).contains(&lifter), || format!("the lifter must be zero or more, not {lifter}"))
    }
}
