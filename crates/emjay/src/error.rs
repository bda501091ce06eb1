//! Everything that can go wrong.

use std::fmt::Write;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that names the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A fault in a file.
    #[error(transparent)]
    File(#[from] emjay_formats::Error),
    /// A fault in samples, or in the settings of the front end.
    #[error(transparent)]
    Audio(#[from] emjay_audio::Error),
    /// A fault in a model, its data or its settings.
    #[error(transparent)]
    Model(#[from] emjay_em::Error),
    /// Every recording of a corpus that cannot be used.
    #[error("{} recordings cannot be used:{}", .0.len(), list(.0))]
    Recordings(Vec<Error>),
}

fn list(errors: &[Error]) -> String {
    errors.iter().fold(String::new(), |mut text, error| {
        let _ = write!(text, "\n  {error}");
        text
    })
}

impl Error {
    /// Names the file that an error is about, unless it names one already.
    pub(crate) fn in_file(self, path: &std::path::Path) -> Self {
        match self {
            Self::Audio(_) | Self::Model(emjay_em::Error::Invalid(_)) => emjay_formats::Error::file(path, self).into(),
            named => named,
        }
    }

    /// One error for at least one bad recording.
    pub(crate) fn gather(errors: impl IntoIterator<Item = Self>) -> Self {
        let flatten = |error| if let Self::Recordings(errors) = error { errors } else { vec![error] };
        let mut errors: Vec<Self> = errors.into_iter().flat_map(flatten).collect();
        if errors.len() == 1 { errors.remove(0) } else { Self::Recordings(errors) }
    }

    pub(crate) fn invalid(problem: impl ToString) -> Self {
        emjay_em::Error::Invalid(problem.to_string()).into()
    }
}
