//! Writing a file so that it is whole or absent, and never over an input.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::{Error, Result};

/// New contents for a file, written beside it. Dropping this leaves the file as it was.
pub struct Output {
    path: PathBuf,
    /// Absent for a device or a pipe, which has been written to directly.
    file: Option<AtomicWriteFile>,
}

impl Output {
    /// Writes the contents, but does not yet put them in place. Folders above the file are created.
    pub fn prepare(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let buffered = |file: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush())
        };
        let attempt = || {
            // Renaming over a device or a pipe would replace it.
            if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
                return buffered(&mut fs::OpenOptions::new().write(true).open(path)?).map(|()| None);
            }
            let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            fs::create_dir_all(target.parent().unwrap_or(&target))?;
            let mut file = AtomicWriteFile::open(target)?;
            buffered(&mut file).map(|()| Some(file))
        };
        Ok(Self { path: path.to_owned(), file: attempt().map_err(Error::writing(path))? })
    }

    /// Replaces the file.
    pub fn commit(self) -> Result<()> {
        self.file.map_or(Ok(()), AtomicWriteFile::commit).map_err(Error::writing(&self.path))
    }
}

/// Fails if writing `output` would replace a folder or one of `inputs`. Call it before the work, not after.
pub fn check_output<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    if target.is_dir() {
        return Err(Error::file(output, "the output is a folder; give the name of a file"));
    }
    if target.is_file() && inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        return Err(Error::file(output, "the output is also an input, and would be lost; write to another file"));
    }
    Ok(())
}
