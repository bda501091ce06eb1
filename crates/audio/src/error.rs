//! What can go wrong between samples and features.

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that gives the cause and the remedy. The caller adds the recording's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("{0}")]
    Option(String),
    #[error("the sample rate of {0} Hz is outside the range of 1,000 to 768,000 Hz; check the file's header")]
    Rate(u32),
    #[error("the sample at {seconds:.3} s is {value}; export the audio again, with samples between -1 and 1")]
    BadSample { seconds: f64, value: f32 },
    #[error("the recording is silent; replace or remove it")]
    Silent,
    #[error("the recording has {found:.2} s of speech, and {needed:.2} s are needed; use a longer one, or remove it")]
    TooShort { found: f64, needed: f64 },
}

pub(crate) fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Option(message())) }
}
