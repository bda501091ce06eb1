//! A stream of samples to cepstra.

use emjay_kernels::InstructionSet;
use rayon::prelude::*;

use crate::error::require;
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

/// Analyses one recording, for one or more kinds of cepstra that share their spectra.
///
/// A fresh analyser is cheaper to clone than to build.
#[derive(Clone)]
pub struct Analyser {
    framing: Framing,
    spectrum: Spectrum,
    filters: Vec<Filters>,
    /// The samples from the start of the next frame.
    pending: Vec<f32>,
    power: Vec<f32>,
    out: Vec<Cepstra>,
}

impl Analyser {
    /// For cepstra of each of `kinds`, which must have the same framing.
    pub fn new(kinds: &[MfccOptions]) -> Result<Self> {
        require(!kinds.is_empty() && kinds.iter().all(|kind| kind.framing == kinds[0].framing), || {
            "an analysis needs at least one kind of cepstra, and all must have the same framing".into()
        })?;
        kinds.iter().try_for_each(MfccOptions::check)?;
        let framing = kinds[0].framing;
        Ok(Self {
            framing,
            spectrum: Spectrum::new(framing),
            filters: kinds.iter().copied().map(Filters::new).collect::<Result<_>>()?,
            pending: Vec::new(),
            power: vec![0.0; BATCH * framing.padded() / 2],
            out: kinds.iter().map(|kind| Cepstra { columns: kind.cepstra, ..Cepstra::default() }).collect(),
        })
    }

    /// Analyses the samples that `read` hands over, in pieces of any length. `rate` is theirs.
    pub fn analyse<E: From<Error>>(
        mut self,
        rate: u32,
        read: impl FnOnce(&mut dyn FnMut(&[f32]) -> Result<()>) -> Result<(), E>,
    ) -> Result<Vec<Cepstra>, E> {
        let (mut resampler, mut seen) = (Resampler::new(rate, self.framing.sample_rate)?, 0);
        read(&mut |samples| {
            for piece in samples.chunks(1 << 14) {
                if !piece.iter().fold(true, |all, sample| all & (sample.abs() <= LOUDEST)) {
                    let at = piece.iter().take_while(|sample| sample.abs() <= LOUDEST).count();
                    return Err(Error::BadSample { seconds: (seen + at) as f64 / f64::from(rate), value: piece[at] });
                }
                seen += piece.len();
                resampler.push(piece, &mut self.pending);
                self.drain(BATCH);
            }
            Ok(())
        })?;
        resampler.finish(&mut self.pending);
        self.drain(1);
        for cepstra in &mut self.out {
            cepstra.values.shrink_to_fit();
            cepstra.log_energy.shrink_to_fit();
        }
        Ok(self.out)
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
            for (filters, out) in self.filters.iter().zip(&mut self.out) {
                out.values.extend(filters.cepstra(power, &energy[..frames]));
                out.log_energy.extend(&energy[..frames]);
            }
            used += frames * shift;
        }
        self.pending.drain(..used);
    }
}

/// The cepstra of samples in memory, as Kaldi's `compute-mfcc-feats --dither=0` gives them. A long recording that needs
/// no resampling is analysed on every thread.
pub fn mfcc(samples: &[f32], rate: u32, options: &MfccOptions) -> Result<Cepstra> {
    let (analyser, (length, shift)) = (Analyser::new(&[*options])?, options.framing.samples());
    let analyse = |samples: &[f32]| Ok(analyser.clone().analyse(rate, |push| push(samples))?.remove(0));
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
