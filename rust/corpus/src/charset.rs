//! Turns bytes in any charset into UTF-8.

use std::io::{self, ErrorKind, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::archive::Bytes;

pub const BOM: &str = "\u{feff}";
const UTF_32_BOMS: [&[u8]; 2] = [b"\xff\xfe\0\0", b"\0\0\xfe\xff"];
/// Bytes that are decoded at a time.
const BLOCK: usize = 64 << 10;

/// Gives the text of the next block, and is told whether that is the last.
pub type OtherDecoder = Box<dyn FnMut(&[u8], bool) -> io::Result<String> + Send>;

/// Of text that has no byte-order mark. A mark overrides it.
pub enum Charset {
    /// UTF-8, or UTF-16 in which half a character becomes U+FFFD.
    Lenient,
    /// One that browsers know. Bytes that do not fit it are an error.
    Standard(&'static Encoding),
    /// One that the caller decodes.
    Other { decoder: OtherDecoder, is_utf32: bool },
}

/// The charset for one of the labels that browsers know.
pub fn standard_charset(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Bytes that do not fit their charset. While they are being read, this is inside an `io::Error`.
#[derive(Debug)]
pub struct Misfit {
    pub offset: u64,
    pub charset: &'static str,
}

impl std::fmt::Display for Misfit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "the bytes at offset {} are not {}",
            self.offset, self.charset
        )
    }
}

impl std::error::Error for Misfit {}

impl Charset {
    /// The decoder for a file that begins with `start`. UTF-8 has none: it is checked later, where its rows are known.
    pub fn decoder(self, start: &[u8]) -> Result<Option<OtherDecoder>, &'static str> {
        // UTF-32 would pass for UTF-16 with a NUL after each character.
        if UTF_32_BOMS.contains(&start) {
            return match self {
                Self::Lenient => Ok(None),
                Self::Other {
                    decoder,
                    is_utf32: true,
                } => Ok(Some(decoder)),
                _ => Err("this is UTF-32: save it as UTF-8, or give the command --charset utf-32"),
            };
        }
        let is_strict = !matches!(self, Self::Lenient);
        let encoding = match (Encoding::for_bom(start), self) {
            (Some((marked, _)), _) => marked,
            (None, Self::Lenient) => UTF_8,
            (None, Self::Standard(named)) => named,
            (None, Self::Other { decoder, .. }) => return Ok(Some(decoder)),
        };
        if encoding == UTF_8 {
            return Ok(None);
        }
        let mut standard = StandardDecoder {
            decoder: encoding.new_decoder_without_bom_handling(),
            is_strict,
            offset: 0,
        };
        Ok(Some(Box::new(move |block, is_last| standard.decode(block, is_last))))
    }
}

struct StandardDecoder {
    decoder: Decoder,
    is_strict: bool,
    offset: u64,
}

impl StandardDecoder {
    fn decode(&mut self, mut block: &[u8], is_last: bool) -> io::Result<String> {
        let room = self.decoder.max_utf8_buffer_length(block.len());
        let mut text = String::with_capacity(room.expect("a block is small"));
        loop {
            let (result, used) = self
                .decoder
                .decode_to_string_without_replacement(block, &mut text, is_last);
            self.offset += used as u64;
            block = &block[used..];
            match result {
                DecoderResult::InputEmpty => return Ok(text),
                DecoderResult::OutputFull => text.reserve(BLOCK),
                DecoderResult::Malformed(..) if !self.is_strict => text.push(char::REPLACEMENT_CHARACTER),
                DecoderResult::Malformed(len, read_past) => {
                    let misfit = Misfit {
                        offset: self.offset - u64::from(len + read_past),
                        charset: self.decoder.encoding().name(),
                    };
                    return Err(io::Error::new(ErrorKind::InvalidData, misfit));
                }
            }
        }
    }
}

/// Reads as UTF-8 what a decoder makes of some bytes.
pub struct Transcoder {
    bytes: Bytes,
    decoder: OtherDecoder,
    decoded: io::Cursor<String>,
    has_ended: bool,
}

impl Transcoder {
    pub fn new(bytes: Bytes, decoder: OtherDecoder) -> Self {
        Self {
            bytes,
            decoder,
            decoded: io::Cursor::default(),
            has_ended: false,
        }
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.position() == self.decoded.get_ref().len() as u64 && !self.has_ended {
            let mut block = Vec::with_capacity(BLOCK);
            self.bytes.by_ref().take(BLOCK as u64).read_to_end(&mut block)?;
            self.has_ended = block.len() < BLOCK;
            self.decoded = io::Cursor::new((self.decoder)(&block, self.has_ended)?);
        }
        self.decoded.read(buffer)
    }
}
