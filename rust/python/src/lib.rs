//! The Python bindings. They convert values and release the GIL; the work is in `tokmill_core`.

mod arguments;
mod arrays;
mod batch;
mod budget;
mod corpus;
mod decode;
mod derive;
mod digest;
mod encode;
mod encoding;
mod errors;
mod gguf;
mod gil;
mod guarded;
mod images;
mod immortal;
mod inspect;
mod ints;
mod lists;
mod offsets;
mod options;
mod padded;
mod plain_calls;
mod save;
mod shutdown;
mod spec;
mod text;
mod threads;
mod train;
mod transformers;

#[pyo3::pymodule(gil_used = false)]
mod _native {
    #[pymodule_export]
    use super::digest::{sha1, sha256};
    #[pymodule_export]
    use super::encoding::Encoding;
    #[pymodule_export]
    use super::errors::disallowed;
    #[pymodule_export]
    use super::gguf::{gguf_templates, gguf_tokenizer};
    #[pymodule_export]
    use super::images::{Scanned, scan};
    #[pymodule_export]
    use super::spec::{FileFormat, Spec};

    #[pymodule_export]
    const R50K_PATTERN: &str = tokmill_core::split::known::R50K;
    #[pymodule_export]
    const CL100K_PATTERN: &str = tokmill_core::split::known::CL100K;
    #[pymodule_export]
    const O200K_PATTERN: &str = tokmill_core::split::known::O200K;
    #[pymodule_export]
    const LLAMA3_PATTERN: &str = tokmill_core::split::known::LLAMA3;
    #[pymodule_export]
    const QWEN_PATTERN: &str = tokmill_core::split::known::QWEN;
    #[pymodule_export]
    const LARGEST_IMAGE: usize = tokmill_core::image::LARGEST;
    #[pymodule_export]
    const TESTED_MINOR_VERSIONS: (u8, u8) = super::immortal::TESTED_MINOR_VERSIONS;
    #[pymodule_export]
    const HAS_DEBUG_ASSERTIONS: bool = cfg!(debug_assertions);
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn register(module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        // The core reads `TOKMILL_SIMD` once, and must not do so while another thread sets a variable.
        tokmill_core::simd_level();
        tokmill_core::fork::watch();
        super::threads::read_setting(module.py())?;
        super::immortal::enable(module.py())?;
        super::plain_calls::install(module.py())?;
        super::errors::make_panics_ordinary(module)?;
        super::budget::register(module)?;
        super::corpus::register(module)?;
        super::transformers::register(module)?;
        super::train::register(module)
    }

    #[pyo3::pyfunction]
    fn simd_level() -> &'static str {
        tokmill_core::simd_level()
    }
}
