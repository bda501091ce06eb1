//! The models of one view of the features.

use std::sync::{Arc, OnceLock};

use emjay_em::gaussian::{Covariance, GaussianMixture};
use emjay_em::{Arrays, Result, Stored, require};
use emjay_speaker::jfa::Jfa;
use emjay_speaker::scoring::{Norm, Scorer, Supervectors};
use emjay_speaker::{RecordingList, Speakers};

/// A score is normalised by this share of the cohort, the most alike; and by at least this many.
const NEAREST: (usize, usize) = (6, 30);

#[derive(Clone)]
pub(super) struct System {
    pub ubm: GaussianMixture,
    pub jfa: Jfa,
    /// Impostors, as sums: their supervectors follow from the factor model, and so change when it is adapted.
    pub cohort: Arc<RecordingList<f32>>,
    prepared: Arc<OnceLock<Prepared>>,
}

/// What scoring derives from a system, once.
pub(super) struct Prepared {
    pub scorer: Scorer<f32>,
    cohort_speakers: Supervectors<f32>,
    cohort_tests: Supervectors<f32>,
}

impl System {
    pub(super) fn new(ubm: GaussianMixture, jfa: Jfa, cohort: Arc<RecordingList<f32>>) -> Self {
        Self { ubm, jfa, cohort, prepared: Arc::default() }
    }

    pub(super) fn prepared(&self) -> Result<&Prepared> {
        // Not inside `get_or_init`: a thread that waits there for parallel work may be handed a job that waits for it.
        if let Some(prepared) = self.prepared.get() {
            return Ok(prepared);
        }
        let scorer = Scorer::new(&self.jfa);
        let (cohort_speakers, cohort_tests) =
            (scorer.enroll(&Speakers::each_alone(&self.cohort.0)?)?, scorer.probe(&self.cohort.0)?);
        Ok(self.prepared.get_or_init(|| Prepared { scorer, cohort_speakers, cohort_tests }))
    }
}

impl Prepared {
    pub(super) fn speaker_norms(&self, speakers: &Supervectors<f32>) -> Vec<Norm> {
        norms(speakers, &self.cohort_tests)
    }

    pub(super) fn test_norms(&self, tests: &Supervectors<f32>) -> Vec<Norm> {
        norms(tests, &self.cohort_speakers)
    }
}

fn norms(side: &Supervectors<f32>, cohort: &Supervectors<f32>) -> Vec<Norm> {
    Norm::of_rows(&mut side.scores(cohort), cohort.rows(), (cohort.rows() / NEAREST.0).max(NEAREST.1))
}

impl Stored for System {
    fn to_arrays(&self) -> Arrays {
        Arrays::default().with_part("ubm", &self.ubm).with_part("jfa", &self.jfa).with_part("cohort", &*self.cohort)
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let system =
            Self::new(arrays.take_part("ubm")?, arrays.take_part("jfa")?, Arc::new(arrays.take_part("cohort")?));
        let (ubm, shape) = (&system.ubm, system.jfa.shape());
        let fits = ubm.kind() == Covariance::Diagonal
            && (ubm.components(), ubm.columns()) == (shape.components, shape.features);
        require!(fits, "the factor model does not fit the background model");
        Ok(system)
    }
}
