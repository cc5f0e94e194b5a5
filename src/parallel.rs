//! Work on all cores. rayon is called only from functions that are not generic, since each further
//! use would be compiled again in every build script that depends on us.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;

/// Starts the jobs in order, each when a thread is free.
fn run(jobs: usize, job: &(dyn Fn(usize) + Sync)) {
    if jobs <= 1 {
        return (0..jobs).for_each(job);
    }
    let next = AtomicUsize::new(0);
    let work = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        if index >= jobs {
            break;
        }
        job(index);
    };
    rayon_core::scope(|scope| {
        for _ in 1..rayon_core::current_num_threads().min(jobs) {
            scope.spawn(|_| work());
        }
        work();
    });
}

pub(crate) fn map<'a, T: Sync, U: Send>(items: &'a [T], map: impl Fn(&'a T) -> U + Sync) -> Vec<U> {
    collect(items.len(), &|index| map(&items[index]))
}

fn collect<U: Send>(jobs: usize, job: &(dyn Fn(usize) -> U + Sync)) -> Vec<U> {
    let mut slots = Vec::new();
    slots.resize_with(jobs, || Mutex::new(None));
    run(jobs, &|index| *lock(&slots[index]) = Some(job(index)));
    let mut results = Vec::with_capacity(jobs);
    for slot in &slots {
        if let Some(result) = lock(slot).take() {
            results.push(result);
        }
    }
    results
}

/// Each slot is only ever used by one thread at a time.
fn lock<T>(slot: &Mutex<T>) -> MutexGuard<'_, T> {
    slot.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Fails with the first item's error, whichever thread met one first.
pub(crate) fn try_map<'a, T: Sync, U: Send>(
    items: &'a [T],
    try_map: impl Fn(&'a T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let mut results = Vec::with_capacity(items.len());
    for result in map(items, try_map) {
        results.push(result?);
    }
    Ok(results)
}

pub(crate) fn try_map_mut<T: Send, U: Send>(
    items: &mut [T],
    job: impl Fn(&mut T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let items: Vec<_> = items.iter_mut().map(Mutex::new).collect();
    try_map(&items, |item| job(&mut lock(item)))
}

pub(crate) fn for_each_mut<T: Send>(items: &mut [T], job: impl Fn(&mut T) + Sync) {
    let items: Vec<_> = items.iter_mut().map(Mutex::new).collect();
    run(items.len(), &|index| job(&mut lock(&items[index])));
}

/// Does two jobs at once.
pub(crate) fn join<A: Send, B: Send>(
    mut first: impl FnMut() -> A + Send,
    mut second: impl FnMut() -> B + Send,
) -> (A, B) {
    let (mut a, mut b) = (None, None);
    run_both(&mut || a = Some(first()), &mut || b = Some(second()));
    a.zip(b).expect("both jobs have run")
}

fn run_both(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    rayon_core::join(first, second);
}

/// Freeing thousands of schemas on one core would be felt.
pub(crate) fn drop_all<T: Send>(items: Vec<T>) {
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    for_each_mut(&mut items, |item| *item = None);
}
