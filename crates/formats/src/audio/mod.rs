//! Audio files. The kind of file is told by its content, and audio that is cut short or damaged is an error.

#[cfg(feature = "codecs")]
mod compressed;
#[cfg(feature = "codecs")]
mod ogg;
mod pcm;
mod wav;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The most channels in a file.
const MOST_CHANNELS: usize = 256;

/// Why a decoder gave up. [`Reader`] adds the file's name.
#[derive(Debug)]
enum Fault {
    Io(std::io::Error),
    /// The file ends too soon; the text says how that is known.
    CutShort(String),
    Damaged(String),
    Unsupported(String),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::CutShort("it ends in the middle of a header or a frame".into()),
            _ => Self::Io(error),
        }
    }
}

impl Fault {
    fn at(self, path: &Path) -> Error {
        let problem = match self {
            Self::Io(error) => return Error::reading(path)(error),
            Self::CutShort(how) => {
                format!("the audio is cut short: {how}; copy it again from its source, or remove it")
            }
            Self::Damaged(how) => format!("the audio is damaged: {how}; copy it again from its source, or remove it"),
            Self::Unsupported(what) => format!("{what}; convert it to WAV or FLAC, or remove it"),
        };
        Error::file(path, problem)
    }
}

/// What the header of an audio file says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The kind of file, such as `wav`.
    pub format: &'static str,
    /// In Hz.
    pub sample_rate: u32,
    /// The number of channels.
    pub channels: usize,
}

trait Decoder {
    /// Replaces `out` by the next samples, interleaved, with a full scale of 1. Returns false after the last.
    fn next(&mut self, out: &mut Vec<f32>) -> Result<bool, Fault>;
}

type Opened = Result<(Header, Box<dyn Decoder>), Fault>;

/// What opens a file that starts with these bytes.
fn opener(start: &[u8]) -> Option<fn(File) -> Opened> {
    match start {
        [b'R', b'I', b'F', b'F' | b'X', _, _, _, _, b'W', b'A', b'V', b'E', ..] | [b'R', b'F', b'6', b'4', ..] => {
            Some(wav::open)
        }
        #[cfg(feature = "codecs")]
        [b'O', b'g', b'g', b'S', ..] => Some(ogg::open),
        #[cfg(feature = "codecs")]
        [b'f', b'L', b'a', b'C', ..] | [b'I', b'D', b'3', ..] => Some(compressed::open),
        _ => None,
    }
}

fn open_and_peek(path: &Path) -> std::io::Result<(File, Vec<u8>)> {
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    file.by_ref().take(12).read_to_end(&mut start)?;
    file.rewind()?;
    Ok((file, start))
}

/// Whether a file starts as audio does.
pub fn is_audio(path: &Path) -> bool {
    open_and_peek(path).is_ok_and(|(_, start)| opener(&start).is_some())
}

/// An audio file, read piece by piece.
pub struct Reader {
    path: PathBuf,
    header: Header,
    decoder: Box<dyn Decoder>,
    samples: Vec<f32>,
}

impl Reader {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let (file, start) = open_and_peek(path).map_err(Error::reading(path))?;
        if start.is_empty() {
            return Err(Error::file(path, "the file is empty; replace or remove it"));
        }
        let open =
            opener(&start).ok_or_else(|| Fault::Unsupported("this is not audio of a kind that emjay reads".into()));
        let (header, decoder) = open.and_then(|open| open(file)).map_err(|fault| fault.at(path))?;
        if header.sample_rate == 0 || !(1..=MOST_CHANNELS).contains(&header.channels) {
            let claim = format!("its header claims {} channels at {} Hz", header.channels, header.sample_rate);
            return Err(Fault::Damaged(claim).at(path));
        }
        Ok(Self { path: path.to_owned(), header, decoder, samples: Vec::new() })
    }

    /// The rate and the channels.
    pub fn header(&self) -> Header {
        self.header
    }

    /// The next samples, interleaved, with a full scale of 1; nothing after the last.
    pub fn interleaved(&mut self) -> Result<Option<&[f32]>> {
        let has_more = self.decoder.next(&mut self.samples).map_err(|fault| fault.at(&self.path))?;
        Ok(has_more.then_some(&self.samples))
    }

    /// The next samples of one channel, counted from 0, or else of the mean of all.
    pub fn mono(&mut self, channel: Option<usize>) -> Result<Option<&[f32]>> {
        let channels = self.header.channels;
        if let Some(channel) = channel.filter(|&channel| channel >= channels) {
            let problem = format!("there is no channel {channel}; choose one from 0 to {}", channels - 1);
            return Err(Error::file(&self.path, problem));
        }
        if self.interleaved()?.is_none() {
            return Ok(None);
        }
        let frames = self.samples.len() / channels;
        for at in (0..frames).take_while(|_| channels > 1) {
            let frame = &self.samples[at * channels..][..channels];
            self.samples[at] =
                channel.map_or_else(|| frame.iter().sum::<f32>() / channels as f32, |channel| frame[channel]);
        }
        Ok(Some(&self.samples[..frames]))
    }
}

/// The samples of one channel, or of the mean of all, and their rate.
pub fn read(path: &Path, channel: Option<usize>) -> Result<(Vec<f32>, u32)> {
    let (mut reader, mut samples) = (Reader::open(path)?, Vec::new());
    while let Some(piece) = reader.mono(channel)? {
        samples.extend(piece);
    }
    Ok((samples, reader.header.sample_rate))
}
