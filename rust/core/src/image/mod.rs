//! A tokenizer's file, read and compiled, as one block of bytes that the next process maps and need not compile.
//!
//! An image is a cache and not a format: it is read only by the code that wrote it, and any doubt means "build anew".
//! The checksum finds damage. Whoever can forge it can choose the IDs, but not put an index out of range.

mod key;
#[cfg(target_os = "linux")]
mod leased;
mod mapped;
mod spec;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use key::{Digest, Key};
pub use mapped::{Home, LARGEST};

use crate::array::Array;
use crate::error::Result;
use crate::formats::Warnings;
use crate::spec::Spec;
use crate::stored::{Reader, Stored, stored};
use crate::table::{Table, large_vec};
use crate::tokenizer::ModelTables;

/// It holds the spec as the file gave it. A caller's pattern, special tokens and roles are applied at each load.
pub struct Image {
    pub spec: Spec,
    pub tables: ModelTables,
    /// Those of reading the file, to be given again.
    pub warnings: Warnings,
    /// Whatever else the caller has worked out from the file.
    pub note: String,
}
stored!(Image {
    spec,
    tables,
    warnings,
    note
});

impl Image {
    pub fn compile(spec: Spec, warnings: Warnings, note: String) -> Result<Self> {
        let tables = ModelTables::new(&spec)?;
        tables.build_lazy_parts(&spec);
        Ok(Self {
            spec,
            tables,
            warnings,
            note,
        })
    }

    /// The key, the content, and a checksum of both.
    pub fn to_bytes(&self, key: Key) -> Vec<u8> {
        let mut image = large_vec(128 * self.spec.vocab.end() as usize);
        key.0.write(&mut image);
        self.write(&mut image);
        image.extend(crc32fast::hash(&image).to_le_bytes());
        image
    }

    /// `None` if the file is missing, damaged, or of another key.
    pub fn open(path: &Path, home: Home, key: Key) -> Option<Self> {
        Self::checked(mapped::load(path, home)?, key)
    }

    /// The safe twin of `open`, on a copy of the bytes.
    pub fn from_bytes(image: &[u8], key: Key) -> Option<Self> {
        let mut aligned = Table::zeroed(image.len());
        aligned.copy_from_slice(image);
        Self::checked(aligned.into(), key)
    }

    fn checked(image: Array<u8>, key: Key) -> Option<Self> {
        let (content, checksum) = image.split_last_chunk()?;
        if crc32fast::hash(content).to_le_bytes() != *checksum {
            return None;
        }
        let mut reader = Reader::new(image);
        if Key(reader.read()?) != key {
            return None;
        }
        let this: Self = reader.read()?;
        (spec::is_in_range(&this.spec) && this.tables.is_in_range(&this.spec.vocab)).then_some(this)
    }
}
