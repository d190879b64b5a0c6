//! How a value is written into an image, and read back. An `Array` is read in place, and all else is copied out.
//!
//! To add a table to an image, make it an `Array` and name its field in the `stored!` line under its struct.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::Arc;

use foldhash::HashMap;

use crate::array::{Array, Item};
use crate::lazy::Lazy;

/// Each array starts on a cache line.
const ALIGNMENT: usize = 64;

pub(crate) trait Stored: Sized {
    fn write(&self, image: &mut Vec<u8>);
    /// `None` if the bytes are not what `write` gives.
    fn read(reader: &mut Reader) -> Option<Self>;
}

pub(crate) struct Reader {
    image: Array<u8>,
    at: usize,
}

impl Reader {
    pub fn new(image: Array<u8>) -> Self {
        Self { image, at: 0 }
    }

    pub fn read<T: Stored>(&mut self) -> Option<T> {
        T::read(self)
    }

    #[inline]
    fn take(&mut self, len: usize) -> Option<&[u8]> {
        let bytes = self.image.get(self.at..)?.get(..len)?;
        self.at += len;
        Some(bytes)
    }

    /// The length of a list. Each item takes a byte or more, so a damaged length is never allocated.
    fn count(&mut self) -> Option<usize> {
        self.read().filter(|&count: &usize| count <= self.image.len() - self.at)
    }

    pub fn bytes(&mut self) -> Option<&[u8]> {
        let len = self.read()?;
        self.take(len)
    }
}

pub(crate) fn write_bytes(bytes: &[u8], image: &mut Vec<u8>) {
    bytes.len().write(image);
    image.extend_from_slice(bytes);
}

/// Implements `Stored` from a list of all the fields or variants. One that is left out is a compile error. The fields
/// after `without` are not kept, and get their defaults.
macro_rules! stored {
    ($name:ident { $($field:ident),* $(,)? } $(without { $($skipped:ident),* })?) => {
        impl $crate::stored::Stored for $name {
            fn write(&self, image: &mut Vec<u8>) {
                $($crate::stored::Stored::write(&self.$field, image);)*
            }

            fn read(reader: &mut $crate::stored::Reader) -> Option<Self> {
                Some(Self { $($field: reader.read()?,)* $($($skipped: Default::default(),)*)? })
            }
        }
    };
    (enum $name:ident { $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)? }) => {
        const _: () = {
            #[allow(clippy::upper_case_acronyms, reason = "the names are the variants'")]
            enum Tag { $($variant),* }

            impl $crate::stored::Stored for $name {
                fn write(&self, image: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                            image.push(Tag::$variant as u8);
                            $($($crate::stored::Stored::write($item, image);)*)?
                            $($($crate::stored::Stored::write($field, image);)*)?
                        })*
                    }
                }

                #[inline]
                fn read(reader: &mut $crate::stored::Reader) -> Option<Self> {
                    let tag: u8 = reader.read()?;
                    $(if tag == Tag::$variant as u8 {
                        $($(let $item = reader.read()?;)*)?
                        $($(let $field = reader.read()?;)*)?
                        return Some(Self::$variant $(($($item),*))? $({ $($field),* })?);
                    })*
                    None
                }
            }
        };
    };
}
pub(crate) use stored;

macro_rules! stored_numbers {
    ($($number:ty),*) => {$(
        impl Stored for $number {
            fn write(&self, image: &mut Vec<u8>) {
                image.extend(self.to_ne_bytes());
            }

            #[inline]
            fn read(reader: &mut Reader) -> Option<Self> {
                reader.take(size_of::<Self>()).map(bytemuck::pod_read_unaligned)
            }
        }
    )*};
}
stored_numbers!(u8, u16, u32, u64, f32, f64);

/// For a type that converts to a number, and back if the number is valid.
macro_rules! stored_as {
    ($name:ty, $number:ty, $to_number:expr) => {
        impl Stored for $name {
            fn write(&self, image: &mut Vec<u8>) {
                let number: $number = $to_number(*self);
                number.write(image);
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                reader.read::<$number>()?.try_into().ok()
            }
        }
    };
}
stored_as!(bool, u8, u8::from);
stored_as!(char, u32, u32::from);
stored_as!(usize, u64, |size| size as u64);
stored_as!(NonZeroUsize, usize, usize::from);

impl<T: Item> Stored for Array<T> {
    fn write(&self, image: &mut Vec<u8>) {
        let bytes: &[u8] = bytemuck::cast_slice(self);
        bytes.len().write(image);
        image.resize(image.len().next_multiple_of(ALIGNMENT), 0);
        image.extend_from_slice(bytes);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        let len: usize = reader.read()?;
        let start = reader.at.next_multiple_of(ALIGNMENT);
        let end = start.checked_add(len)?;
        let array = reader.image.part(start..end)?;
        reader.at = end;
        Some(array)
    }
}

impl Stored for String {
    fn write(&self, image: &mut Vec<u8>) {
        write_bytes(self.as_bytes(), image);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        str::from_utf8(reader.bytes()?).ok().map(Self::from)
    }
}

impl Stored for Box<[u8]> {
    fn write(&self, image: &mut Vec<u8>) {
        write_bytes(self, image);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        reader.bytes().map(Self::from)
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, image: &mut Vec<u8>) {
        self.len().write(image);
        for item in self {
            item.write(image);
        }
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        let count = reader.count()?;
        let mut items = Self::with_capacity(count);
        for _ in 0..count {
            items.push(reader.read()?);
        }
        Some(items)
    }
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn write(&self, image: &mut Vec<u8>) {
        for item in self {
            item.write(image);
        }
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        let items: Vec<T> = (0..N).map(|_| reader.read()).collect::<Option<_>>()?;
        items.try_into().ok()
    }
}

/// In order of key, so that one source always gives one image.
impl<K: Stored + Ord + Hash, V: Stored> Stored for HashMap<K, V> {
    fn write(&self, image: &mut Vec<u8>) {
        let mut entries = Vec::from_iter(self);
        entries.sort_unstable_by_key(|&(key, _)| key);
        entries.len().write(image);
        for (key, value) in entries {
            key.write(image);
            value.write(image);
        }
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        (0..reader.count()?)
            .map(|_| Some((reader.read()?, reader.read()?)))
            .collect()
    }
}

fn write_option(value: Option<&impl Stored>, image: &mut Vec<u8>) {
    value.is_some().write(image);
    if let Some(value) = value {
        value.write(image);
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, image: &mut Vec<u8>) {
        write_option(self.as_ref(), image);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        if reader.read()? {
            reader.read().map(Some)
        } else {
            Some(None)
        }
    }
}

/// Kept if it has been built.
impl<T: Stored> Stored for Lazy<T> {
    fn write(&self, image: &mut Vec<u8>) {
        write_option(self.if_built(), image);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        Some(reader.read::<Option<T>>()?.map_or_else(Self::new, Self::with))
    }
}

impl<T: Stored, E: Stored> Stored for Result<T, E> {
    fn write(&self, image: &mut Vec<u8>) {
        self.is_ok().write(image);
        match self {
            Ok(value) => value.write(image),
            Err(error) => error.write(image),
        }
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        if reader.read()? {
            reader.read().map(Ok)
        } else {
            reader.read().map(Err)
        }
    }
}

macro_rules! stored_pointers {
    ($($pointer:ident),*) => {$(
        impl<T: Stored> Stored for $pointer<T> {
            fn write(&self, image: &mut Vec<u8>) {
                (**self).write(image);
            }

            fn read(reader: &mut Reader) -> Option<Self> {
                reader.read().map(Self::new)
            }
        }
    )*};
}
stored_pointers!(Arc, Box);

/// `Iterator::all` with no early exit, which lets the compiler use vectors on a long table.
#[inline(always)]
pub(crate) fn every<T: Copy>(items: &[T], holds: impl Fn(T) -> bool) -> bool {
    items.iter().fold(true, |all, &item| all & holds(item))
}
