//! Audio files: whole ones give their samples, and broken ones an error.
#![cfg(feature = "codecs")]

use std::path::{Path, PathBuf};

use emjay_formats::audio::{Reader, read};

fn samples_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/formats")
}

fn read_bytes(bytes: &[u8]) -> Result<Vec<f32>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path(), None).map(|(samples, _)| samples).map_err(|error| error.to_string())
}

/// Stereo, with each frame's left sample three times its right.
fn wav(bits: u16) -> Vec<u8> {
    let spec = hound::WavSpec {
        channels: 2,
        sample_rate: 8000,
        bits_per_sample: bits,
        sample_format: hound::SampleFormat::Int,
    };
    let mut bytes = std::io::Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut bytes, spec).unwrap();
    (-40..40).flat_map(|step| [3 * step, step]).for_each(|step: i32| writer.write_sample(step << (bits - 8)).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

#[test]
fn wav_of_each_width_gives_the_mean_of_its_channels() {
    for bits in [8, 16, 24, 32] {
        assert_eq!(read_bytes(&wav(bits)).unwrap(), (-40..40).map(|step| step as f32 / 64.0).collect::<Vec<_>>());
    }
}

#[test]
fn a_wav_that_is_cut_anywhere_is_an_error_but_a_streamed_one_is_not() {
    let whole = wav(16);
    assert!((0..whole.len()).all(|length| read_bytes(&whole[..length]).is_err()));
    for mark in [0, 0x7fff_f000, u32::MAX] {
        let mut streamed = whole.clone();
        [4, 40].into_iter().for_each(|at| streamed[at..at + 4].copy_from_slice(&mark.to_le_bytes()));
        assert_eq!(read_bytes(&streamed), read_bytes(&whole));
    }
}

#[test]
fn no_byte_of_a_wav_header_makes_the_reader_panic_or_invent_samples() {
    for (whole, value) in [16, 24].into_iter().flat_map(|bits| [0, 1, 3, 0x7f, 0xff].map(|value| (wav(bits), value))) {
        for at in 0..70 {
            let mut bytes = whole.clone();
            bytes[at] = value;
            assert!(read_bytes(&bytes).map_or(0, |samples| samples.len()) <= bytes.len());
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn public_samples_have_their_published_values() {
    let (table, mut checked) = (std::fs::read_to_string(samples_folder().join("expected.tsv")).unwrap(), 0);
    for row in table.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
        if row[1] != "audio"
            || row[2] == "ambiguous"
            || ![".wav", ".flac", ".ogg"].iter().any(|ending| row[0].ends_with(ending))
        {
            continue;
        }
        let path = samples_folder().join(row[0]);
        checked += 1;
        if ["error", "truncated"].contains(&row[2]) {
            assert!(read(&path, Some(0)).unwrap_err().to_string().contains(row[0]));
            continue;
        }
        let ((samples, rate), channels) =
            (read(&path, Some(0)).unwrap(), Reader::open(&path).unwrap().header().channels);
        assert_eq!([rate.to_string(), channels.to_string(), samples.len().to_string()], row[3..6], "{}", row[0]);
        let rms = (samples.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>() / samples.len() as f64).sqrt();
        let expected: f64 = row[6].parse().unwrap();
        assert!((rms - expected).abs() <= expected * if row[2] == "lossy" { 0.03 } else { 1e-5 }, "{}: {rms}", row[0]);
    }
    assert!(checked > 35);
}

#[test]
#[ignore = "needs ../shared"]
fn damaged_flac_and_vorbis_are_never_taken_for_whole() {
    for name in ["derived/speech.flac", "derived/speech.ogg"] {
        let whole = std::fs::read(samples_folder().join(name)).unwrap();
        let samples = read_bytes(&whole).unwrap();
        for at in (0..whole.len()).step_by(97) {
            assert!(read_bytes(&whole[..at]).is_err(), "{name} cut at {at}");
            let mut flipped = whole.clone();
            flipped[at] ^= 0x10;
            assert!(read_bytes(&flipped).ok().is_none_or(|found| found == samples), "{name} flipped at {at}");
        }
    }
    let ogg = std::fs::read(samples_folder().join("derived/speech.ogg")).unwrap();
    assert_eq!(read_bytes(&ogg.repeat(2)).unwrap(), read_bytes(&ogg).unwrap().repeat(2), "chained streams");
}
