//! A file as a stream of UTF-8, whether or not it is compressed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tokmill_core::interrupt;

use crate::error::{Error, Result};

/// Bytes of input that make one task: few enough to stay in a core's own cache.
pub const CHUNK: usize = 256 << 10;
/// The most text that is held to make one task.
pub const MAX_ROW: usize = 1 << 30;
pub const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(PartialEq)]
enum Packing {
    Plain,
    Utf16,
    Gzip,
    Zstd,
}

/// Goes by the first bytes, because downloads are often unpacked without being renamed.
fn packing(mut file: &File) -> io::Result<Packing> {
    let mut start = Vec::new();
    file.take(4).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(match start[..] {
        [0x1F, 0x8B, ..] => Packing::Gzip,
        [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => Packing::Zstd,
        // UTF-32, which would pass for UTF-16 with a NUL after each character. As UTF-8 it is refused.
        [0xFF, 0xFE, 0, 0] => Packing::Plain,
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Packing::Utf16,
        _ => Packing::Plain,
    })
}

/// Whether reading can start in the middle of the file, so that several machines can share it.
pub fn is_seekable(path: &Path) -> Result<bool> {
    let is_plain = File::open(path).and_then(|file| Ok(packing(&file)? == Packing::Plain));
    is_plain.map_err(|error| Error::File(path.into(), error))
}

pub struct Stream {
    pub path: PathBuf,
    /// Shares its position with the reader's own handle.
    file: File,
    reader: Box<dyn Read + Send>,
}

impl Stream {
    /// Starts `offset` bytes into the UTF-8, of which a UTF-8 byte-order mark is part.
    pub fn open(path: &Path, offset: u64) -> Result<Self> {
        let open = || {
            let mut file = File::open(path)?;
            let (packing, shared) = (packing(&file)?, file.try_clone()?);
            let bytes: Box<dyn Read + Send> = match packing {
                Packing::Plain => {
                    file.seek(SeekFrom::Start(offset))?;
                    return Ok((
                        Self {
                            path: path.into(),
                            file,
                            reader: Box::new(shared),
                        },
                        0,
                    ));
                }
                Packing::Utf16 => Box::new(shared),
                Packing::Gzip => Box::new(MultiGzDecoder::new(shared)),
                Packing::Zstd => {
                    let mut decoder = zstd::Decoder::new(shared)?;
                    // Large corpora are packed with `--long=31`.
                    decoder.window_log_max(if cfg!(target_pointer_width = "64") { 31 } else { 30 })?;
                    Box::new(decoder)
                }
            };
            let reader = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes));
            Ok((
                Self {
                    path: path.into(),
                    file,
                    reader,
                },
                offset,
            ))
        };
        let (mut stream, skipped) = open().map_err(|error| Error::File(path.into(), error))?;
        for done in (0..skipped).step_by(CHUNK) {
            stream.fill(&mut Vec::new(), (skipped - done).min(CHUNK as u64) as usize)?;
        }
        Ok(stream)
    }

    /// Reads until `buffer` has `len` bytes. False if the file ended first.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, len: usize) -> Result<bool> {
        buffer.reserve(len.saturating_sub(buffer.len()));
        while buffer.len() < len {
            interrupt::check()?;
            let wanted = (len - buffer.len()).min(4 * CHUNK);
            let read = self.reader.by_ref().take(wanted as u64).read_to_end(buffer);
            if read.map_err(|error| Error::File(self.path.clone(), error))? < wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// How far into the file, as it is stored, reading has come.
    pub fn progress(&mut self) -> u64 {
        self.file.stream_position().unwrap_or(0)
    }
}
