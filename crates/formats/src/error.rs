//! What can be wrong with a file.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that names the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("{path}: cannot be read: {source}; check the path and its permissions")]
    Read { path: PathBuf, source: io::Error },
    #[error("{path}: cannot be written: {source}; check the folder, its permissions and the free space")]
    Write { path: PathBuf, source: io::Error },
    /// Something is wrong with the file as a whole.
    #[error("{path}: {problem}")]
    File { path: PathBuf, problem: String },
    /// Something is wrong on one line of a text file. Lines count from 1.
    #[error("{path}:{line}: {problem}")]
    Line { path: PathBuf, line: usize, problem: String },
}

impl Error {
    /// Makes an error of the system into [`Error::Read`].
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Read { path: path.to_owned(), source }
    }

    /// Makes an error of the system into [`Error::Write`].
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }

    /// An [`Error::File`].
    pub fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }

    /// An [`Error::Line`].
    pub fn line(path: &Path, line: usize, problem: impl ToString) -> Self {
        Self::Line { path: path.to_owned(), line, problem: problem.to_string() }
    }
}
