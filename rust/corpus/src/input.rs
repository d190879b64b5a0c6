//! A file or a pipe as a stream of UTF-8, whatever its packing and its charset.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tokmill_core::interrupt;

use crate::archive::{Archive, Bytes, peek};
use crate::charset::{BOM, Charset, Misfit, Transcoder};
use crate::error::{Error, Result, invalid};

/// Bytes of input that make one task: few enough to stay in a core's own cache.
pub const CHUNK: usize = 256 << 10;
/// The most text that is held to make one task of a shard job, or one line of JSONL.
pub const MAX_ROW: usize = 1 << 30;

pub enum Input {
    /// A file of a shard job, which may be read twice, or from the middle.
    File(PathBuf),
    /// Bytes that are read once, from their start.
    Reader {
        name: String,
        bytes: Bytes,
        charset: Charset,
    },
}

/// What becomes of a byte-order mark at the start.
#[derive(Clone, Copy)]
pub enum Bom {
    Keep,
    Drop,
    /// The offsets in a shard job's journal count UTF-8's mark, and not UTF-16's.
    KeepInUtf8,
}

/// Whether reading can start in the middle of the file, so that several machines can share it.
pub fn is_seekable(path: &Path) -> Result<bool> {
    Ok(Stream::open(Input::File(path.into()), Bom::Keep)?.is_plain)
}

pub struct Stream {
    pub name: PathBuf,
    /// Shares its position with the reader's own handle.
    file: Option<File>,
    reader: Bytes,
    /// The UTF-8 is the bytes as they are stored.
    is_plain: bool,
    /// The bytes of a mark that was dropped.
    pub dropped: u64,
}

impl Stream {
    pub fn open(input: Input, bom: Bom) -> Result<Self> {
        match input {
            Input::Reader { name, bytes, charset } => Self::new(name.into(), bytes, charset, bom),
            Input::File(path) => {
                let file = File::open(&path).map_err(|error| failure(&path, error))?;
                let shared = file.try_clone().map_err(|error| failure(&path, error))?;
                let mut stream = Self::new(path, Box::new(shared), Charset::Lenient, bom)?;
                stream.file = Some(file);
                Ok(stream)
            }
        }
    }

    fn new(name: PathBuf, stored: Bytes, charset: Charset, bom: Bom) -> Result<Self> {
        let failed = |error| failure(&name, error);
        let (mut start, mut reader) = peek(stored).map_err(failed)?;
        let archive = Archive::of(&name, &start).map_err(failed)?;
        if let Some(archive) = archive {
            (start, reader) = archive.unpack(reader).and_then(peek).map_err(failed)?;
        }
        let decoder = charset
            .decoder(&start)
            .map_err(|reason| invalid(format!("{}: {reason}", name.display())))?;
        let is_utf8 = decoder.is_none();
        if let Some(decoder) = decoder {
            (start, reader) = peek(Box::new(Transcoder::new(reader, decoder))).map_err(failed)?;
        }
        let drops_bom = match bom {
            Bom::Keep => false,
            Bom::Drop => true,
            Bom::KeepInUtf8 => !is_utf8,
        };
        let mut dropped = 0;
        if drops_bom && start.starts_with(BOM.as_bytes()) {
            reader.read_exact(&mut [0; BOM.len()]).map_err(failed)?;
            dropped = BOM.len() as u64;
        }
        Ok(Self {
            name,
            file: None,
            reader,
            is_plain: archive.is_none() && is_utf8,
            dropped,
        })
    }

    /// Goes to `offset` in the UTF-8. Nothing may have been read or dropped from a plain file before.
    pub fn skip_to(&mut self, offset: u64) -> Result<()> {
        if let Some(file) = &mut self.file
            && self.is_plain
        {
            let moved = file.seek(SeekFrom::Start(offset)).and_then(|_| file.try_clone());
            self.reader = Box::new(moved.map_err(|error| failure(&self.name, error))?);
            return Ok(());
        }
        for done in (0..offset).step_by(CHUNK) {
            let len = (offset - done).min(CHUNK as u64);
            self.fill(&mut Vec::new(), len as usize)?;
        }
        Ok(())
    }

    /// Reads until `buffer` has `len` bytes. False if the file ended first.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, len: usize) -> Result<bool> {
        buffer.reserve(len.saturating_sub(buffer.len()));
        while buffer.len() < len {
            interrupt::check()?;
            let wanted = (len - buffer.len()).min(4 * CHUNK);
            let read = self.reader.by_ref().take(wanted as u64).read_to_end(buffer);
            if read.map_err(|error| failure(&self.name, error))? < wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// How far into the file, as it is stored, reading has come. The owner of a reader knows that for itself.
    pub fn progress(&mut self) -> u64 {
        let position = self.file.as_mut().and_then(|file| file.stream_position().ok());
        position.unwrap_or(0)
    }
}

fn failure(name: &Path, error: io::Error) -> Error {
    match error.downcast::<Misfit>() {
        Ok(misfit) => not_text(name, &misfit),
        Err(error) => Error::File(name.into(), error),
    }
}

pub fn not_text(name: &Path, misfit: &Misfit) -> Error {
    Error::NotText(format!("{}: {misfit}", name.display()))
}
