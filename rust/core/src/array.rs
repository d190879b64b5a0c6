//! Slices that never change, wherever their memory is: on the heap, on huge pages, or in a mapped image.

use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::table::Table;

/// A clone shares the items. Reading them costs what it does in a `Vec`.
#[derive(Clone)]
pub struct Array<T> {
    items: NonNull<[T]>,
    owner: Arc<dyn Send + Sync + std::panic::RefUnwindSafe>,
}

// SAFETY: an array only lends `&[T]`, and its owner may be shared and dropped on any thread.
unsafe impl<T: Sync> Send for Array<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Array<T> {}

impl<T> Array<T> {
    /// The items that `owner` holds. It lives until the last array that has any of them is dropped.
    pub(crate) fn of(owner: impl Deref<Target = [T]> + Send + Sync + std::panic::RefUnwindSafe + 'static) -> Self {
        let owner = Arc::new(owner);
        Self {
            items: NonNull::from(&**owner),
            owner,
        }
    }
}

impl Array<u8> {
    /// Some of the bytes as items, with no copy. `None` if they are out of range or not aligned.
    pub(crate) fn part<T: Pod>(&self, bytes: Range<usize>) -> Option<Array<T>> {
        let items: &[T] = bytemuck::try_cast_slice(self.get(bytes)?).ok()?;
        Some(Array {
            items: items.into(),
            owner: self.owner.clone(),
        })
    }
}

impl<T> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the items were borrowed from the owner, which is alive, never moves and is never lent mutably.
        unsafe { self.items.as_ref() }
    }
}

/// What an array can hold.
pub trait Item: Pod + Send + Sync + std::panic::RefUnwindSafe {}

impl<T: Pod + Send + Sync + std::panic::RefUnwindSafe> Item for T {}

impl<T: Item> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        Self::of(items)
    }
}

impl<T: Item> From<Table<T>> for Array<T> {
    fn from(items: Table<T>) -> Self {
        Self::of(items)
    }
}

impl<T: Item> FromIterator<T> for Array<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Item> Default for Array<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<'a, T> IntoIterator for &'a Array<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for Array<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        (**self).fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_outlives_its_array_and_equals_the_slice() {
        let mut table = Table::<u8>::zeroed(16);
        table.copy_from_slice(bytemuck::cast_slice(&[1u32, 2, 3, 4]));
        let bytes = Array::from(table);
        let part = bytes.part::<u32>(4..12).unwrap();
        assert!(bytes.part::<u32>(1..5).is_none());
        assert!(bytes.part::<u32>(12..20).is_none());
        drop(bytes);
        assert_eq!(*part, [2, 3]);
    }
}
