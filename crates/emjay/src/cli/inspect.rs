//! What a file holds.

use std::io::Read;
use std::path::Path;

use emjay_formats::audio::Reader;
use emjay_formats::corpus::{Corpus, is_recording};
use emjay_formats::trials::Trials;

use super::Report;
use crate::{Container, Enrolled, Result, Verifier};

pub(super) fn report(path: &Path) -> Result<Report> {
    if path.is_dir() {
        return Ok(corpus(&Corpus::open(path)?));
    }
    let mut start = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(16).read_to_end(&mut start))
        .map_err(emjay_formats::Error::reading(path))?;
    if Container::starts(&start) || path.extension().is_some_and(|extension| extension == "emjay") {
        return Container::load(path, stored);
    }
    if is_recording(path) {
        return audio(path);
    }
    if Corpus::is_manifest(path) {
        return Ok(corpus(&Corpus::open(path)?));
    }
    let found = Trials::read_either(path)?;
    Ok(trials(if found.scores.is_empty() { "trials" } else { "scores" }, &found))
}

fn stored(container: Container) -> Result<Report> {
    let kind = Report::default().both("kind", &container.kind);
    let settings = container.settings.clone();
    let report = if container.kind == "speakers" {
        let enrolled = Enrolled::from_container(container)?;
        let names: Vec<&str> = enrolled.names().collect();
        speakers(&enrolled)
            .line("names", names.join(", "))
            .field("names", names)
            .both("model", settings["model"].as_str().unwrap_or_default())
    } else {
        let enrolled =
            (container.kind == "verifier").then(|| Enrolled::from_container(container.clone())).transpose()?;
        let verifier = Verifier::from_container(container)?;
        model(&verifier)
            .then(enrolled.as_ref().map(speakers).unwrap_or_default())
            .both("sample_rate", verifier.front_end().mfcc.framing.sample_rate)
            .both("fingerprint", verifier.fingerprint())
            .field("settings", verifier.settings())
    };
    Ok(kind.then(report))
}

pub(super) fn model(verifier: &Verifier) -> Report {
    let settings = verifier.settings();
    Report::default()
        .both("method", format!("{:?}", settings.method).to_lowercase())
        .both("components", settings.components)
        .both("speaker_rank", settings.speaker_rank)
        .both("channel_rank", settings.channel_rank)
}

pub(super) fn speakers(enrolled: &Enrolled) -> Report {
    let recordings: usize = enrolled.names().map(|name| enrolled.recordings(name)).sum();
    Report::default().both("speakers", enrolled.names().len()).both("recordings", recordings)
}

fn audio(path: &Path) -> Result<Report> {
    let (mut reader, mut frames, mut energy) = (Reader::open(path)?, 0, 0.0);
    while let Some(samples) = reader.mono(Some(0))? {
        frames += samples.len();
        energy += samples.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>();
    }
    let (header, rms) = (reader.header(), (energy / frames.max(1) as f64).sqrt());
    if !rms.is_finite() {
        return Err(
            emjay_formats::Error::file(path, "some samples are not finite numbers; export the audio again").into()
        );
    }
    let report =
        Report::default().both("kind", "audio").both("format", header.format).both("sample_rate", header.sample_rate);
    let report = report.both("channels", header.channels).both("frames", frames);
    Ok(report
        .line("length", format!("{:.2} s", frames as f64 / f64::from(header.sample_rate)))
        .line("rms", format!("{rms:.6}"))
        .field("rms", rms))
}

fn corpus(corpus: &Corpus) -> Report {
    let distinct = |names: Vec<(Option<&str>, &str)>| std::collections::BTreeSet::from_iter(names).len();
    let known = || corpus.recordings.iter().map(|recording| (recording.speaker.as_deref(), recording.session.as_str()));
    let speakers = distinct(known().filter(|pair| pair.0.is_some()).map(|pair| (pair.0, "")).collect());
    let report = Report::default().both("kind", "corpus").both("speakers", speakers);
    report.both("sessions", distinct(known().collect())).both("recordings", corpus.recordings.len())
}

fn trials(kind: &str, trials: &Trials) -> Report {
    let count = |label| trials.list.iter().filter(|trial| trial.is_target == Some(label)).count();
    let report = Report::default().both("kind", kind).both("trials", trials.list.len());
    report
        .both("speakers", trials.enrolled.len())
        .both("recordings", trials.tests.len())
        .both("targets", count(true))
        .both("nontargets", count(false))
}
