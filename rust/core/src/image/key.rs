//! What names an image: all that it was made from.
//!
//! The hash is cryptographic, so that no file can be made to take the place of another in the cache.

use std::io::Read;

/// A hash of this crate's source and of the versions of its dependencies, by `build.rs`.
const CODE_VERSION: &str = env!("TOKMILL_CODE_VERSION");
/// Some readers follow the compiler's Unicode tables.
const UNICODE_VERSION: [u8; 2] = [char::UNICODE_VERSION.0, char::UNICODE_VERSION.1];
/// Numbers are kept in the machine's own order.
const BYTE_ORDER: [u8; 2] = 1u16.to_ne_bytes();

/// The hash of one file or option.
#[derive(Clone, Copy)]
pub struct Digest(blake3::Hash);

impl Digest {
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(content.as_ref()))
    }

    /// Reads by blocks, which takes a third of the time of reading a large file into new memory.
    pub fn of_stream(stream: impl Read) -> std::io::Result<Self> {
        Ok(Self(blake3::Hasher::new().update_reader(stream)?.finalize()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(pub(super) [u8; 32]);

impl Key {
    /// `sources` are the files that are read, and every option that changes how.
    pub fn new(sources: impl IntoIterator<Item = Digest>) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(CODE_VERSION.as_bytes());
        hasher.update(&UNICODE_VERSION);
        hasher.update(&BYTE_ORDER);
        for Digest(source) in sources {
            hasher.update(source.as_bytes());
        }
        Self(hasher.finalize().into())
    }

    pub fn file_name(self) -> String {
        format!("{}.tables", &blake3::Hash::from(self.0).to_hex()[..32])
    }
}
