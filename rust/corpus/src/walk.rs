//! The files of a folder that git would not ignore.

use std::io;
use std::path::{Path, PathBuf};

/// The regular files in order of name, and a message for each thing that could not be read. Links are not followed.
///
/// This reads the environment, to find git's global rules. So no other thread may change that meanwhile.
pub fn walk_folder(folder: &Path, everything: bool) -> io::Result<impl Iterator<Item = Result<PathBuf, String>>> {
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
    Ok(walk.filter_map(|entry| match entry {
        Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => Some(Ok(entry.into_path())),
        Err(error) if error.is_io() => Some(Err(error.to_string())),
        // As in git, a line that is no pattern matches nothing.
        _ => None,
    }))
}
