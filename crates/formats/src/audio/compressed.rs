//! Compressed audio, through symphonia, with a check that none of it was skipped.

use std::cell::RefCell;
use std::fs::File;

use symphonia::core::codecs::audio::well_known::CODEC_ID_VORBIS;
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as Symphonia;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::MediaSourceStream;

use super::{Decoder, Fault, Header, Opened};

thread_local! {
    /// The last Vorbis decoder. Building its codebooks takes a fifth of the time of a short file, and the files of a
    /// corpus mostly share them.
    static SPARE: RefCell<Option<Box<dyn AudioDecoder>>> = const { RefCell::new(None) };
}

impl From<Symphonia> for Fault {
    fn from(error: Symphonia) -> Self {
        match error {
            Symphonia::IoError(error) => error.into(),
            Symphonia::Unsupported(what) => Self::Unsupported(format!("emjay cannot decode this audio ({what})")),
            other => Self::Damaged(other.to_string()),
        }
    }
}

/// One track of one stream. An Ogg file may chain several.
struct Track {
    id: u32,
    header: Header,
    decoder: Box<dyn AudioDecoder>,
    promised: Option<u64>,
    decoded: u64,
}

struct Compressed {
    reader: Box<dyn FormatReader>,
    track: Option<Track>,
}

pub(super) fn open(file: File) -> Opened {
    let source = MediaSourceStream::new(Box::new(file), Default::default());
    let reader = symphonia::default::get_probe().probe(&Hint::new(), source, Default::default(), Default::default())?;
    let track = Track::first(&*reader)?;
    Ok((track.header, Box::new(Compressed { reader, track: Some(track) })))
}

impl Track {
    fn first(reader: &dyn FormatReader) -> Result<Self, Fault> {
        let none = || Fault::Unsupported("this file has no audio track that emjay can decode".into());
        let track = reader.default_track(TrackType::Audio).ok_or_else(none)?;
        let parameters = track.codec_params.as_ref().and_then(|parameters| parameters.audio()).ok_or_else(none)?;
        let decoder = decoder_for(parameters)?;
        let (format, spec) = (decoder.codec_info().short_name, decoder.last_decoded().spec().clone());
        let header = Header { format, sample_rate: spec.rate(), channels: spec.channels().count() };
        Ok(Self { id: track.id, header, decoder, promised: track.num_frames, decoded: 0 })
    }

    fn finish(self) -> Result<(), Fault> {
        if let Some(promised) = self.promised.filter(|&promised| self.decoded < promised) {
            return Err(Fault::CutShort(format!(
                "its header promises {promised} frames, and {} are whole",
                self.decoded
            )));
        }
        if self.decoder.codec_params().codec == CODEC_ID_VORBIS {
            SPARE.set(Some(self.decoder));
        }
        Ok(())
    }
}

fn decoder_for(parameters: &AudioCodecParameters) -> Result<Box<dyn AudioDecoder>, Fault> {
    let is_same =
        |known: &AudioCodecParameters| known.codec == parameters.codec && known.extra_data == parameters.extra_data;
    if let Some(mut spare) = SPARE.take().filter(|spare| is_same(spare.codec_params())) {
        spare.reset();
        return Ok(spare);
    }
    Ok(symphonia::default::get_codecs().make_audio_decoder(parameters, &AudioDecoderOptions::default())?)
}

impl Decoder for Compressed {
    fn next(&mut self, out: &mut Vec<f32>) -> Result<bool, Fault> {
        while let Some(track) = &mut self.track {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id == track.id => {
                    let audio = track.decoder.decode(&packet)?;
                    if (audio.spec().rate(), audio.num_planes()) != (track.header.sample_rate, track.header.channels) {
                        return Err(changes_midway());
                    }
                    track.decoded += audio.frames() as u64;
                    audio.copy_to_vec_interleaved(out);
                    return Ok(true);
                }
                Ok(Some(_)) => {}
                Ok(None) => self.track.take().map_or(Ok(()), Track::finish)?,
                Err(Symphonia::ResetRequired) => {
                    let next = Track::first(&*self.reader)?;
                    if next.header != track.header {
                        return Err(changes_midway());
                    }
                    std::mem::replace(track, next).finish()?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }
}

fn changes_midway() -> Fault {
    Fault::Unsupported("the sample rate or the channels change within this file".into())
}
