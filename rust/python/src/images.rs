//! The search for a file's image. Python says which folders to look in, and writes new images.

use std::borrow::Cow;
use std::io::{Read, Seek};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tokmill_core::formats::Format;
use tokmill_core::image::{Digest, Home, Image, Key};

/// A smaller file compiles in a millisecond or two, and gets no image.
const SMALLEST_SOURCE: usize = 64 << 10;

/// A tokenizer's file that has been hashed, and is read into memory only if it has no image.
#[pyclass(module = "tokmill._native", frozen)]
pub struct Scanned {
    file: std::fs::File,
    digest: Digest,
    format: Format,
}

fn scan_file(path: PathBuf) -> Option<Scanned> {
    // What is read from a pipe cannot be read again.
    if !path.is_file() {
        return None;
    }
    let mut file = std::fs::File::open(path).ok()?;
    let mut head = vec![0; SMALLEST_SOURCE];
    file.read_exact(&mut head).ok()?;
    let format = Format::of_content(&head).ok()?;
    let digest = Digest::of_stream(head.chain(&file)).ok()?;
    Some(Scanned { file, digest, format })
}

/// None if the file is small, unreadable or of no format. Reading it in the plain way then says what is wrong.
#[pyfunction]
pub fn scan(py: Python, path: PathBuf) -> Option<Scanned> {
    py.detach(|| scan_file(path))
}

#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    Scanned(Py<Scanned>),
}

impl Source {
    pub fn format(&self) -> tokmill_core::Result<Format> {
        match self {
            Self::Bytes(content) => Format::of_content(content),
            Self::Scanned(scanned) => Ok(scanned.get().format),
        }
    }

    /// `None` if the file is too small for an image.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Bytes(content) => (content.len() >= SMALLEST_SOURCE).then(|| Digest::of(content)),
            Self::Scanned(scanned) => Some(scanned.get().digest),
        }
    }

    /// It may have changed since it was scanned.
    pub fn content(&self) -> std::io::Result<Cow<'_, [u8]>> {
        match self {
            Self::Bytes(content) => Ok(Cow::Borrowed(content)),
            Self::Scanned(scanned) => {
                let mut file = &scanned.get().file;
                let mut content = Vec::new();
                file.rewind()?;
                file.read_to_end(&mut content)?;
                Ok(content.into())
            }
        }
    }
}

/// A path, and whether it is part of the installed package.
pub type Folder = (PathBuf, bool);

pub fn find(py: Python, folders: &[Folder], key: Key) -> Option<Image> {
    let open = |(folder, is_installed): &Folder| {
        let home = if *is_installed { Home::Installed } else { Home::Cache };
        Image::open(&folder.join(key.file_name()), home, key)
    };
    py.detach(|| folders.iter().find_map(open))
}
