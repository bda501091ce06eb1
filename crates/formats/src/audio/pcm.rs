//! Uncompressed samples, in whatever container.

use std::io::Read;

use super::{Decoder, Fault};

/// How one sample is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coding {
    /// Two's complement in 1 to 8 bytes, shifted left by some bits to reach full scale.
    Signed {
        bytes: usize,
        shift: u32,
    },
    /// One byte, with 128 for zero.
    Unsigned,
    Float,
    Double,
    ALaw,
    MuLaw,
}

impl Coding {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Signed { bytes, .. } => bytes,
            Self::Float => 4,
            Self::Double => 8,
            Self::Unsigned | Self::ALaw | Self::MuLaw => 1,
        }
    }

    /// Appends the samples in `bytes`, which are little-endian.
    fn decode(self, bytes: &[u8], out: &mut Vec<f32>) {
        match self {
            Self::Signed { bytes: 2, shift: 0 } => {
                out.extend(bytes.as_chunks().0.iter().map(|&pair| f32::from(i16::from_le_bytes(pair)) / 32768.0));
            }
            Self::Signed { bytes: size, shift } => out.extend(bytes.chunks_exact(size).map(|sample| {
                let value = sample.iter().fold(0u64, |value, &byte| (value >> 8) | (u64::from(byte) << 56));
                (value << shift).cast_signed() as f32 / 2f32.powi(63)
            })),
            Self::Unsigned => out.extend(bytes.iter().map(|&byte| (f32::from(byte) - 128.0) / 128.0)),
            Self::Float => out.extend(bytes.as_chunks().0.iter().map(|&sample| f32::from_le_bytes(sample))),
            Self::Double => out.extend(bytes.as_chunks().0.iter().map(|&sample| f64::from_le_bytes(sample) as f32)),
            Self::ALaw => out.extend(bytes.iter().map(|&byte| f32::from(a_law(byte)) / 32768.0)),
            Self::MuLaw => out.extend(bytes.iter().map(|&byte| f32::from(mu_law(byte)) / 32768.0)),
        }
    }
}

/// G.711: a sign, three bits of exponent and four of mantissa, with every other bit inverted.
fn a_law(byte: u8) -> i16 {
    let code = i16::from(byte ^ 0x55);
    let (exponent, mantissa) = ((code >> 4) & 7, ((code & 15) << 4) + 8);
    let size = if exponent == 0 { mantissa } else { (mantissa + 256) << (exponent - 1) };
    if code & 0x80 == 0 { -size } else { size }
}

/// G.711: likewise, with every bit inverted and a bias of 132.
pub(super) fn mu_law(byte: u8) -> i16 {
    let code = i16::from(!byte);
    let size = ((((code & 15) << 3) + 132) << ((code >> 4) & 7)) - 132;
    if code & 0x80 == 0 { size } else { -size }
}

/// A run of whole frames.
pub(super) struct Pcm<R> {
    pub(super) source: std::io::Take<R>,
    pub(super) coding: Coding,
    pub(super) is_big_endian: bool,
    pub(super) channels: usize,
}

/// Fails if `present` bytes are fewer than the header `promised`. Otherwise returns the bytes of the whole frames.
pub(super) fn whole_frames(promised: u64, present: u64, frame: usize) -> Result<u64, Fault> {
    let (promised, present) = (promised / frame as u64, present / frame as u64);
    if present < promised {
        return Err(Fault::CutShort(format!("its header promises {promised} frames, and {present} are there")));
    }
    Ok(promised * frame as u64)
}

impl<R: Read> Decoder for Pcm<R> {
    fn next(&mut self, out: &mut Vec<f32>) -> Result<bool, Fault> {
        let frame = self.channels * self.coding.bytes();
        let mut bytes = vec![0; self.source.limit().min((1usize << 16).next_multiple_of(frame) as u64) as usize];
        self.source.read_exact(&mut bytes)?;
        if self.is_big_endian {
            bytes.chunks_exact_mut(self.coding.bytes()).for_each(<[u8]>::reverse);
        }
        out.clear();
        self.coding.decode(&bytes, out);
        Ok(!bytes.is_empty())
    }
}
