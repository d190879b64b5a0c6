//! Borrows columns of strings through Arrow's C interface, whose layout is frozen.
//!
//! <https://arrow.apache.org/docs/format/CDataInterface.html>. The Python tests hold every layout to PyArrow's reading.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use crate::error::{NOT_UTF8, Result, invalid};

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
    get_schema: Option<Getter<ArrowSchema>>,
    get_next: Option<Getter<ArrowArray>>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

type Getter<T> = unsafe extern "C" fn(*mut ArrowArrayStream, *mut T) -> c_int;

const DAMAGED: &str = "the Arrow array is damaged";

macro_rules! release_on_drop {
    ($($name:ty),*) => {$(
        impl Drop for $name {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: only a producer sets `release`. Moving a struct out clears it, so it is called once.
                    unsafe { release(self) }
                }
            }
        }
    )*};
}
release_on_drop!(ArrowSchema, ArrowArray, ArrowArrayStream);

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
        if self.release.is_none() || self.format.is_null() {
            return None;
        }
        // SAFETY: the format of a schema that has not been released ends with NUL, and lives as long as the schema.
        let format = unsafe { CStr::from_ptr(self.format) };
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

// SAFETY: the interface lets any thread release an array. A producer that needs the GIL for that takes it itself.
unsafe impl Send for Column {}
// SAFETY: `&Column` only reads, and the interface forbids both sides to change exported buffers. We own the export, so
// they outlive the Python object, whatever a signal handler, another thread or the collector does to that.
unsafe impl Sync for Column {}

impl Column {
    /// Checks all that `get` relies on and that the interface lets us see. It gives no buffer's size.
    fn new(array: ArrowArray, layout: Layout) -> Result<Self> {
        let column = Self { array, layout };
        let ArrowArray {
            length,
            offset,
            n_buffers,
            buffers,
            ..
        } = column.array;
        if length < 0 || offset < 0 || length.checked_add(offset).is_none() {
            return Err(invalid(DAMAGED));
        }
        // With no rows to read, any pointer may be null.
        if length == 0 || matches!(layout, Layout::Nulls) {
            return Ok(column);
        }
        // SAFETY: `buffers` has `n_buffers` pointers.
        if n_buffers < 3 || buffers.is_null() || unsafe { column.buffer(1) }.is_null() {
            return Err(invalid(DAMAGED));
        }
        Ok(column)
    }

    /// Takes over `array`. `None` if it does not hold strings.
    pub fn from_array(schema: &ArrowSchema, array: &mut ArrowArray) -> Result<Option<Self>> {
        if array.release.is_none() {
            return Err(invalid("the Arrow array has already been read"));
        }
        let Some(layout) = schema.layout() else { return Ok(None) };
        let release = array.release.take();
        Self::new(ArrowArray { release, ..*array }, layout).map(Some)
    }

    /// All the arrays of a stream, which outlive it. `None` if they do not hold strings.
    pub fn from_stream(mut stream: ArrowArrayStream) -> Result<Option<Vec<Self>>> {
        let Some(layout) = stream.get(stream.get_schema)?.layout() else {
            return Ok(None);
        };
        let mut columns = Vec::new();
        while let array = stream.get(stream.get_next)?
            && array.release.is_some()
        {
            columns.push(Self::new(array, layout)?);
        }
        Ok(Some(columns))
    }

    pub fn rows(&self) -> usize {
        self.array.length as usize
    }

    /// The text of a row, or `None` for a null.
    pub fn get(&self, row: usize) -> Result<Option<&str>, &'static str> {
        assert!(row < self.rows());
        let at = self.array.offset as usize + row;
        // SAFETY: `new` found the layout's buffers, and the producer vouches that they cover the rows.
        let bytes = unsafe {
            match self.layout {
                Layout::Nulls => return Ok(None),
                _ if self.is_null(at) => return Ok(None),
                Layout::Offsets32 => self.between_offsets::<i32>(at),
                Layout::Offsets64 => self.between_offsets::<i64>(at),
                Layout::Views => self.view(at),
            }
        };
        let text = simdutf8::basic::from_utf8(bytes.ok_or(DAMAGED)?).map_err(|_| NOT_UTF8)?;
        Ok(Some(text))
    }

    /// # Safety
    /// The array has buffers, and a row at `at`.
    unsafe fn is_null(&self, at: usize) -> bool {
        // SAFETY: the first buffer is either absent or has a bit for each row.
        unsafe { !self.buffer(0).is_null() && self.item::<u8>(0, at / 8) >> (at % 8) & 1 == 0 }
    }

    /// # Safety
    /// The array has offsets of this type, and a row at `at`.
    unsafe fn between_offsets<T: Into<i64>>(&self, at: usize) -> Option<&[u8]> {
        let past_rows = self.array.offset as usize + self.rows();
        // SAFETY: there is one offset more than there are rows.
        let [start, end, last] = [at, at + 1, past_rows].map(|at| unsafe { self.item::<T>(1, at) }.into());
        if end > last {
            return None;
        }
        // SAFETY: the text reaches the last offset. PyArrow checks that much of an array, but not the offsets between.
        unsafe { self.bytes(2, start, end) }
    }

    /// # Safety
    /// The array has the layout of views, and view `at`.
    unsafe fn view(&self, at: usize) -> Option<&[u8]> {
        // After the views come the buffers of text, and last a buffer of their sizes.
        let last = self.array.n_buffers as usize - 1;
        // A short text lies in its view, after the length.
        let start = 16 * at as i64 + 4;
        // SAFETY: the view is there, and what it points to is checked against the sizes.
        unsafe {
            let [len, _, buffer, offset] = self.item::<[i32; 4]>(1, at).map(i64::from);
            if len <= 12 {
                return self.bytes(1, start, start + len);
            }
            let buffer = usize::try_from(buffer).ok().filter(|buffer| buffer + 2 < last)?;
            if !self.buffer(last).is_null() && offset + len <= self.item(last, buffer) {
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
    /// The array has this buffer, and the buffer is null or has `end` bytes.
    unsafe fn bytes(&self, buffer: usize, start: i64, end: i64) -> Option<&[u8]> {
        let start = usize::try_from(start).ok()?;
        let len = usize::try_from(end).ok()?.checked_sub(start)?;
        // An empty buffer may be null, and a slice may not.
        if len == 0 {
            return Some(&[]);
        }
        // SAFETY: as the caller promises.
        let text = unsafe { self.buffer(buffer) };
        if text.is_null() {
            return None;
        }
        // SAFETY: as the caller promises. Bytes need no alignment.
        Some(unsafe { std::slice::from_raw_parts(text.add(start), len) })
    }
}

impl ArrowArrayStream {
    /// Moves the stream out, and leaves this struct released.
    pub fn take(&mut self) -> Self {
        let release = self.release.take();
        Self { release, ..*self }
    }

    /// `getter` is one of this stream's own.
    fn get<T>(&mut self, getter: Option<Getter<T>>) -> Result<T> {
        let (Some(_), Some(getter)) = (self.release, getter) else {
            return Err(invalid("the Arrow stream has already been read"));
        };
        let mut value = MaybeUninit::zeroed();
        // SAFETY: the stream has not been released, and is ours alone.
        if unsafe { getter(self, value.as_mut_ptr()) } != 0 {
            return Err(invalid(format!("the Arrow stream failed: {}", self.last_error())));
        }
        // SAFETY: `T` is a schema or an array. The getter has filled it or left the zeros, which are a released one.
        Ok(unsafe { value.assume_init() })
    }

    fn last_error(&mut self) -> String {
        // SAFETY: the stream has not been released, and its last call failed.
        let message = self.get_last_error.map(|get| unsafe { get(self) });
        match message.filter(|message| !message.is_null()) {
            // SAFETY: the message ends with NUL, and lasts until the stream's next call.
            Some(message) => unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned(),
            None => "no cause given".into(),
        }
    }
}
