//! What ends a run. In a shard job a bad row does not: it is reported in its batch.

use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason for a row whose bytes are not text.
pub(crate) const NOT_UTF8: &str = "the text is not UTF-8";

#[derive(Debug)]
pub enum Error {
    Core(tokmill_core::Error),
    /// A file could not be read or unpacked. The cause may hold an error of the caller's own reader or decoder.
    File(PathBuf, std::io::Error),
    /// Bytes do not fit the charset. The message names the file and the place.
    NotText(String),
    /// An error of the caller's own, on its way back.
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

impl From<tokmill_core::Error> for Error {
    fn from(error: tokmill_core::Error) -> Self {
        Self::Core(error)
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::Core(tokmill_core::Error::Invalid(message.into()))
}
