//! The hashes that loading needs. Importing `hashlib` would add a fifth to the time to load.

use ::sha1::Sha1;
use pyo3::prelude::*;
use sha2::{Digest, Sha256};

#[pyfunction]
pub fn sha1(data: &[u8]) -> String {
    format!("{:x}", Sha1::digest(data))
}

#[pyfunction]
pub fn sha256(data: &[u8]) -> String {
    format!("{:x}", Sha256::digest(data))
}
