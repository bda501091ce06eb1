//! How well scores tell targets from nontargets. A trial is accepted if its score is at the threshold or above it, so
//! tied scores are always accepted or rejected together.

use std::f64::consts::LN_2;

use emjay_em::{Result, require};
use rayon::prelude::*;

/// The weight of the targets and of the nontargets in a run of scores.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Counts {
    targets: f64,
    nontargets: f64,
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { targets: self.targets + other.targets, nontargets: self.nontargets + other.nontargets }
    }
}

/// The two error rates at one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    /// The share of targets that are rejected.
    pub miss: f64,
    /// The share of nontargets that are accepted.
    pub false_alarm: f64,
}

impl Errors {
    /// (prior × miss + (1 − prior) × false alarm), over the cost of the better fixed decision.
    fn cost(self, prior: f64) -> f64 {
        (prior * self.miss + (1.0 - prior) * self.false_alarm) / prior.min(1.0 - prior)
    }
}

/// Labelled scores, sorted once for every metric.
#[derive(Clone, Debug)]
pub struct Detection {
    /// The distinct scores, rising, and the trials at each.
    scores: Vec<f64>,
    counts: Vec<Counts>,
    /// The same trials, pooled until the share of targets rises. These are the edges of the ROC's convex hull.
    pooled: Vec<Counts>,
    total: Counts,
}

impl Detection {
    /// It is an error if a score is not finite, or if either kind of trial is missing.
    pub fn new(scores: &[f64], is_target: &[bool]) -> Result<Self> {
        require!(scores.len() == is_target.len(), "there are {} labels for {} scores", is_target.len(), scores.len());
        if let Some(at) = scores.iter().position(|score| !score.is_finite()) {
            require!(false, "score {at} is {}; correct it or remove the trial", scores[at]);
        }
        require!(is_target.contains(&true), "there are no target trials, so no error rate can be measured; add some");
        require!(
            is_target.contains(&false),
            "there are no nontarget trials, so no error rate can be measured; add some"
        );
        let mut trials: Vec<(f64, bool)> = scores.iter().copied().zip(is_target.iter().copied()).collect();
        if trials.len() > 1 << 15 {
            trials.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        } else {
            trials.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        }
        let tally = |tied: &[(f64, bool)]| {
            let targets = tied.iter().filter(|trial| trial.1).count();
            (tied[0].0, Counts { targets: targets as f64, nontargets: (tied.len() - targets) as f64 })
        };
        let (scores, counts): (Vec<_>, Vec<_>) = trials.chunk_by(|a, b| a.0 == b.0).map(tally).unzip();

        // Pool adjacent violators.
        let mut pooled: Vec<Counts> = Vec::new();
        for mut run in counts.iter().copied() {
            while let Some(last) = pooled.pop_if(|last| last.targets * run.nontargets >= run.targets * last.nontargets)
            {
                run = run + last;
            }
            pooled.push(run);
        }
        let total = pooled.iter().fold(Counts::default(), |total, &run| total + run);
        Ok(Self { scores, counts, pooled, total })
    }

    /// The number of target trials, and of nontarget trials.
    pub fn trials(&self) -> (usize, usize) {
        (self.total.targets as usize, self.total.nontargets as usize)
    }

    /// The errors with the threshold below each run, and at last above all.
    fn sweep(&self, runs: &[Counts]) -> impl Iterator<Item = Errors> {
        let rejected = runs.iter().scan(Counts::default(), |rejected, &run| {
            *rejected = *rejected + run;
            Some(*rejected)
        });
        [Counts::default()].into_iter().chain(rejected).map(|rejected| Errors {
            miss: rejected.targets / self.total.targets,
            false_alarm: (self.total.nontargets - rejected.nontargets) / self.total.nontargets,
        })
    }

    /// The errors at every threshold, from accepting all to rejecting all.
    pub fn curve(&self) -> impl Iterator<Item = Errors> {
        self.sweep(&self.counts)
    }

    /// The equal error rate: where the convex hull of the ROC has as many misses as false alarms.
    pub fn eer(&self) -> f64 {
        let edges = self.sweep(&self.pooled).zip(self.sweep(&self.pooled).skip(1));
        let crossing = edges.filter(|(_, end)| end.miss >= end.false_alarm).map(|(start, end)| {
            let (before, after) = (start.false_alarm - start.miss, end.miss - end.false_alarm);
            start.miss + (end.miss - start.miss) * before / (before + after)
        });
        crossing.take(1).sum()
    }

    /// The mean of the two error rates at the lowest observed score where they are closest.
    pub fn conventional_eer(&self) -> f64 {
        let gap = |errors: &Errors| (errors.miss - errors.false_alarm).abs();
        let closest = self.curve().take(self.scores.len()).min_by(|a, b| gap(a).total_cmp(&gap(b)));
        closest.map_or(0.5, |errors| 0.5 * (errors.miss + errors.false_alarm))
    }

    /// The normalised detection cost at the best threshold, with unit costs and this prior for a target.
    pub fn min_dcf(&self, prior: f64) -> Result<f64> {
        check_prior(prior)?;
        Ok(self.sweep(&self.pooled).map(|errors| errors.cost(prior)).fold(f64::INFINITY, f64::min))
    }

    /// The same cost at the threshold ln((1 − prior) / prior), which is best if scores are log-likelihood ratios.
    pub fn actual_dcf(&self, prior: f64) -> Result<f64> {
        check_prior(prior)?;
        let threshold = ((1.0 - prior) / prior).ln();
        Ok(self
            .curve()
            .nth(self.scores.partition_point(|&score| score < threshold))
            .map_or(1.0, |errors| errors.cost(prior)))
    }

    /// The cost of the scores as log-likelihood ratios, in bits: ½ mean log₂(1 + e⁻ˢ) over targets, plus
    /// ½ mean log₂(1 + eˢ) over nontargets. Saying nothing costs 1.
    pub fn cllr(&self) -> f64 {
        self.bits(self.scores.iter().copied().zip(&self.counts))
    }

    /// [`cllr`](Self::cllr) after the best calibration that keeps the order of the scores.
    pub fn min_cllr(&self) -> f64 {
        let ratio =
            |run: &Counts| (run.targets / self.total.targets).ln() - (run.nontargets / self.total.nontargets).ln();
        self.bits(self.pooled.iter().map(|run| (ratio(run), run)))
    }

    fn bits<'a>(&self, runs: impl Iterator<Item = (f64, &'a Counts)>) -> f64 {
        let cost = |count: f64, total: f64, x: f64| {
            if count > 0.0 { count / total * (x.max(0.0) + (-x.abs()).exp().ln_1p()) } else { 0.0 }
        };
        let both = |(score, run): (f64, &Counts)| {
            cost(run.targets, self.total.targets, -score) + cost(run.nontargets, self.total.nontargets, score)
        };
        runs.map(both).sum::<f64>() / (2.0 * LN_2)
    }
}

fn check_prior(prior: f64) -> Result<()> {
    require!(prior > 0.0 && prior < 1.0, "the prior of a target must lie between 0 and 1, not {prior}");
    Ok(())
}
