//! The `work-span` feature: projects a run on one thread to [`THREAD_COUNT`] threads.
//!
//! It times every task of a [`crate::Job`], and schedules those times on the simulated threads. For
//! each outermost loop or join it writes a line to standard error, which
//! `benches/projected_scaling.py` reads. Memory bandwidth and synchronisation are not modelled.

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};

pub const THREAD_COUNT: usize = 16;

/// The seconds that some code takes on one thread, and on all threads.
#[derive(Clone, Copy)]
struct Cost {
    work: f64,
    span: f64,
}

thread_local! {
    /// The total of work − span over the finished loops.
    static SAVED_SECONDS: Cell<f64> = const { Cell::new(0.0) };
    /// For each enclosing loop, the clock at the start of each task so far.
    static TASK_STARTS: RefCell<Vec<Vec<Cost>>> = const { RefCell::new(Vec::new()) };
}

/// Returns whether the caller runs in a pool of one thread.
pub fn is_active() -> bool {
    rayon::current_thread_index().is_some() && rayon::current_num_threads() == 1
}

fn read_clock() -> Cost {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writes.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    let work = time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64;
    Cost { work, span: work - SAVED_SECONDS.get() }
}

/// Ends the previous task of the innermost [`Loop`], and starts the next.
pub fn start_task() {
    TASK_STARTS.with_borrow_mut(|loops| loops.last_mut().map(|starts| starts.push(read_clock())));
}

pub fn as_task<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    || (start_task(), work()).1
}

/// Measures the tasks that start during its lifetime.
pub struct Loop;

impl Loop {
    pub fn start() -> Option<Self> {
        is_active().then(|| {
            TASK_STARTS.with_borrow_mut(|loops| loops.push(Vec::new()));
            Self
        })
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        start_task();
        let starts = TASK_STARTS.with_borrow_mut(Vec::pop).expect("the loop has started");
        let (first, last) = (starts[0], starts[starts.len() - 1]);
        // Each task runs on the thread that is free first.
        let mut thread_ends = [0.0; THREAD_COUNT];
        for pair in starts.windows(2) {
            thread_ends[0] += pair[1].span - pair[0].span;
            thread_ends.sort_unstable_by(f64::total_cmp);
        }
        let work = last.work - first.work;
        let span = thread_ends[THREAD_COUNT - 1].max(work / THREAD_COUNT as f64);
        SAVED_SECONDS.set(SAVED_SECONDS.get() + last.span - first.span - span);
        if TASK_STARTS.with_borrow(Vec::is_empty) {
            let trace = Backtrace::force_capture().to_string();
            let is_caller = |line: &&str| line.contains("rust/") && !line.contains("/util/");
            let caller = trace.lines().find(is_caller).unwrap_or_default();
            eprintln!("{} {} {} {span} {caller}", first.work, last.work, read_clock().work);
        }
    }
}
