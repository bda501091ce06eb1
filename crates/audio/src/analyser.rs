//! A stream of samples to cepstra.

use emjay_kernels::InstructionSet;
use rayon::prelude::*;

use crate::filters::{FLOOR, Filters};
use crate::spectrum::Spectrum;
use crate::{Error, Framing, MfccOptions, Resampler, Result};

/// The frames that are analysed together. Batches start at multiples of this, however the samples arrive.
const BATCH: usize = 64;
/// The largest sample. It is far above full scale, since some programs write floats on the scale of integers.
const LOUDEST: f32 = 1e10;

/// One row of cepstra for each frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cepstra {
    /// The cepstra in a row.
    pub columns: usize,
    /// Frames × columns.
    pub values: Vec<f32>,
    /// Each frame's ln Σ sample², with samples on the scale of 16-bit integers.
    pub log_energy: Vec<f32>,
}

impl Cepstra {
    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.log_energy.len()
    }
}

/// The tables for one kind of cepstra. Build it once for many recordings.
pub struct Analyser {
    options: MfccOptions,
    spectrum: Spectrum,
    filters: Filters,
}

impl Analyser {
    /// Checks the options.
    pub fn new(options: &MfccOptions) -> Result<Self> {
        options.check()?;
        Ok(Self { options: *options, spectrum: Spectrum::new(options.framing), filters: Filters::new(*options)? })
    }

    /// Begins a recording whose samples have this rate.
    pub fn start(&self, rate: u32) -> Result<Analysis<'_>> {
        let MfccOptions { framing, cepstra, .. } = self.options;
        Ok(Analysis {
            framing,
            filters: &self.filters,
            spectrum: self.spectrum.clone(),
            resampler: Resampler::new(rate, framing.sample_rate)?,
            rate,
            seen: 0,
            pending: Vec::new(),
            power: vec![0.0; BATCH * framing.padded() / 2],
            out: Cepstra { columns: cepstra, ..Cepstra::default() },
        })
    }

    /// The cepstra of a whole recording.
    pub fn analyse(&self, samples: &[f32], rate: u32) -> Result<Cepstra> {
        let mut analysis = self.start(rate)?;
        analysis.push(samples).map(|()| analysis.finish())
    }
}

/// One recording, part of the way through.
pub struct Analysis<'a> {
    framing: Framing,
    filters: &'a Filters,
    spectrum: Spectrum,
    resampler: Resampler,
    rate: u32,
    seen: usize,
    /// The samples from the start of the next frame.
    pending: Vec<f32>,
    power: Vec<f32>,
    out: Cepstra,
}

impl Analysis<'_> {
    /// Takes the next samples, in a piece of any length.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        for piece in samples.chunks(1 << 14) {
            if !piece.iter().fold(true, |all, sample| all & (sample.abs() <= LOUDEST)) {
                let at = piece.iter().take_while(|sample| sample.abs() <= LOUDEST).count();
                return Err(Error::BadSample {
                    seconds: (self.seen + at) as f64 / f64::from(self.rate),
                    value: piece[at],
                });
            }
            self.seen += piece.len();
            self.resampler.push(piece, &mut self.pending);
            self.drain(BATCH);
        }
        Ok(())
    }

    /// The cepstra of all the samples.
    pub fn finish(mut self) -> Cepstra {
        self.resampler.finish(&mut self.pending);
        self.drain(1);
        self.out.values.shrink_to_fit();
        self.out.log_energy.shrink_to_fit();
        self.out
    }

    /// Analyses batches for as long as there are at least `fewest` frames.
    fn drain(&mut self, fewest: usize) {
        let ((length, shift), bins, mut used) = (self.framing.samples(), self.framing.padded() / 2, 0);
        while self.pending.len() >= used + length + (fewest - 1) * shift {
            let frames = BATCH.min(1 + (self.pending.len() - used - length) / shift);
            let (power, mut energy) = (&mut self.power[..frames * bins], [0.0; BATCH]);
            InstructionSet::chosen().vectorise(
                #[inline(always)]
                || {
                    for (frame, power) in power.chunks_exact_mut(bins).enumerate() {
                        energy[frame] = self.spectrum.power(&self.pending[used + frame * shift..][..length], power);
                    }
                },
            );
            InstructionSet::chosen().floored_ln(&mut energy, FLOOR);
            self.out.values.extend(self.filters.cepstra(power, &energy[..frames]));
            self.out.log_energy.extend(&energy[..frames]);
            used += frames * shift;
        }
        self.pending.drain(..used);
    }
}

/// The cepstra of samples in memory, as Kaldi's `compute-mfcc-feats --dither=0` gives them. A long recording that needs
/// no resampling is analysed on every thread.
pub fn mfcc(samples: &[f32], rate: u32, options: &MfccOptions) -> Result<Cepstra> {
    let (analyser, (length, shift)) = (Analyser::new(options)?, options.framing.samples());
    let analyse = |samples: &[f32]| analyser.analyse(samples, rate);
    let step = 8 * BATCH * shift;
    if rate != options.framing.sample_rate || samples.len() < 2 * step {
        return analyse(samples);
    }
    let piece = |start: usize| analyse(&samples[start..samples.len().min(start + step + length - shift)]);
    // A piece's error has the time within that piece; one pass over the whole gives the right one.
    let Ok(pieces) = (0..samples.len()).into_par_iter().step_by(step).map(piece).collect::<Result<Vec<_>>>() else {
        return analyse(samples);
    };
    let joined = |part: fn(&Cepstra) -> &[f32]| pieces.iter().map(part).collect::<Vec<_>>().concat();
    Ok(Cepstra {
        columns: options.cepstra,
        values: joined(|piece| &piece.values),
        log_energy: joined(|piece| &piece.log_energy),
    })
}
