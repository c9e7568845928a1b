//! Shares numbered jobs among as many threads as are useful.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What a further thread costs, in instructions that could be compiled instead: it starts with no memory and cold caches.
const WORK_PER_THREAD: usize = 12_000;
/// Jobs of fewer instructions keep their order.
const LARGE_JOB: usize = 4000;

pub struct Queue {
    order: Vec<usize>,
    taken: AtomicUsize,
    threads: usize,
}

impl Queue {
    /// `sizes` counts the instructions of each job, and `set_up` as many as a thread could do while it gets ready.
    pub fn new(sizes: &[usize], set_up: usize, most_threads: NonZeroUsize) -> Queue {
        // With more, the threads together would cost more than the share of each.
        let useful = (sizes.iter().sum::<usize>() / (WORK_PER_THREAD + set_up)).isqrt();
        let threads = most_threads.get().min(useful).min(sizes.len());
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        if threads > 1 {
            // The largest go first, so that no thread is left alone with one at the end.
            order.sort_by_key(|&job| Reverse(sizes[job].max(LARGE_JOB)));
        }
        Queue { order, taken: AtomicUsize::new(0), threads }
    }

    /// The jobs that no other thread takes first.
    pub fn jobs(&self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(|| self.order.get(self.taken.fetch_add(1, Ordering::Relaxed)).copied())
    }

    /// No further job is handed out.
    pub fn close(&self) {
        self.taken.fetch_max(self.order.len(), Ordering::Relaxed);
    }

    /// Runs `here` on this thread and `elsewhere` on each of the others, and gives what all have made.
    pub fn run<T: Send>(&self, here: impl FnOnce() -> T, elsewhere: impl Fn() -> T + Sync) -> Vec<T> {
        if self.threads <= 1 {
            return vec![here()];
        }
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.threads).map(|_| scope.spawn(&elsewhere)).collect();
            let own = here();
            let joined = others.into_iter().map(|other| other.join());
            joined
                .map(|made| made.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .chain([own])
                .collect()
        })
    }
}
