//! What can go wrong in a fit.

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that names the place and the remedy. Rows, columns and components count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// An option, shape or parameter that makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A value in the data that the model cannot take.
    #[error("row {row}, column {column}: {problem}")]
    BadValue { row: usize, column: usize, problem: String },
    #[error("row {row}: the weight {weight} is not a finite number of zero or more; correct it or remove the row")]
    BadWeight { row: usize, weight: f64 },
    #[error(
        "component {component} has ill-defined empirical covariance: it collapsed onto too few distinct rows; \
         use fewer components, or regularise the covariances"
    )]
    Collapsed { component: usize },
    #[error("the objective is not finite at iteration {iteration}; check the start and the scale of the data")]
    Diverged { iteration: usize },
    #[error("these statistics come from different models, and cannot be merged")]
    DifferentModels,
    #[error("interrupted")]
    Interrupted,
}

/// Returns [`Error::Invalid`] with the message unless the condition holds. A NaN fails any comparison, as it should.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}
