//! Changing the sample rate of a stream.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _, WindowFunction};

use crate::{Error, Result};

pub(crate) fn check_rate(rate: u32) -> Result<()> {
    if (1_000..=768_000).contains(&rate) { Ok(()) } else { Err(Error::Rate(rate)) }
}

/// A band-limited resampler without delay. At equal rates it copies.
pub struct Resampler {
    rates: [u32; 2],
    filter: Option<Fft<f32>>,
    pending: Vec<f32>,
    chunk: Vec<f32>,
    /// The samples that came in, and that the filter has made, its delay included.
    taken: usize,
    made: usize,
}

impl Resampler {
    /// From one rate to another, in Hz.
    pub fn new(from: u32, to: u32) -> Result<Self> {
        check_rate(from)?;
        check_rate(to)?;
        let mut filter = None;
        if from != to {
            // An even number of whole periods, so that the filter's delay is a whole number of samples at both rates.
            let divisor = (1..=from.min(to)).rev().find(|at| from.is_multiple_of(*at) && to.is_multiple_of(*at));
            let period = 2 * (from / divisor.unwrap_or(1)) as usize;
            let size = period * (from as usize / 16).div_ceil(period).next_power_of_two();
            let made = Fft::new_custom(
                from as usize,
                to as usize,
                size,
                1,
                1,
                WindowFunction::BlackmanHarris2,
                FixedSync::Both,
            );
            filter = Some(made.map_err(|error| Error::Option(error.to_string()))?);
        }
        let chunk = vec![0.0; filter.as_ref().map_or(0, Fft::output_frames_max)];
        Ok(Self { rates: [from, to], filter, pending: Vec::new(), chunk, taken: 0, made: 0 })
    }

    /// Takes samples, and appends to `out` those that are ready.
    pub fn push(&mut self, samples: &[f32], out: &mut Vec<f32>) {
        if self.filter.is_none() {
            return out.extend(samples);
        }
        self.taken += samples.len();
        self.pending.extend(samples);
        self.filter_pending(out);
    }

    /// Appends the rest: ⌈samples × to / from⌉ in all.
    pub fn finish(&mut self, out: &mut Vec<f32>) {
        let Some(size) = self.filter.as_ref().map(Fft::input_frames_next) else { return };
        self.pending.resize(2 * size, 0.0);
        self.filter_pending(out);
    }

    fn filter_pending(&mut self, out: &mut Vec<f32>) {
        let Some(filter) = &mut self.filter else { return };
        let (size, delay, room) = (filter.input_frames_next(), filter.output_delay(), self.chunk.len());
        let end = delay + (self.taken as u64 * u64::from(self.rates[1])).div_ceil(u64::from(self.rates[0])) as usize;
        for input in self.pending.chunks_exact(size) {
            let input = InterleavedSlice::new(input, 1, size).expect("sizes match");
            let mut output = InterleavedSlice::new_mut(&mut self.chunk, 1, room).expect("sizes match");
            let (_, made) = filter.process_into_buffer(&input, &mut output, None).expect("sizes match");
            let within = |at: usize| at.saturating_sub(self.made).min(made);
            out.extend(&self.chunk[within(delay)..within(end)]);
            self.made += made;
        }
        self.pending.drain(..self.pending.len() / size * size);
    }
}

/// Samples in memory, at another rate.
pub fn resample(samples: &[f32], from: u32, to: u32) -> Result<Vec<f32>> {
    let (mut resampler, mut out) = (Resampler::new(from, to)?, Vec::new());
    samples.chunks(1 << 14).for_each(|piece| resampler.push(piece, &mut out));
    resampler.finish(&mut out);
    Ok(out)
}
