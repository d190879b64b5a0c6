//! The files of a folder that git would not ignore.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// The regular files in order of name, and a message for each thing that could not be read. Links are not followed.
#[pyfunction]
pub fn walk_folder(py: Python, folder: PathBuf, everything: bool) -> PyResult<(Vec<OsString>, Vec<String>)> {
    // In a repository the rules are git's. Elsewhere, as in an unpacked archive, the folder's own still hold.
    let in_repository = folder
        .canonicalize()?
        .ancestors()
        .any(|parent| parent.join(".git").exists());
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(!everything)
        .require_git(in_repository)
        .parents(in_repository && !everything)
        .git_global(in_repository && !everything)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for entry in walk {
        py.check_signals()?;
        match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => files.push(entry.into_path().into()),
            Err(error) if error.is_io() => failures.push(error.to_string()),
            // As in git, a line that is no pattern matches nothing.
            _ => {}
        }
    }
    Ok((files, failures))
}
