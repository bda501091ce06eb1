//! A corpus of synthetic voices, laid out as `run` expects.

use std::io::Cursor;
use std::path::Path;

use emjay_formats::Output;
use rayon::prelude::*;

use crate::synthetic::{RATE, Voice};
use crate::{Error, Log, Result};

/// The voices that train the model, and the others, which are enrolled and tested.
const TRAINING: u64 = 40;
const TESTED: u64 = 16;
/// Each voice has this many sessions of two takes. A tested voice is enrolled from its first.
const SESSIONS: u64 = 4;
const SECONDS: f32 = 3.0;

pub(super) fn write_corpus(folder: &Path, seed: u64, log: &mut Log) -> Result<()> {
    let takes = |voice| (0..SESSIONS).flat_map(move |session| (0..2).map(move |take| (voice, session, take)));
    let all: Vec<_> = (0..TRAINING + TESTED).flat_map(takes).collect();
    let id = |(voice, session, take)| format!("voice{voice:02}-{session}-{take}");
    log.stage("synthesis", all.len(), |stage| {
        all.par_iter().try_for_each(|&(voice, session, take)| {
            let place = match (voice < TRAINING, session) {
                (true, _) => format!("train/voice{voice:02}/day{session}"),
                (false, 0) => format!("enroll/voice{voice:02}"),
                (false, _) => "test".to_owned(),
            };
            let samples = Voice::new(seed.wrapping_mul(1000).wrapping_add(voice)).say(session, take, SECONDS);
            write(
                &folder.join(place).join(id((voice, session, take)) + ".wav"),
                &wav(&samples).map_err(Error::invalid)?,
            )?;
            stage.advance()
        })
    })?;
    let mut trials = String::new();
    for speaker in TRAINING..TRAINING + TESTED {
        for &test in all.iter().filter(|&&(voice, session, _)| voice >= TRAINING && session > 0) {
            trials +=
                &format!("voice{speaker:02} {} {}\n", id(test), if test.0 == speaker { "target" } else { "nontarget" });
        }
    }
    write(&folder.join("trials.txt"), trials.as_bytes())
}

fn wav(samples: &[f32]) -> hound::Result<Vec<u8>> {
    let spec =
        hound::WavSpec { channels: 1, sample_rate: RATE, bits_per_sample: 16, sample_format: hound::SampleFormat::Int };
    let mut bytes = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec)?;
    samples.iter().try_for_each(|sample| writer.write_sample((sample * 32767.0) as i16))?;
    writer.finalize().map(|()| bytes.into_inner())
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(Output::prepare(path, |out| out.write_all(bytes))?.commit()?)
}
