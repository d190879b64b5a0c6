//! gzip and zstd. They are told by their first bytes, because downloads are often unpacked without being renamed.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;

pub type Bytes = Box<dyn Read + Send>;

const ENDINGS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];
const GZIP_START: &[u8] = b"\x1f\x8b\x08";
const ZSTD_START: &[u8] = b"\x28\xb5\x2f\xfd";
const BUFFER: usize = 32 << 10;

#[derive(Clone, Copy)]
pub enum Archive {
    Gzip,
    Zstd,
}

/// The first four bytes, or all if there are fewer; and a reader that still begins with them.
pub fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::with_capacity(4);
    bytes.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(io::Cursor::new(start).chain(bytes))))
}

impl Archive {
    /// `start` is from `peek`. A file with an archive's name and none of its content is a failed download.
    pub fn of(name: &Path, start: &[u8]) -> io::Result<Option<Self>> {
        if start.starts_with(GZIP_START) {
            return Ok(Some(Self::Gzip));
        }
        let is_skippable_frame = matches!(start, [0x50..=0x5F, 0x2A, 0x4D, 0x18]);
        if start == ZSTD_START || is_skippable_frame {
            return Ok(Some(Self::Zstd));
        }
        let ending = name.extension().unwrap_or_default();
        if !ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)) {
            return Ok(None);
        }
        let fault = match start {
            [] => "the archive has no bytes",
            [0, 0, 0, 0] => "the archive starts with zeros",
            _ if start.starts_with(&GZIP_START[..2]) => "the archive's header is not whole",
            _ if GZIP_START.starts_with(start) || ZSTD_START.starts_with(start) => "the archive's header is not whole",
            _ => return Ok(None),
        };
        Err(io::Error::new(ErrorKind::InvalidData, fault))
    }

    pub fn unpack(self, packed: Bytes) -> io::Result<Bytes> {
        match self {
            Self::Gzip => {
                let first = GzDecoder::new(BufReader::with_capacity(BUFFER, packed));
                Ok(Box::new(GzipMembers(Some(first))))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(packed)?;
                // Large corpora are packed with `--long=31`.
                decoder.window_log_max(if cfg!(target_pointer_width = "64") { 31 } else { 30 })?;
                Ok(Box::new(decoder))
            }
        }
    }
}

/// The members of a gzip file, one after another. Zeros may follow each, as Python's `gzip` allows and flate2's
/// `MultiGzDecoder` does not. `None` after the last.
struct GzipMembers(Option<GzDecoder<BufReader<Bytes>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let has_another = skip_zeros(member.get_mut())?;
            let ended = self.0.take();
            if has_another {
                self.0 = ended.map(|member| GzDecoder::new(member.into_inner()));
            }
        }
        Ok(0)
    }
}

/// Gives whether anything follows them.
fn skip_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffered = bytes.fill_buf()?;
        let zeros = buffered.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!buffered.is_empty());
        }
        bytes.consume(zeros);
    }
}
