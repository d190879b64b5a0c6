//! Values built on first use.

use once_cell::race::OnceBox;

/// Never blocks: threads that race each build the value, and one is kept. A lock could stay held in a forked child.
#[derive(Debug)]
pub(crate) struct Lazy<T>(OnceBox<T>);

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// A value that is built already.
    pub fn with(value: T) -> Self {
        Self(OnceBox::with_value(Box::new(value)))
    }

    pub fn is_built(&self) -> bool {
        self.0.get().is_some()
    }

    #[inline(always)]
    pub fn if_built(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline]
    pub fn get(&self, build: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(build()))
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self::new()
    }
}
