//! The error rates, as `run`, `demo` and `eval` report them.

use emjay_speaker::metrics::Detection;
use serde_json::json;

use super::Report;
use crate::Result;

/// The prior for a target of the headline cost.
const PRIOR: f64 = 0.05;

pub(super) fn report(report: Report, scores: &[f64], is_target: &[bool], priors: &[f64]) -> Result<Report> {
    let detection = Detection::new(scores, is_target)?;
    let ((targets, nontargets), cllr, min_cllr) = (detection.trials(), detection.cllr(), detection.min_cllr());
    let mut report = report
        .line("trials", format!("{targets} targets, {nontargets} nontargets"))
        .line("EER", format!("{:.2}%", 100.0 * detection.eer()))
        .field("targets", targets)
        .field("nontargets", nontargets)
        .field("eer", detection.eer())
        .field("conventional_eer", detection.conventional_eer())
        .field("min_dcf", detection.min_dcf(PRIOR)?)
        .field("cllr", cllr)
        .field("min_cllr", min_cllr);
    let mut costs = Vec::new();
    for &prior in [PRIOR].iter().chain(priors.iter().filter(|&&prior| prior != PRIOR)) {
        let (least, actual) = (detection.min_dcf(prior)?, detection.actual_dcf(prior)?);
        report = report.line("minDCF", format!("{least:.3} at a target prior of {prior}"));
        costs.push(json!({"p_target": prior, "min_dcf": least, "actual_dcf": actual}));
    }
    Ok(report.field("costs", costs).line("Cllr", format!("{cllr:.3}, and {min_cllr:.3} at best after calibration")))
}
