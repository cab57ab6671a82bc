//! Doing distinct work in parallel, and the same work once.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread;

/// For work on the CPU and the disk.
const WORKERS: usize = 4;
/// For work that mostly waits for servers. The limit on each host's requests is in `net`.
const FETCHERS: usize = 16;

/// Applies `work` to each item on a few threads. The results keep the items' order.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    map_on(WORKERS, items, work)
}

/// Like `map`, on more threads, for work that makes requests.
pub fn map_fetching<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    map_on(FETCHERS, items, work)
}

fn map_on<'a, T: Sync, R: Send>(
    threads: usize,
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let results = Vec::from_iter(items.iter().map(|_| Mutex::new(None)));
    for_each_index(threads, items.len(), &|index| {
        let result = work(&items[index]);
        *results[index]
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(result);
    });
    results
        .into_iter()
        .filter_map(|result| result.into_inner().unwrap_or_else(PoisonError::into_inner))
        .collect()
}

/// It is not generic, so that the program has the code for threads once and not for every caller.
fn for_each_index(threads: usize, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let claim = || next.fetch_add(1, Ordering::Relaxed);
    let worker = || {
        std::iter::repeat_with(claim)
            .take_while(|index| *index < count)
            .for_each(work)
    };
    thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, worker).ok();
        let helpers: Vec<_> = (1..threads.min(count)).filter_map(spawn).collect();
        worker();
        helpers.into_iter().for_each(join);
    })
}

pub fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Lets only a few threads at a time do some heavy work, however many are fetching.
pub struct Semaphore {
    free: Mutex<usize>,
    released: Condvar,
}

pub struct Permit(&'static Semaphore);

impl Semaphore {
    pub const fn for_workers() -> Self {
        Self {
            free: Mutex::new(WORKERS),
            released: Condvar::new(),
        }
    }

    pub fn try_acquire(&'static self) -> Option<Permit> {
        let mut free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *free = free.checked_sub(1)?;
        Some(Permit(self))
    }

    pub fn acquire(&'static self) -> Permit {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .released
            .wait_while(free, |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        Permit(self)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.released.notify_one();
    }
}

/// Computes each key's value once. Threads that want the same key wait for the first.
pub struct Once<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K: Ord, V: Clone> Once<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        cell.get_or_init(compute).clone()
    }
}

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
