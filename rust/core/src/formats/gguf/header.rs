//! The key-value pairs at the start of a GGUF file. Nothing after them is read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use crate::error::{Error, Result, invalid, quote, unsupported};

pub const MAGIC: &[u8] = b"GGUF";

/// The largest published vocabularies take 16 MB.
const MAX_BYTES: usize = 256 << 20;
const MAX_FIELDS: u64 = 1 << 16;
/// Bytes that are read at a time.
const BLOCK: usize = 256 << 10;
/// After the magic and the version come the numbers of tensors and of fields, and then the fields.
const COUNTS: Range<usize> = 8..24;

// The types of values.
const U8: u32 = 0;
const I8: u32 = 1;
const U32: u32 = 4;
const I32: u32 = 5;
const F32: u32 = 6;
const BOOL: u32 = 7;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// The bytes of a value, for a type that has a fixed size.
fn width(kind: u32) -> Option<u64> {
    match kind {
        U8 | I8 | BOOL => Some(1),
        2 | 3 => Some(2),
        U32 | I32 | F32 => Some(4),
        10..=12 => Some(8),
        _ => None,
    }
}

fn bears_on_tokens(key: &str) -> bool {
    let starts = ["tokenizer.ggml.", "tokenizer.chat_template"];
    starts.iter().any(|start| key.starts_with(start)) || matches!(key, "general.name" | "general.architecture")
}

struct Field {
    /// The bytes of the key and the value.
    whole: Range<usize>,
    is_array: bool,
    /// The type of the value, or of an array's items.
    kind: u32,
    /// The bytes of the value, or of an array's items.
    items: Range<usize>,
}

/// Memory grows with the bytes that have come, and never with a size that the file claims.
struct Scanner<'a, R> {
    bytes: Cow<'a, [u8]>,
    at: usize,
    more: R,
}

impl<R: Read> Scanner<'_, R> {
    /// Where this many more bytes end.
    #[inline]
    fn end_after(&self, len: u64) -> Result<usize> {
        if len > (MAX_BYTES - self.at) as u64 {
            return Err(invalid!(
                "the GGUF header is damaged, or over the limit of {} MiB",
                MAX_BYTES >> 20
            ));
        }
        Ok(self.at + len as usize)
    }

    #[inline]
    fn take(&mut self, len: u64) -> Result<&[u8]> {
        let end = self.end_after(len)?;
        if end > self.bytes.len() {
            self.fill(end)?;
        }
        let start = std::mem::replace(&mut self.at, end);
        Ok(&self.bytes[start..end])
    }

    #[cold]
    fn fill(&mut self, end: usize) -> Result<()> {
        let wanted = BLOCK.max(end - self.bytes.len());
        let mut block = self.more.by_ref().take(wanted as u64);
        let read = block.read_to_end(self.bytes.to_mut());
        read.map_err(|error| invalid!("the GGUF header could not be read: {error}"))?;
        if end > self.bytes.len() {
            return Err(invalid!("the GGUF header is cut short, at {} bytes", self.bytes.len()));
        }
        Ok(())
    }

    fn u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into().expect("four bytes")))
    }

    #[inline]
    fn u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.take(8)?.try_into().expect("eight bytes")))
    }

    #[inline]
    fn string(&mut self) -> Result<&[u8]> {
        let len = self.u64()?;
        self.take(len)
    }

    /// The fields that bear on tokens.
    fn fields(&mut self) -> Result<BTreeMap<String, Field>> {
        if self.take(4)? != MAGIC {
            return Err(invalid!("this is not a GGUF file"));
        }
        match self.u32()? {
            2 | 3 => {}
            swapped if matches!(swapped.swap_bytes(), 2 | 3) => {
                return Err(unsupported!("we do not read a big-endian GGUF file"));
            }
            version => return Err(unsupported!("we read versions 2 and 3 of GGUF, and this is {version}")),
        }
        let _tensors = self.u64()?;
        let count = self.u64()?;
        if count > MAX_FIELDS {
            return Err(invalid!(
                "the GGUF header's {count} fields are over the limit of {MAX_FIELDS}"
            ));
        }
        let mut fields = BTreeMap::new();
        for _ in 0..count {
            let start = self.at;
            let key = String::from_utf8_lossy(self.string()?).into_owned();
            let field = self.value(start).map_err(|error| error.within(quote(&key)))?;
            if bears_on_tokens(&key) && fields.insert(key.clone(), field).is_some() {
                return Err(invalid!("the GGUF header has {} twice", quote(key)));
            }
        }
        Ok(fields)
    }

    /// Passes over the value of the field that began at `start`.
    fn value(&mut self, start: usize) -> Result<Field> {
        let mut kind = self.u32()?;
        let mut count = 1;
        let is_array = kind == ARRAY;
        if is_array {
            kind = self.u32()?;
            count = self.u64()?;
        }
        let first = self.at;
        if let Some(width) = width(kind) {
            self.take(count.saturating_mul(width))?;
        } else if kind == STRING {
            // Each has at least its length.
            self.end_after(count.saturating_mul(8))?;
            for _ in 0..count {
                self.string()?;
            }
        } else {
            return Err(invalid!(
                "the GGUF header is damaged: no value here can have the type {kind}"
            ));
        }
        Ok(Field {
            whole: start..self.at,
            is_array,
            kind,
            items: first..self.at,
        })
    }
}

/// Reads the start of a model's file, and gives a GGUF file that has only its tokenizer. Every quantization of a model
/// gives the same.
pub fn tokenizer_of(model: impl Read) -> Result<Vec<u8>> {
    let mut scanner = Scanner {
        bytes: Cow::default(),
        at: 0,
        more: model,
    };
    let mut kept: Vec<Range<usize>> = scanner.fields()?.into_values().map(|field| field.whole).collect();
    kept.sort_by_key(|whole| whole.start);
    let mut file = scanner.bytes.into_owned();
    file[COUNTS].copy_from_slice([0, kept.len() as u64].map(u64::to_le_bytes).as_flattened());
    let mut end = COUNTS.end;
    for whole in kept {
        let len = whole.len();
        file.copy_within(whole, end);
        end += len;
    }
    file.truncate(end);
    Ok(file)
}

/// Each getter gives `None` for a key that is absent, and an error for a value of another type.
pub(super) struct Header<'a> {
    file: &'a [u8],
    fields: BTreeMap<String, Field>,
}

impl<'a> Header<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let mut scanner = Scanner {
            bytes: file.into(),
            at: 0,
            more: std::io::empty(),
        };
        let fields = scanner.fields()?;
        Ok(Self { file, fields })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// The type and the bytes of a value that has one of these types.
    fn get(&self, key: &str, is_array: bool, kinds: &[u32], expected: &str) -> Result<Option<(u32, &'a [u8])>> {
        match self.fields.get(key) {
            None => Ok(None),
            Some(field) if field.is_array == is_array && kinds.contains(&field.kind) => {
                Ok(Some((field.kind, &self.file[field.items.clone()])))
            }
            Some(_) => Err(invalid!("{key} must be {expected}")),
        }
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let value = self.get(key, false, &[BOOL], "true or false")?;
        Ok(value.map(|(_, bytes)| bytes != [0]))
    }

    pub fn id(&self, key: &str) -> Result<Option<u32>> {
        let value = self.get(key, false, &[U32], "an unsigned number of 32 bits")?;
        Ok(value.and_then(|(_, bytes)| words(bytes).next()))
    }

    pub fn text(&self, key: &str) -> Result<Option<Cow<'a, str>>> {
        let value = self.get(key, false, &[STRING], "a string")?;
        Ok(value.and_then(|(_, bytes)| strings(bytes).next().map(String::from_utf8_lossy)))
    }

    pub fn texts(&self, key: &str) -> Result<Option<Vec<&'a str>>> {
        let not_text =
            |nth: usize, item: &[u8]| -> Error { invalid!("{key}: item {nth}, {}, is not UTF-8", quote(item)) };
        let as_text = |(nth, item)| str::from_utf8(item).map_err(|_| not_text(nth, item));
        let value = self.get(key, true, &[STRING], "a list of strings")?;
        value
            .map(|(_, bytes)| strings(bytes).enumerate().map(as_text).collect())
            .transpose()
    }

    pub fn bytes(&self, key: &str) -> Result<Option<&'a [u8]>> {
        let value = self.get(key, true, &[U8, I8], "a list of bytes")?;
        Ok(value.map(|(_, bytes)| bytes))
    }

    pub fn integers(&self, key: &str) -> Result<Option<Vec<u32>>> {
        let value = self.get(key, true, &[I32, U32], "a list of integers of 32 bits")?;
        Ok(value.map(|(_, bytes)| words(bytes).collect()))
    }

    pub fn numbers(&self, key: &str) -> Result<Option<Vec<f32>>> {
        let value = self.get(key, true, &[F32, I32], "a list of numbers of 32 bits")?;
        Ok(value.map(|(kind, bytes)| match kind {
            F32 => words(bytes).map(f32::from_bits).collect(),
            _ => words(bytes).map(|word| word.cast_signed() as f32).collect(),
        }))
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

fn strings(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = bytes.split_first_chunk()?;
        let (string, rest) = rest.split_at_checked(u64::from_le_bytes(*len) as usize)?;
        bytes = rest;
        Some(string)
    })
}
