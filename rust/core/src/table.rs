//! Zeroed memory on huge pages, for tables that are read at random.

use std::alloc::{Layout, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// Where small pages are 4 KiB. Where they are larger, so are huge ones, and a table that is too short for one has no
/// great need of it. Only speed depends on this.
pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// A slice of fixed length. On small pages most reads would miss the TLB, and a prefetch that does is dropped.
pub struct Table<T> {
    map: MmapMut,
    /// In bytes. From there on the map has `len` aligned elements.
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Table<T> {
    pub fn zeroed(len: usize) -> Self {
        Self::on_pages(len, len * size_of::<T>() >= HUGE_PAGE / 4)
    }

    /// Small pages suit a table that is thrown away before much of it is touched.
    pub fn on_pages(len: usize, huge: bool) -> Self {
        let size = len * size_of::<T>();
        let mapped = if huge {
            size.next_multiple_of(HUGE_PAGE) + HUGE_PAGE
        } else {
            size.max(1)
        };
        let map = MmapMut::map_anon(mapped).unwrap_or_else(|_| handle_alloc_error(Layout::new::<T>()));
        let start = if huge { map.as_ptr().align_offset(HUGE_PAGE) } else { 0 };
        #[cfg(target_os = "linux")]
        if huge {
            // Only advice, and it must come before the first touch.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Self {
            len: bytemuck::cast_slice::<u8, T>(&map[start..start + size]).len(),
            map,
            start,
            element: PhantomData,
        }
    }
}

impl<T: Pod> Deref for Table<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `on_pages` has made this same slice by a checked cast, and the map never changes.
        unsafe { from_raw_parts(self.map.as_ptr().add(self.start).cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Table<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { from_raw_parts_mut(self.map.as_mut_ptr().add(self.start).cast(), self.len) }
    }
}

/// An empty vector that is cheap to fill: one page fault for each huge page, in place of hundreds.
pub fn large_vec<T>(capacity: usize) -> Vec<T> {
    let mut vec = Vec::<T>::new();
    // The capacity is only a guess, so the vector may as well start small.
    let _ = vec.try_reserve_exact(capacity);
    #[cfg(target_os = "linux")]
    if vec.capacity() * size_of::<T>() >= 2 * HUGE_PAGE {
        // SAFETY: this only reads a setting, which every Linux has.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let into_page = vec.as_ptr().addr() % page;
        let start = vec.as_mut_ptr().wrapping_byte_sub(into_page);
        // SAFETY: this advice changes how pages are backed, never what they hold, and a refusal is harmless.
        unsafe {
            libc::madvise(
                start.cast(),
                into_page + vec.capacity() * size_of::<T>(),
                libc::MADV_HUGEPAGE,
            )
        };
    }
    vec
}
