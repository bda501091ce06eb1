//! Progress bars and notes, on standard error.

use std::io::Write;
use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressStyle};

use crate::Monitor;

/// One bar, for each stage in turn. It shows only on a terminal.
pub(super) struct Progress {
    bar: ProgressBar,
    is_quiet: bool,
}

impl Progress {
    pub(super) fn new(is_quiet: bool) -> Self {
        let style =
            ProgressStyle::with_template("{msg:>11} [{bar:40}] {pos}/{len}").map(|style| style.progress_chars("=> "));
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new(0) };
        Self { bar: bar.with_style(style.expect("the template is valid")), is_quiet }
    }

    pub(super) fn note(&self, text: &str) {
        if !self.is_quiet {
            let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{text}"));
        }
    }

    pub(super) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Monitor for Progress {
    fn begin(&self, stage: &str, steps: usize) {
        self.bar.update(|state| {
            state.set_pos(0);
            state.set_len(steps.max(1) as u64);
        });
        self.bar.set_message(stage.to_owned());
    }

    fn advance(&self) -> ControlFlow<()> {
        self.bar.inc(1);
        ControlFlow::Continue(())
    }
}
