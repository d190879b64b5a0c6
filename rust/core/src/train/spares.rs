//! Working memory that threads borrow, and that is read once they have ended.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct Spares<S>(Mutex<Vec<S>>);

/// Goes back among the spares when it is dropped.
pub struct Loan<'a, S> {
    value: Option<S>,
    owner: &'a Spares<S>,
}

impl<S: Default> Spares<S> {
    /// Makes a new value if all are on loan.
    pub fn lend(&self) -> Loan<'_, S> {
        let value = self.lock().pop().unwrap_or_default();
        Loan {
            value: Some(value),
            owner: self,
        }
    }
}

impl<S> Spares<S> {
    pub fn take_all(&mut self) -> Vec<S> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<S>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S> Loan<'_, S> {
    pub fn get(&mut self) -> &mut S {
        self.value.as_mut().expect("it is taken only by `drop`")
    }
}

impl<S> Drop for Loan<'_, S> {
    fn drop(&mut self) {
        self.owner.lock().extend(self.value.take());
    }
}
