//! Runs a kernel on a private thread pool without the GIL, and polls for Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use fastdpc_core::util::allocator;
use fastdpc_core::{Job, Result};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::error::to_python;

/// Below this many nanoseconds of work, starting threads costs more than it saves.
const MIN_PARALLEL_NS: f64 = 1e6;
/// The nanoseconds that it takes to start and join one thread.
const THREAD_COST_NS: f64 = 4e4;
/// A thread's stack and thread-local data. glibc ends the process if it cannot allocate the latter.
const THREAD_BYTES: usize = 3 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The thread count and the progress callback for running kernels.
#[pyclass(frozen, module = "fastdpc._core")]
pub struct Runtime {
    threads: usize,
    progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Runtime {
    #[new]
    #[pyo3(signature = (threads, progress=None))]
    fn new(threads: usize, progress: Option<Py<PyAny>>) -> Self {
        Self { threads: threads.max(1), progress }
    }
}

impl Runtime {
    /// Runs `kernel`, which takes very roughly `nanoseconds` on one core.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        stage: &str,
        nanoseconds: f64,
        kernel: impl FnOnce(&Job) -> Result<T> + Send,
    ) -> PyResult<T> {
        let job = Job::default();
        allocator::acquire_reserve().map_err(to_python)?;
        let mut kernel = Some(kernel);
        let mut result = None;
        let mut work = || result = kernel.take().map(|kernel| kernel(&job));
        if nanoseconds < MIN_PARALLEL_NS {
            py.detach(work);
        } else {
            // This count minimises nanoseconds / count + count × THREAD_COST_NS.
            let thread_count = self.threads.min((nanoseconds / THREAD_COST_NS).sqrt() as usize);
            allocator::check_headroom(thread_count * THREAD_BYTES).map_err(to_python)?;
            py.detach(|| self.run_in_pool(thread_count, stage, &job, &mut work))?;
        }
        self.report_progress(py, stage, 1.0)?;
        job.check_cancelled().and(result.expect("the kernel has run")).map_err(to_python)
    }

    /// Runs `work` in a new pool. The calling thread polls, because only it receives signals.
    fn run_in_pool(
        &self,
        thread_count: usize,
        stage: &str,
        job: &Job,
        work: &mut (dyn FnMut() + Send),
    ) -> PyResult<()> {
        let mut workers: Vec<JoinHandle<()>> = Vec::new();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .spawn_handler(|worker| {
                workers.push(std::thread::Builder::new().spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .map_err(|error| {
                let cause = "the process has reached its memory or thread limit";
                PyMemoryError::new_err(format!(
                    "cannot start {thread_count} threads: {cause} ({error})"
                ))
            })?;
        let result = pool.in_place_scope(|scope| {
            let (sender, receiver) = channel::<()>();
            scope.spawn(move |_| {
                let _sender = sender;
                work();
            });
            while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let (done, total) = job.get_progress();
                Python::attach(|py| {
                    py.check_signals()?;
                    self.report_progress(py, stage, done as f64 / (total + 1) as f64)
                })
                .inspect_err(|_| job.cancel())?;
            }
            Ok(())
        });
        // Joins all threads before returning, because the caller may fork next.
        drop(pool);
        workers.into_iter().for_each(|worker| drop(worker.join()));
        result
    }

    fn report_progress(&self, py: Python<'_>, stage: &str, fraction: f64) -> PyResult<()> {
        match &self.progress {
            Some(progress) => progress.call1(py, (stage, fraction)).map(drop),
            None => Ok(()),
        }
    }
}
