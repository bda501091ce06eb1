//! The front end against formulas, and against features that HTK computed.

use std::f64::consts::TAU;

use emjay_audio::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn tone(hertz: f64, rate: u32, samples: usize) -> Vec<f32> {
    (0..samples).map(|at| (0.5 * (TAU * hertz * at as f64 / f64::from(rate)).sin()) as f32).collect()
}

fn largest_gap(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
fn resampling_keeps_a_tone_and_its_timing_and_removes_what_would_alias() {
    for rate in [8_000, 11_025, 22_050, 44_100, 48_000, 16_001] {
        let resampled = resample(&tone(1000.0, rate, rate as usize), rate, 16_000).unwrap();
        assert_eq!(resampled.len(), 16_000);
        assert!(largest_gap(&resampled[1000..15_000], &tone(1000.0, 16_000, 16_000)[1000..15_000]) < 1e-3, "{rate}");
    }
    let aliased = resample(&tone(9000.0, 44_100, 44_100), 44_100, 16_000).unwrap();
    assert!(aliased[1000..15_000].iter().all(|sample| sample.abs() < 1e-4));
    assert_eq!(resample(&[0.0], 0, 16_000), Err(Error::Rate(0)));
}

#[test]
fn speech_is_what_lies_near_the_loud_frames() {
    let detect = |samples: &[f32]| {
        let energy = mfcc(samples, 16_000, &MfccOptions::default())?.log_energy;
        detect_speech(&energy, &Framing::default(), &SpeechOptions::default())
    };
    let quiet: Vec<f32> = tone(300.0, 16_000, 16_000).iter().map(|sample| sample / 500.0).collect();
    let frames = detect(&[quiet, tone(300.0, 16_000, 16_000), vec![0.0; 800_000]].concat()).unwrap();
    assert_eq!(frames, (98..200).collect::<Vec<u32>>());
    assert_eq!(detect(&[0.0; 16_000]), Err(Error::Silent));
    assert!(matches!(detect(&tone(300.0, 16_000, 1600)), Err(Error::TooShort { .. })));
    assert!(matches!(detect(&[]), Err(Error::TooShort { .. })));
    assert!(matches!(detect(&[0.0, f32::NAN]), Err(Error::BadSample { .. })));
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let usual = MfccOptions::default();
    for options in [
        MfccOptions { cepstra: 24, ..usual },
        MfccOptions { low: f64::NAN, ..usual },
        MfccOptions { bands: 400, ..usual },
    ] {
        assert!(matches!(mfcc(&[0.0; 800], 16_000, &options), Err(Error::Option(_))));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn the_size_of_the_pieces_changes_nothing(piece in 1..40_000usize, rate in prop::sample::select(vec![16_000, 44_100])) {
        let samples: Vec<f32> = (0..250_000u32).map(|at| (at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 20) as f32 / 8192.0).collect();
        let analyser = Analyser::new(&MfccOptions::default()).unwrap();
        let mut analysis = analyser.start(rate).unwrap();
        samples.chunks(piece).for_each(|piece| analysis.push(piece).unwrap());
        prop_assert_eq!(analysis.finish(), mfcc(&samples, rate, &MfccOptions::default()).unwrap());
    }

    #[test]
    fn deltas_equal_their_formula(values in prop::collection::vec(prop::array::uniform2(-9.0..9.0f32), 1..200), skipped in 2..40u32) {
        let (last, frames) = (values.len() as i64 - 1, (0..values.len() as u32).filter(|frame| frame % skipped != 1).collect::<Vec<_>>());
        let cepstra = Cepstra { columns: 2, values: values.concat(), log_energy: vec![0.0; values.len()] };
        let found = Features::new(&cepstra, &frames, &FeatureOptions { deltas: 2, reach: 2, centred: 1 }).unwrap().rows(&frames);
        let mean = frames.iter().map(|&frame| values[frame as usize][0]).sum::<f32>() / frames.len() as f32;
        let slope = |of: &dyn Fn(i64) -> f32, at: i64| (-2..=2).map(|j| j as f32 * of(at + j)).sum::<f32>() / 10.0;
        let row = |at: i64| {
            let [first, second] = [0, 1].map(|column| {
                let value = |at: i64| values[at.clamp(0, last) as usize][column];
                [value(at), slope(&value, at), slope(&|at| slope(&value, at), at)]
            });
            [first[0] - mean, second[0], first[1], second[1], first[2], second[2]]
        };
        prop_assert!(largest_gap(&found, &frames.iter().flat_map(|&frame| row(frame.into())).collect::<Vec<_>>()) < 1e-4);
    }
}

/// Kaldi checks itself against the same file, with the same settings.
#[test]
#[ignore = "needs ../shared"]
fn cepstra_match_those_of_htk() {
    let read = |name: &str| {
        std::fs::read(format!("{}/../../../shared/formats/kaldi/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let samples: Vec<f32> = read("test.wav")[44..]
        .as_chunks()
        .0
        .iter()
        .map(|&pair| f32::from(i16::from_le_bytes(pair)) / 32768.0)
        .collect();
    let framing = Framing { preemphasis: 0.0, remove_offset: false, window: Window::Hamming, ..Framing::default() };
    let found = mfcc(&samples, 16_000, &MfccOptions { framing, low: 0.0, ..MfccOptions::default() }).unwrap();
    let htk: Vec<f32> =
        read("test.wav.fea_htk.2")[12..].as_chunks().0.iter().map(|&bytes| f32::from_be_bytes(bytes)).collect();
    // HTK puts the energy last.
    let expected: Vec<f32> = htk.chunks(39).flat_map(|row| [&row[12..13], &row[..12]].concat()).collect();
    let mean_gap = found.values.iter().zip(&expected).map(|(a, b)| (a - b).abs()).sum::<f32>() / expected.len() as f32;
    assert!(found.values.len() == expected.len() && mean_gap < 0.05, "{mean_gap}");
}
