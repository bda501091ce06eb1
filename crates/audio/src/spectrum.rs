//! The power spectrum of one frame, step for step as Kaldi takes it.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use crate::{Framing, Window};

/// Kaldi keeps samples on the scale of 16-bit integers.
const FULL_SCALE: f32 = 32768.0;

#[derive(Clone)]
pub(crate) struct Spectrum {
    framing: Framing,
    window: Vec<f32>,
    transform: Arc<dyn RealToComplex<f32>>,
    frame: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Spectrum {
    pub(crate) fn new(framing: Framing) -> Self {
        let length = framing.samples().0;
        let taper = |at: usize| {
            let cosine = (TAU * at as f64 / (length - 1) as f64).cos();
            match framing.window {
                Window::Povey => (0.5 - 0.5 * cosine).powf(0.85),
                Window::Hamming => 0.54 - 0.46 * cosine,
            }
        };
        let transform = RealFftPlanner::new().plan_fft_forward(framing.padded());
        Self {
            framing,
            window: (0..length).map(|at| FULL_SCALE * taper(at) as f32).collect(),
            frame: transform.make_input_vec(),
            bins: transform.make_output_vec(),
            scratch: transform.make_scratch_vec(),
            transform,
        }
    }

    /// Writes the power below half the sample rate, and returns the frame's energy before pre-emphasis and taper.
    #[inline(always)]
    pub(crate) fn power(&mut self, samples: &[f32], out: &mut [f32]) -> f32 {
        let (length, emphasis) = (samples.len(), self.framing.preemphasis);
        let mut mean = 0.0f32;
        if self.framing.remove_offset {
            for &sample in samples {
                mean = mean.algebraic_add(sample);
            }
            mean /= length as f32;
        }
        let mut energy = 0.0f32;
        for &sample in samples {
            energy = energy.algebraic_add((sample - mean) * (sample - mean));
        }

        let (frame, padding) = self.frame.split_at_mut(length);
        frame[0] = (samples[0] - mean) * (1.0 - emphasis) * self.window[0];
        for ((out, taper), (now, before)) in
            frame[1..].iter_mut().zip(&self.window[1..]).zip(samples[1..].iter().zip(samples))
        {
            *out = ((now - mean) - emphasis * (before - mean)) * taper;
        }
        padding.fill(0.0);
        self.transform.process_with_scratch(&mut self.frame, &mut self.bins, &mut self.scratch).expect("sizes match");
        for (out, bin) in out.iter_mut().zip(&self.bins) {
            *out = bin.re * bin.re + bin.im * bin.im;
        }
        energy * FULL_SCALE * FULL_SCALE
    }
}
