//! Watching long work, and the record that it leaves.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Instant;

use crate::Result;

/// Is told how far the work has come, and can stop it. `()` ignores everything.
pub trait Monitor: Sync {
    /// A stage of so many steps begins.
    fn begin(&self, _stage: &str, _steps: usize) {}

    /// One step is done. Any thread may call this. A break ends the work with an error.
    fn advance(&self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Monitor for () {}

/// Passes progress to a [`Monitor`], and keeps the time and the objective of each stage.
pub struct Log<'a> {
    monitor: &'a dyn Monitor,
    /// The seconds that each stage took.
    pub seconds: BTreeMap<&'static str, f64>,
    /// The objective at each iteration of `ubm` (at its final size) and of `factors`, summed over the front end's views.
    pub objective: BTreeMap<&'static str, Vec<f64>>,
}

impl Default for Log<'_> {
    fn default() -> Self {
        Self::new(&())
    }
}

/// Counts the steps of one stage.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a>(&'a dyn Monitor);

impl Stage<'_> {
    pub(crate) fn advance(self) -> Result<()> {
        self.0.advance().continue_value().ok_or_else(|| emjay_em::Error::Interrupted.into())
    }
}

impl<M: emjay_em::Model> emjay_em::Observer<M> for Stage<'_> {
    fn iteration(&mut self, _: &emjay_em::Progress<M>) -> ControlFlow<()> {
        self.0.advance()
    }
}

impl<'a> Log<'a> {
    /// An empty log.
    pub fn new(monitor: &'a dyn Monitor) -> Self {
        Self { monitor, seconds: BTreeMap::new(), objective: BTreeMap::new() }
    }

    pub(crate) fn stage<R>(
        &mut self,
        name: &'static str,
        steps: usize,
        work: impl FnOnce(Stage) -> Result<R>,
    ) -> Result<R> {
        let start = Instant::now();
        self.monitor.begin(name, steps);
        let result = work(Stage(self.monitor));
        *self.seconds.entry(name).or_default() += start.elapsed().as_secs_f64();
        result
    }

    /// A stage that is one run of the EM driver.
    pub(crate) fn fit<M>(
        &mut self,
        name: &'static str,
        steps: usize,
        work: impl FnOnce(Stage) -> emjay_em::Result<emjay_em::Fit<M>>,
    ) -> Result<M> {
        let fitted = self.stage(name, steps, |stage| Ok(work(stage)?))?;
        if fitted.stop == emjay_em::StopReason::StoppedByObserver {
            return Err(emjay_em::Error::Interrupted.into());
        }
        // A fit that stopped sooner than another view's counts with its last value.
        let (sums, own) = (self.objective.entry(name).or_default(), &fitted.objective);
        sums.resize(sums.len().max(own.len()), sums.last().copied().unwrap_or(0.0));
        sums.iter_mut().enumerate().for_each(|(at, sum)| *sum += own.get(at).or(own.last()).unwrap_or(&0.0));
        Ok(fitted.model)
    }
}
