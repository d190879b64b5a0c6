//! An image's file in memory that never changes, whatever happens to the file.
//!
//! A mapping is shared with other processes, but follows its file: a write changes it, and truncating makes it fault. So
//! a file is mapped only where the system holds writers back, and is copied elsewhere.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memmap2::{Mmap, MmapOptions};

use crate::array::Array;
use crate::table::Table;

/// The most bytes in an image.
pub const LARGEST: usize = 512 << 20;

/// Where an image is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// It was installed with the program, and changes no more than the program's own mapped code does.
    Installed,
    /// People and programs may do anything to it.
    Cache,
}

pub(super) fn load(path: &Path, home: Home) -> Option<Array<u8>> {
    // Opening a pipe would wait for a writer.
    if !path.is_file() {
        return None;
    }
    let file = open(path).ok()?;
    let len = file.metadata().ok()?.len().try_into().ok();
    let len = len.filter(|len| (1..=LARGEST).contains(len))?;
    #[cfg(target_os = "linux")]
    if home == Home::Cache
        && let Some(leased) = super::leased::Leased::map(path, &file)
    {
        return Some(Array::of(leased));
    }
    if home == Home::Installed || cfg!(windows) {
        // SAFETY: nothing writes to an installed file, and Windows lets nothing write to one that `open` has opened. The
        // mapping keeps it open.
        return unsafe { map(&file) }.map(Array::of);
    }
    copy(file, len)
}

fn open(path: &Path) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(windows)]
    {
        const FILE_SHARE_READ: u32 = 1;
        const FILE_SHARE_DELETE: u32 = 4;
        std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, FILE_SHARE_READ | FILE_SHARE_DELETE);
    }
    options.read(true).open(path)
}

/// # Safety
///
/// Nothing may write to the file, or truncate it, while it is mapped.
pub(super) unsafe fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the caller's promise.
    unsafe { MmapOptions::new().populate().map(file) }.ok()
}

/// The safe twin of `map`.
fn copy(mut file: File, len: usize) -> Option<Array<u8>> {
    let mut content = Table::zeroed(len);
    file.read_exact(&mut content).ok()?;
    Some(content.into())
}
