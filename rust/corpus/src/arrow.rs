//! Borrows columns of strings through Arrow's C interface, whose layout is frozen.
//!
//! <https://arrow.apache.org/docs/format/CDataInterface.html>. The Python tests hold every layout to PyArrow's reading.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use crate::error::{Result, invalid};

#[repr(C)]
pub struct ArrowSchema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
pub struct ArrowArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
pub struct ArrowArrayStream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut Self) -> *const c_char,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

macro_rules! release_on_drop {
    ($($name:ty),*) => {$(
        impl Drop for $name {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: only a producer fills one of these, and its owner is to release it once.
                    unsafe { release(self) }
                }
            }
        }
    )*};
}
release_on_drop!(ArrowSchema, ArrowArray);

#[derive(Clone, Copy)]
enum Layout {
    Nulls,
    Offsets32,
    Offsets64,
    Views,
}

impl ArrowSchema {
    /// `None` if the values are not strings.
    fn layout(&self) -> Option<Layout> {
        // SAFETY: a schema that has not been released has a format, which ends with NUL.
        let format = self.release.map(|_| unsafe { CStr::from_ptr(self.format) })?;
        match format.to_bytes() {
            b"n" => Some(Layout::Nulls),
            b"u" => Some(Layout::Offsets32),
            b"U" => Some(Layout::Offsets64),
            b"vu" => Some(Layout::Views),
            _ => None,
        }
    }
}

/// One contiguous array of strings. The producer's memory lives as long as this does.
pub struct Column {
    array: ArrowArray,
    layout: Layout,
}

// SAFETY: exported buffers never change, and an array may be released on any thread.
unsafe impl Send for Column {}

impl Column {
    /// Takes over `array`. `None` if it does not hold strings.
    pub fn from_array(schema: &ArrowSchema, array: &mut ArrowArray) -> Option<Self> {
        let (layout, release) = (schema.layout()?, array.release.take()?);
        Some(Self {
            array: ArrowArray {
                release: Some(release),
                ..*array
            },
            layout,
        })
    }

    /// All the arrays of a stream. `None` if they do not hold strings.
    pub fn from_stream(stream: &mut ArrowArrayStream) -> Result<Option<Vec<Self>>> {
        if stream.release.is_none() {
            return Err(invalid("the Arrow stream has already been read"));
        }
        let Some(layout) = stream.get(stream.get_schema)?.layout() else {
            return Ok(None);
        };
        let mut columns = Vec::new();
        while let array = stream.get(stream.get_next)?
            && array.release.is_some()
        {
            columns.push(Self { array, layout });
        }
        Ok(Some(columns))
    }

    pub fn rows(&self) -> usize {
        self.array.length.max(0) as usize
    }

    /// The text of a row, or `None` for a null.
    pub fn get(&self, row: usize) -> Result<Option<&str>, &'static str> {
        assert!(row < self.rows());
        let at = self.array.offset as usize + row;
        // SAFETY: the layout says which buffers there are, and they cover the array's offset and length.
        let bytes = unsafe {
            match self.layout {
                Layout::Nulls => return Ok(None),
                _ if !self.buffer(0).is_null() && self.item::<u8>(0, at / 8) >> (at % 8) & 1 == 0 => return Ok(None),
                Layout::Offsets32 => self.bytes(2, self.item::<i32>(1, at).into(), self.item::<i32>(1, at + 1).into()),
                Layout::Offsets64 => self.bytes(2, self.item(1, at), self.item(1, at + 1)),
                Layout::Views => self.view(at),
            }
        };
        let bytes = bytes.ok_or("the Arrow array is damaged")?;
        simdutf8::basic::from_utf8(bytes)
            .map(Some)
            .map_err(|_| "the text is not UTF-8")
    }

    /// # Safety
    /// The array has the layout of views, and view `at`.
    unsafe fn view(&self, at: usize) -> Option<&[u8]> {
        // After the views come the buffers of text, and last a buffer of their sizes.
        let (start, last) = (16 * at as i64 + 4, self.array.n_buffers as usize - 1);
        // SAFETY: the view is there, and what it points to is checked against the sizes.
        unsafe {
            let [len, _, buffer, offset] = self.item::<[i32; 4]>(1, at).map(i64::from);
            if len <= 12 {
                return self.bytes(1, start, start + len);
            }
            let buffer = usize::try_from(buffer).ok().filter(|buffer| buffer + 2 < last)?;
            if offset + len <= self.item(last, buffer) {
                self.bytes(buffer + 2, offset, offset + len)
            } else {
                None
            }
        }
    }

    /// # Safety
    /// The array has this buffer.
    unsafe fn buffer(&self, buffer: usize) -> *const u8 {
        // SAFETY: as the caller promises.
        unsafe { *self.array.buffers.add(buffer) }
    }

    /// # Safety
    /// The array has this buffer, and the buffer has this item. It need not be aligned.
    unsafe fn item<T>(&self, buffer: usize, at: usize) -> T {
        // SAFETY: as the caller promises.
        unsafe { self.buffer(buffer).cast::<T>().add(at).read_unaligned() }
    }

    /// # Safety
    /// The array has this buffer, and the buffer has `end` bytes.
    unsafe fn bytes(&self, buffer: usize, start: i64, end: i64) -> Option<&[u8]> {
        let (start, end) = (usize::try_from(start).ok()?, usize::try_from(end).ok()?);
        match end.checked_sub(start)? {
            // An empty buffer may be null.
            0 => Some(&[]),
            // SAFETY: as the caller promises.
            len => Some(unsafe { std::slice::from_raw_parts(self.buffer(buffer).add(start), len) }),
        }
    }
}

impl ArrowArrayStream {
    /// `callback` is one of this stream's own.
    fn get<T>(&mut self, callback: unsafe extern "C" fn(*mut Self, *mut T) -> c_int) -> Result<T> {
        let mut value = MaybeUninit::zeroed();
        // SAFETY: the stream has not been released. Zeros are a released schema or array, which success may leave.
        if unsafe { callback(self, value.as_mut_ptr()) } == 0 {
            // SAFETY: see above.
            return Ok(unsafe { value.assume_init() });
        }
        // SAFETY: after a failure this gives null, or a string that lasts until the next call.
        let cause = unsafe {
            let message = (self.get_last_error)(self);
            if message.is_null() {
                c"no cause given"
            } else {
                CStr::from_ptr(message)
            }
        };
        Err(invalid(format!("the Arrow stream failed: {}", cause.to_string_lossy())))
    }
}
