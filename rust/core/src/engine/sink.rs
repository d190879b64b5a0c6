//! Where IDs go.

use crate::error::Result;

pub type Sink<'a> = &'a mut dyn TakeIds;

/// A vector, which keeps all IDs, or a closure.
pub trait TakeIds {
    /// Takes the IDs of a text, a few at a time, and may end the work with `Error::Stopped`.
    fn take(&mut self, ids: &[u32]) -> Result<()>;

    /// If `take` only appends to a vector, the engine may write there and spare the copy.
    fn as_vec(&mut self) -> Option<&mut Vec<u32>> {
        None
    }
}

impl TakeIds for Vec<u32> {
    fn take(&mut self, ids: &[u32]) -> Result<()> {
        self.extend_from_slice(ids);
        Ok(())
    }

    fn as_vec(&mut self) -> Option<&mut Vec<u32>> {
        Some(self)
    }
}

impl<F: FnMut(&[u32]) -> Result<()>> TakeIds for F {
    fn take(&mut self, ids: &[u32]) -> Result<()> {
        self(ids)
    }
}
