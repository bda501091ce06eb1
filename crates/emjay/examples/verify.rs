//! Trains, adapts, enrols, scores and evaluates, on samples in memory: `cargo run --release --example verify`.

use emjay::speaker::metrics::Detection;
use emjay::synthetic::{RATE, Voice};
use emjay::{Example, Log, Result, Speech, TrainingOptions, Verifier};

/// A speaker's name, a session's name, and the analysed samples.
type Take = (String, String, Speech);

fn examples(takes: &[Take]) -> Vec<Example<'_>> {
    takes.iter().map(|(speaker, session, speech)| Example { speaker, session, speech }).collect()
}

fn main() -> Result<()> {
    let (options, log) = (TrainingOptions::default(), &mut Log::default());
    // Any mono samples between -1 and 1 will do, at any rate. These are synthetic.
    let record = |voices: std::ops::Range<u64>, sessions: std::ops::Range<u64>| -> Result<Vec<Take>> {
        let pairs = voices.flat_map(|voice| sessions.clone().map(move |session| (voice, session)));
        let take = |(voice, session)| {
            let speech = options.front_end.analyse(&Voice::new(voice).say(session, 0, 5.0), RATE)?;
            Ok((format!("voice {voice}"), format!("day {session}"), speech))
        };
        pairs.map(take).collect()
    };
    let (training, enrolment, tests) = (record(0..40, 0..5)?, record(40..50, 0..2)?, record(40..50, 2..5)?);

    let verifier = Verifier::train(&examples(&training), &options, log)?.adapt(&examples(&enrolment), None, log)?;
    let enrolled = verifier.enroll(&examples(&enrolment), log)?;

    let (mut scores, mut is_target) = (Vec::new(), Vec::new());
    for (truth, _, speech) in &tests {
        for claim in enrolled.names() {
            scores.push(f64::from(verifier.score(&enrolled, claim, speech)?));
            is_target.push(claim == truth);
        }
    }
    println!(
        "EER on {} trials of synthetic voices: {:.1}%",
        scores.len(),
        100.0 * Detection::new(&scores, &is_target)?.eer()
    );
    Ok(())
}
