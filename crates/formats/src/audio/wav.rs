//! WAV: RIFF, big-endian RIFX, RF64, and streamed files whose sizes were never filled in.

use std::fs::File;
use std::io::{BufReader, Read, Seek};

use super::pcm::{Coding, Pcm, whole_frames};
use super::{Fault, Header, Opened};

/// The unsigned number in `bytes`.
fn number(bytes: &[u8], is_big_endian: bool) -> u64 {
    let push = |value: u64, &byte: &u8| (value << 8) | u64::from(byte);
    if is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

pub(super) fn open(file: File) -> Opened {
    let (length, mut source) = (file.metadata()?.len(), BufReader::new(file));
    let mut start = [0; 12];
    source.read_exact(&mut start)?;
    let is_big_endian = start.starts_with(b"RIFX");
    let (mut format, mut long_size, mut data) = (None, None, None);
    while format.is_none() || data.is_none() {
        let mut head = [0; 8];
        source.read_exact(&mut head).map_err(|_| Fault::CutShort("it ends before its samples".into()))?;
        let (size, position) = (number(&head[4..], is_big_endian), source.stream_position()?);
        let mut body = Vec::new();
        source.by_ref().take(size.min(40)).read_to_end(&mut body)?;
        match &head[..4] {
            b"fmt " => format = Some(parse_format(&body, is_big_endian)?),
            b"ds64" => long_size = body.get(8..16).map(|bytes| number(bytes, false)),
            b"data" => data = Some((position, long_size.unwrap_or(size))),
            _ => {}
        }
        source.seek_relative((size + size % 2) as i64 - body.len() as i64)?;
    }
    let (Some((header, coding)), Some((position, size))) = (format, data) else { unreachable!("the loop found both") };

    // A program that writes to a pipe cannot go back to fill in the size. It leaves zero, or a number near 2³¹ or 2³².
    let (present, frame) = (length - position, header.channels * coding.bytes());
    let is_near = |mark: u64| (mark.saturating_sub(0x1000 + frame as u64)..=mark).contains(&size);
    let riff_size = number(&start[4..8], is_big_endian);
    let is_unset = size == 0 && (riff_size + 8 <= position || riff_size == 0xffff_ffff);
    let is_streamed = is_unset || (size > present && long_size.is_none() && (is_near(1 << 31) || is_near(1 << 32)));
    let size = whole_frames(if is_streamed { present } else { size }, present, frame)?;
    source.seek(std::io::SeekFrom::Start(position))?;
    Ok((header, Box::new(Pcm { source: source.take(size), coding, is_big_endian, channels: header.channels })))
}

fn parse_format(body: &[u8], is_big_endian: bool) -> Result<(Header, Coding), Fault> {
    let field = |at: usize, size: usize| {
        let bytes = body.get(at..at + size).ok_or_else(|| Fault::Damaged("its format chunk is too short".into()))?;
        Ok::<_, Fault>(number(bytes, is_big_endian) as usize)
    };
    let (channels, sample_rate, frame, bits) = (field(2, 2)?, field(4, 4)? as u32, field(12, 2)?, field(14, 2)?);
    let is_extensible = field(0, 2)? == 0xfffe;
    let tag = if is_extensible { field(24, 4)? } else { field(0, 2)? };
    if ![1, 3, 6, 7].contains(&tag) {
        return Err(Fault::Unsupported(format!(
            "this WAV file is compressed with the codec {tag:#06x}, which emjay does not read"
        )));
    }
    let bytes = frame.checked_div(channels).filter(|bytes| bytes * channels == frame && bits <= 8 * bytes);
    let coding = match (tag, bytes) {
        (1, Some(1)) => Coding::Unsigned,
        // A plain header with a whole spare byte is how ALSA writes 24 bits in the low end of 32.
        (1, Some(4)) if bits == 24 && !is_extensible => Coding::Signed { bytes: 4, shift: 8 },
        (1, Some(bytes @ 2..=8)) => Coding::Signed { bytes, shift: 0 },
        (3, Some(4)) => Coding::Float,
        (3, Some(8)) => Coding::Double,
        (6, Some(1)) => Coding::ALaw,
        (7, Some(1)) => Coding::MuLaw,
        _ => {
            return Err(Fault::Damaged(format!(
                "its header claims {channels} channels of {bits} bits in frames of {frame} bytes"
            )));
        }
    };
    Ok((Header { format: "wav", sample_rate, channels }, coding))
}
