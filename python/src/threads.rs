//! Work on a pool of threads, without the GIL, while the calling thread watches for Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::convert::exception;

/// Set when the user interrupts.
#[derive(Default)]
pub struct Interrupt(pub AtomicBool);

impl emjay::Monitor for Interrupt {
    fn advance(&self) -> ControlFlow<()> {
        if self.0.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// A pool of this size that this process made. A forked child inherits its parent's pools without their threads.
/// The GIL is held so that no fork happens while the lock is.
fn pool(_: Python, threads: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let (mut pools, process) = (POOLS.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if let Some((_, pool)) =
        pools.iter().find(|(owner, pool)| *owner == process && pool.current_num_threads() == threads)
    {
        return Ok(pool.clone());
    }
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "emjay".into());
    let pool = Arc::new(builder.build().map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    pools.push((process, pool.clone()));
    Ok(pool)
}

impl Interrupt {
    /// Runs `work` on so many threads. If a signal handler raises, sets the flag, waits, and raises that.
    pub fn run<R: Send, E: Into<emjay::Error> + Send>(
        &self,
        py: Python,
        threads: usize,
        work: impl FnOnce() -> Result<R, E> + Send,
    ) -> PyResult<R> {
        let pool = pool(py, threads.clamp(1, 1024))?;
        py.detach(|| {
            let ((sender, receiver), mut raised) = (channel(), None);
            let result = pool.in_place_scope(|scope| {
                scope.spawn(move |_| drop(sender.send(work())));
                loop {
                    match receiver.recv_timeout(Duration::from_millis(50)) {
                        Err(RecvTimeoutError::Timeout) if raised.is_none() => {
                            raised = Python::attach(|py| py.check_signals()).err();
                            self.0.store(raised.is_some(), Ordering::Relaxed);
                        }
                        Err(RecvTimeoutError::Timeout) => {}
                        other => break other,
                    }
                }
            });
            // The channel closes unused only if `work` panicked, and then the scope has passed that on.
            raised.map_or_else(|| result.expect("the work has ended").map_err(exception), Err)
        })
    }
}
