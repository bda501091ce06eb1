//! From audio files to speech. Each file is decoded once, however many recordings are cut from it.

use emjay_audio::{Analyser, Analysis};
use emjay_formats::audio::Reader;
use emjay_formats::corpus::Source;
use rayon::prelude::*;

use crate::{Error, FrontEnd, Log, Result, Speech};

/// How far a segment may reach past the end of its file, in seconds. Times are often rounded up.
const OVERRUN: f64 = 0.5;

/// A recording's position among all that were asked for, and its source.
type Numbered<'a> = (usize, &'a Source);

impl FrontEnd {
    /// Reads and analyses recordings in parallel. The error lists every one that cannot be used.
    pub fn analyse_files(&self, sources: &[&Source], log: &mut Log) -> Result<Vec<Speech>> {
        let (analyser, mut sorted) =
            (Analyser::new(&self.mfcc)?, sources.iter().copied().enumerate().collect::<Vec<_>>());
        sorted.sort_by(|(_, a), (_, b)| {
            (&a.path, a.channel).cmp(&(&b.path, b.channel)).then(a.start.total_cmp(&b.start))
        });
        let files: Vec<_> = sorted.chunk_by(|(_, a), (_, b)| (&a.path, a.channel) == (&b.path, b.channel)).collect();
        let results: Vec<_> = log.stage("features", files.len(), |stage| {
            let analyse = |cuts: &&[Numbered]| {
                let unreadable = |error: Error| vec![(cuts[0].0, Err(error.in_file(&cuts[0].1.path)))];
                stage.advance().map(|()| self.analyse_file(&analyser, cuts).unwrap_or_else(unreadable))
            };
            files.par_iter().with_max_len(4).map(analyse).collect()
        })?;
        let (mut results, mut errors) = (results.into_iter().flatten().collect::<Vec<_>>(), Vec::new());
        results.sort_by_key(|(number, _)| *number);
        let speech =
            results.into_iter().filter_map(|(_, result)| result.map_err(|error| errors.push(error)).ok()).collect();
        if errors.is_empty() { Ok(speech) } else { Err(Error::gather(errors)) }
    }

    /// The recordings of one channel of one file. They come in the order of their starts, and may overlap.
    fn analyse_file(&self, analyser: &Analyser, cuts: &[Numbered]) -> Result<Vec<(usize, Result<Speech>)>> {
        let (mut reader, channel) = (Reader::open(&cuts[0].1.path)?, cuts[0].1.channel);
        let rate = reader.header().sample_rate;
        let position = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
        let end = |source: &Source| source.end.map_or(usize::MAX, position);
        let finish = |((number, source), analysis): (Numbered, Analysis), seen: usize| {
            let length = seen as f64 / f64::from(rate);
            let speech = match source.end {
                None => self.detect(analysis.finish()),
                Some(end) if end > length + OVERRUN => {
                    Err(Error::invalid(format!("the audio ends at {length:.2} s; correct the end, {end} s")))
                }
                Some(end) => self
                    .detect(analysis.finish())
                    .map_err(|error| Error::invalid(format!("from {} s to {end} s: {error}", source.start))),
            };
            (number, speech.map_err(|error| error.in_file(&source.path)))
        };

        let (mut waiting, mut open, mut done, mut seen) = (cuts.iter().copied().peekable(), Vec::new(), Vec::new(), 0);
        // To the file's end, even past the last segment: some damage shows only there.
        while let Some(samples) = reader.mono(channel)? {
            while let Some(cut) = waiting.next_if(|(_, source)| position(source.start) < seen + samples.len()) {
                open.push((cut, analyser.start(rate)?));
            }
            let within = |at: usize| at.saturating_sub(seen).min(samples.len());
            for ((_, source), analysis) in &mut open {
                analysis.push(samples.get(within(position(source.start))..within(end(source))).unwrap_or_default())?;
            }
            seen += samples.len();
            done.extend(open.extract_if(.., |((_, source), _)| end(source) <= seen).map(|cut| finish(cut, seen)));
        }
        done.extend(open.into_iter().map(|cut| finish(cut, seen)));
        waiting.try_for_each(|cut| analyser.start(rate).map(|nothing| done.push(finish((cut, nothing), seen))))?;
        Ok(done)
    }
}
