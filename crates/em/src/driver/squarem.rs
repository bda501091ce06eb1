//! SQUAREM: after every two EM steps, a leap along the curve that they trace.

use super::{Acceleration, Fit, Step, Steps};
use crate::{Error, Model, Result};

/// The fall that a leap may cause. Without it, rounding alone rejects good leaps near the optimum.
const ALLOWED_FALL: f64 = 1e-10;
/// What multiplies the longest leap whenever it is taken, and divides it whenever it is rejected.
const GROWTH: f64 = 4.0;

/// If two steps lie behind `fit.model`, tries to replace it by a better one, and then returns the step from that.
///
/// With r = θ₁ − θ₀, v = (θ₂ − θ₁) − r and a = |r| / |v|, the leap is to θ₀ + 2 a r + a² v, and one EM step steadies it.
pub(super) fn leap<M: Model>(
    fit: &mut Fit<M>,
    steps: &Steps<M>,
    acceleration: &Acceleration<M>,
) -> Result<Option<Step<M>>> {
    let ([first, second], Some(&to_beat)) = (fit.trail.as_slice(), fit.objective.last()) else { return Ok(None) };
    let [start, middle, end] = [first, second, &fit.model].map(acceleration.flatten);
    fit.trail.clear();
    let r: Vec<f64> = middle.iter().zip(&start).map(|(middle, start)| middle - start).collect();
    let v: Vec<f64> = (0..r.len()).map(|at| end[at] - middle[at] - r[at]).collect();
    let squared = |vector: &[f64]| vector.iter().map(|value| value * value).sum::<f64>();
    let ratio = (squared(&r) / squared(&v)).sqrt();
    let length = if ratio > 1.0 { ratio.min(fit.longest_leap) } else { 1.0 };
    let at_limit = length == fit.longest_leap;

    let mut taken = None;
    if length > 1.01 {
        let target: Vec<f64> = (0..r.len()).map(|at| start[at] + length * (2.0 * r[at] + length * v[at])).collect();
        let landed = (acceleration.with_parameters)(&fit.model, &target)
            .and_then(|model| steps.take(&model, &mut fit.evaluations))
            .and_then(|steady| Ok((steps.take(&steady.update.model, &mut fit.evaluations)?, steady.update)));
        match landed {
            Ok((step, steady)) if step.objective >= to_beat - ALLOWED_FALL && steady.repairs.is_empty() => {
                (fit.model, taken) = (steady.model, Some(step));
            }
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // A leap out of the valid parameters is a bad leap, not a failed fit.
            _ => {
                if at_limit {
                    fit.longest_leap = (fit.longest_leap / GROWTH).max(1.0);
                }
                return Ok(None);
            }
        }
    }
    if at_limit {
        fit.longest_leap *= GROWTH;
    }
    Ok(taken)
}
