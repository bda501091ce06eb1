//! Scoring test recordings against enrolled speakers.

use emjay_em::gaussian::Order;
use emjay_em::require;
use emjay_speaker::Speakers;
use emjay_speaker::scoring::Norm;

use super::{Enrolled, Verifier, align};
use crate::monitor::Stage;
use crate::{Log, Result, Speech};

/// The test recordings whose sums are held at once.
const TESTS_AT_ONCE: usize = 1024;

/// Which score to give. A higher one always speaks more for the same person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Scoring {
    /// The linear score, in standard deviations above the most alike impostors (adaptive S-norm)
    #[default]
    Normalised,
    /// The linear score itself
    Linear,
    /// The model's exact log-likelihood ratio: slow, and far less accurate on real speech
    Ratio,
}

/// The trials of one run of test recordings.
struct Run<'a> {
    tests: &'a [&'a Speech],
    /// (speaker, test within the run).
    pairs: Vec<(usize, usize)>,
    /// The place of each among all the trials.
    places: Vec<usize>,
}

impl Verifier {
    /// The normalised score of one recording against one speaker.
    pub fn score(&self, enrolled: &Enrolled, speaker: &str, test: &Speech) -> Result<f32> {
        Ok(self.score_trials(enrolled, &[speaker], &[test], [(0, 0)], Scoring::default(), &mut Log::default())?[0])
    }

    /// One score for each of `pairs`, which are positions in `speakers` and in `tests`.
    pub fn score_trials(
        &self,
        enrolled: &Enrolled,
        speakers: &[&str],
        tests: &[&Speech],
        pairs: impl IntoIterator<Item = (usize, usize)>,
        scoring: Scoring,
        log: &mut Log,
    ) -> Result<Vec<f32>> {
        enrolled.check_model(self.fingerprint())?;
        let mut runs: Vec<Run> =
            tests.chunks(TESTS_AT_ONCE).map(|tests| Run { tests, pairs: Vec::new(), places: Vec::new() }).collect();
        let mut scores = Vec::new();
        for (speaker, test) in pairs {
            require!(
                speaker < speakers.len() && test < tests.len(),
                "trial {} names a speaker or a test that is not there",
                scores.len()
            );
            runs[test / TESTS_AT_ONCE].pairs.push((speaker, test % TESTS_AT_ONCE));
            runs[test / TESTS_AT_ONCE].places.push(scores.len());
            scores.push(0.0);
        }
        log.stage("scoring", tests.len() * self.systems.len(), |stage| {
            (0..self.systems.len()).filter(|_| !speakers.is_empty()).try_for_each(|view| {
                let groups = speakers.iter().map(|name| enrolled.sums(name, view)).collect::<Result<_>>()?;
                self.add_scores(view, &Speakers::new(groups)?, &runs, scoring, stage, &mut scores)
            })
        })?;
        require!(
            scores.iter().all(|score| score.is_finite()),
            "a score is not finite: the model does not suit this audio; train it again"
        );
        Ok(scores)
    }

    /// Adds one view's share of each score.
    fn add_scores(
        &self,
        view: usize,
        speakers: &Speakers<f32>,
        runs: &[Run],
        scoring: Scoring,
        stage: Stage,
        scores: &mut [f32],
    ) -> Result<()> {
        let (system, share) = (&self.systems[view], 1.0 / self.systems.len() as f64);
        let prepared = system.prepared()?;
        let targets = prepared.scorer.enroll(speakers)?;
        let speaker_norms = prepared.speaker_norms(&targets);
        for Run { tests, pairs, places } in runs {
            let sums = align(&self.settings, (view, &system.ubm), tests, Order::First, stage)?;
            let found = if scoring == Scoring::Ratio {
                prepared.scorer.likelihood_ratios(speakers, &sums.iter().collect::<Vec<_>>(), pairs)?
            } else {
                let probes = prepared.scorer.probe(&sums)?;
                let mut found = targets.scores_of(&probes, pairs);
                if scoring == Scoring::Normalised {
                    let test_norms = prepared.test_norms(&probes);
                    for (score, &(speaker, test)) in found.iter_mut().zip(pairs) {
                        *score = Norm::symmetric(*score, speaker_norms[speaker], test_norms[test]);
                    }
                }
                found
            };
            places.iter().zip(found).for_each(|(&place, score)| scores[place] += (share * score) as f32);
        }
        Ok(())
    }
}
