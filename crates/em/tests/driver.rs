//! The driver, on a model of one's own: Hasselblad's (1969) mixture of two Poissons.

use std::ops::ControlFlow;

use emjay_em::*;

/// The days with 0 to 9 death notices.
const DAYS: [f64; 10] = [162.0, 267.0, 271.0, 185.0, 111.0, 61.0, 27.0, 8.0, 3.0, 1.0];
const START: Poissons = Poissons([0.446_294_449_877_198_13, 5.343_398_073_026_385_5, 0.871_351_298_268_698_8]);
const OPTIMUM: [f64; 3] = [0.640_114_6, 2.663_404_4, 1.256_095_1];

/// The first component's weight, and the two means.
#[derive(Clone, Debug, PartialEq)]
struct Poissons([f64; 3]);

impl Model for Poissons {
    /// Each component's days, and then each one's notices.
    type Stats = Vec<f64>;
}

impl Flat for Poissons {
    fn flatten(&self) -> Vec<f64> {
        self.0.to_vec()
    }

    fn with_parameters(&self, parameters: &[f64]) -> Result<Self> {
        require!(parameters[0] < 1.0 && parameters.iter().all(|&value| value > 0.0), "out of range");
        Ok(Self([parameters[0], parameters[1], parameters[2]]))
    }
}

impl Stored for Poissons {
    fn to_arrays(&self) -> Arrays {
        Arrays::default().with("all", &[3], &self.0)
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        START.with_parameters(&arrays.take_shaped("all", [3])?)
    }
}

struct Notices;

impl EStep<Poissons> for Notices {
    fn gather(&self, &Poissons([weight, first, second]): &Poissons) -> Result<(Vec<f64>, f64)> {
        let (mut sums, mut log_likelihood) = (vec![0.0; 4], 0.0);
        for (count, days) in (0..).zip(DAYS) {
            let chance = |mean: f64| (-mean).exp() * mean.powi(count) / (1..=count).map(f64::from).product::<f64>();
            let joint = [weight * chance(first), (1.0 - weight) * chance(second)];
            log_likelihood += days * (joint[0] + joint[1]).ln();
            for component in 0..2 {
                let share = days * joint[component] / (joint[0] + joint[1]);
                sums[component] += share;
                sums[2 + component] += share * f64::from(count);
            }
        }
        Ok((sums, log_likelihood))
    }
}

/// Multiplies the means by a factor, which spoils the step unless it is one.
struct Means {
    factor: f64,
    is_exact: bool,
}

const EXACT: Means = Means { factor: 1.0, is_exact: true };

impl MStep<Poissons> for Means {
    fn update(&self, _: &Poissons, sums: &Vec<f64>) -> Result<Update<Poissons>> {
        Ok(Poissons([sums[0] / (sums[0] + sums[1]), self.factor * sums[2] / sums[0], self.factor * sums[3] / sums[1]])
            .into())
    }

    fn is_exact(&self) -> bool {
        self.is_exact
    }
}

fn squarem(iterations: usize) -> FitOptions<Poissons> {
    FitOptions { acceleration: Some(Acceleration::squarem()), ..FitOptions::new(iterations, StopRule::step(1e-8)) }
}

#[test]
fn plain_em_and_squarem_take_their_published_evaluations() -> Result<()> {
    let plain = fit(START, &Notices, &EXACT, &FitOptions::new(5000, StopRule::step(1e-8)), &mut [])?;
    let fast = fit(START, &Notices, &EXACT, &squarem(5000), &mut [])?;
    assert_eq!(plain.evaluations, 2909);
    assert!(fast.evaluations <= 100, "{}", fast.evaluations);
    for fitted in [plain, fast] {
        assert!(fitted.converged() && fitted.falls.is_empty());
        assert!(fitted.model.0.iter().zip(OPTIMUM).all(|(found, expected)| (found - expected).abs() < 5e-6));
        assert!((fitted.objective.last().unwrap() + 1_989.945_859_9).abs() < 1e-6);
    }
    Ok(())
}

#[test]
fn an_accelerated_fit_resumes_from_any_iteration_to_the_same_bits() -> Result<()> {
    let whole = fit(START, &Notices, &EXACT, &squarem(30), &mut [])?;
    for iterations in 0..12 {
        let mut stop = |progress: &Progress<Poissons>| {
            if progress.objective.len() > iterations { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let part = fit(START, &Notices, &EXACT, &squarem(30), &mut [&mut stop])?;
        assert_eq!((part.stop, part.objective.len()), (StopReason::StoppedByObserver, iterations + 1));
        let resumed = resume(Fit::from_arrays(part.to_arrays())?, &Notices, &EXACT, &squarem(30), &mut [])?;
        assert_eq!(resumed.to_arrays(), whole.to_arrays());
    }
    Ok(())
}

#[test]
fn a_fall_stops_an_exact_step_and_is_recorded_for_another() -> Result<()> {
    let run = |factor, is_exact| {
        fit(Poissons(OPTIMUM), &Notices, &Means { factor, is_exact }, &FitOptions::new(5, StopRule::Never), &mut [])
    };
    assert!(matches!(run(1.1, true)?.stop, StopReason::ObjectiveFell { by } if by > 1.0));
    let inexact = run(1.1, false)?;
    assert_eq!((inexact.stop, inexact.falls[0], inexact.objective.len()), (StopReason::IterationLimit, 1, 5));
    assert_eq!(run(f64::NAN, true).unwrap_err(), Error::Diverged { iteration: 2 });
    assert!(fit(START, &Notices, &EXACT, &FitOptions::new(5, StopRule::Gain(f64::NAN)), &mut []).is_err());
    Ok(())
}
