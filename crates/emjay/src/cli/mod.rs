//! The `emjay` program. Results go to standard output, and progress and errors to standard error.

mod arguments;
mod commands;
mod demo;
mod evaluate;
mod inspect;
mod progress;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use arguments::Arguments;
use clap::Parser;
use progress::Progress;
use serde_json::{Map, Value};

use crate::{Error, Log};

/// A command's result, both for programs and for people.
#[derive(Default)]
struct Report {
    fields: Map<String, Value>,
    text: String,
}

impl Report {
    /// Adds a field to the JSON.
    fn field(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.fields.insert(key.to_owned(), serde_json::json!(value));
        self
    }

    /// Adds a line to the text.
    fn line(mut self, label: &str, value: impl std::fmt::Display) -> Self {
        self.text += &format!("{label:<13} {value}\n");
        self
    }

    /// Adds all of another report.
    fn then(mut self, other: Self) -> Self {
        self.fields.extend(other.fields);
        Self { text: self.text + &other.text, ..self }
    }

    /// Adds to both.
    fn both(self, key: &str, value: impl serde::Serialize + std::fmt::Display) -> Self {
        self.line(&key.replace('_', " "), &value).field(key, value)
    }
}

/// Runs the program, and returns its exit status: 0, 1 for bad input, or 2 for bad usage.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let Arguments { command, common } = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    if let Some(Err(error)) = command.training().map(crate::TrainingOptions::check) {
        return fail(&error, 2);
    }
    let progress = Progress::new(common.quiet);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(common.threads.map_or(0, usize::from)).build();
    let result = pool
        .map_err(Error::invalid)
        .and_then(|pool| pool.install(|| commands::execute(command, common.seed, &progress, &mut Log::new(&progress))));
    progress.clear();
    let text = match result {
        Ok(report) if common.json => format!("{}\n", Value::Object(report.fields)),
        Ok(report) => report.text,
        Err(Error::File(emjay_formats::Error::Write { source, .. })) if source.kind() == ErrorKind::BrokenPipe => {
            return 0;
        }
        Err(error) => return fail(&error, 1),
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            fail(&format!("standard output cannot be written: {error}"), 1)
        }
        _ => 0,
    }
}

fn fail(error: &dyn std::fmt::Display, status: u8) -> u8 {
    let _ = writeln!(std::io::stderr(), "error: {error}");
    status
}
