//! A trained model: front end, background and factor models, and cohort.

mod enrolled;
mod score;
mod system;
mod train;

use std::path::Path;
use std::sync::OnceLock;

use emjay_em::gaussian::Order;
use emjay_em::{Arrays, require};
use emjay_speaker::Recording;
pub use enrolled::Enrolled;
use rayon::prelude::*;
pub use score::Scoring;
use system::System;

use crate::monitor::Stage;
use crate::{Container, FrontEnd, Result, Settings, Speech};

/// A recording and who speaks in it.
#[derive(Clone, Copy, Debug)]
pub struct Example<'a> {
    /// The speaker's name.
    pub speaker: &'a str,
    /// The occasion. One speaker's recordings with the same session share a room and a microphone.
    pub session: &'a str,
    /// The recording.
    pub speech: &'a Speech,
}

/// Enrols speakers and scores recordings against them. It is immutable, `Send` and `Sync`.
#[derive(Clone)]
pub struct Verifier {
    settings: Settings,
    /// One for each view of the front end.
    systems: Vec<System>,
    fingerprint: OnceLock<String>,
}

impl Verifier {
    /// What it was trained with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What must analyse the audio that it is given.
    pub fn front_end(&self) -> &FrontEnd {
        &self.settings.front_end
    }

    /// A hash of the whole model. Enrolled speakers carry it, and any other model refuses them.
    pub fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| self.to_container().checksum())
    }

    /// The form in which it is stored.
    pub fn to_container(&self) -> Container {
        let add = |arrays: Arrays, (view, system): (usize, &System)| arrays.with_part(&format!("view{view}"), system);
        let arrays = self.systems.iter().enumerate().fold(Arrays::default(), add);
        Container { kind: "model".into(), settings: serde_json::json!(self.settings), arrays }
    }

    /// From its stored form. For bytes in memory, call [`Container::from_bytes`] first.
    pub fn from_container(container: Container) -> Result<Self> {
        let mut container = container.part("model");
        let (settings, fingerprint): (Settings, _) = (container.settings_of("model")?, container.checksum());
        let (FrontEnd { mfcc, views, .. }, mut systems) = (&settings.front_end, Vec::new());
        require!(!views.is_empty(), "the model has no front end");
        mfcc.check()?;
        for (view, options) in views.iter().enumerate() {
            let system: System = container.arrays.take_part(&format!("view{view}"))?;
            options.check()?;
            require!(
                system.ubm.columns() == options.columns(mfcc.cepstra),
                "the background model does not fit the front end"
            );
            systems.push(system);
        }
        Ok(Self { settings, systems, fingerprint: fingerprint.into() })
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Container::load(path.as_ref(), Self::from_container)
    }

    /// Writes a model file, wholly or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.to_container().save(path.as_ref())
    }
}

/// Aligns one view of each recording to a background model.
fn align(
    settings: &Settings,
    (view, ubm): (usize, &emjay_em::gaussian::GaussianMixture),
    recordings: &[&Speech],
    order: Order,
    stage: Stage,
) -> Result<Vec<Recording<f32>>> {
    let (aligner, centres) = (emjay_em::gaussian::Aligner::new(ubm, settings.alignment()), ubm.means().into());
    let align = |speech: &&Speech| {
        stage.advance()?;
        let features = settings.front_end.features(speech, view)?;
        Ok(Recording::align(
            &aligner,
            &centres,
            speech.frames().chunks(4096).map(|frames| features.rows(frames)),
            order,
        )?)
    };
    recordings.par_iter().with_max_len(4).map(align).collect()
}
