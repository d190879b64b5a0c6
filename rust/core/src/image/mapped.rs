//! An image's file in memory, shared with every other process that has it.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};

use crate::array::Array;

struct Mapped {
    map: Mmap,
    /// Windows keeps writers out for as long as the file is open.
    #[cfg(windows)]
    _file: File,
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}

pub(super) fn map(path: &Path) -> Option<Array<u8>> {
    // Opening a pipe would wait for a writer.
    if !path.is_file() {
        return None;
    }
    let mut options = File::options();
    #[cfg(windows)]
    {
        const FILE_SHARE_READ: u32 = 1;
        const FILE_SHARE_DELETE: u32 = 4;
        std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, FILE_SHARE_READ | FILE_SHARE_DELETE);
    }
    let file = options.read(true).open(path).ok()?;
    // SAFETY: an image is read-only and never written in place. Deleting or replacing it leaves the mapping whole.
    let map = unsafe { MmapOptions::new().populate().map(&file) }.ok()?;
    Some(Array::of(Mapped {
        map,
        #[cfg(windows)]
        _file: file,
    }))
}
