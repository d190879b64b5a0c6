//! What the formats that are text have in common.

use std::borrow::Cow;

use crate::error::{Result, invalid};

/// Refuses what a failed download or checkout leaves in a file's place.
pub(super) fn refuse_impostors(start: &str) -> Result<()> {
    let starts_with = |opening: &str| {
        let start = start.get(..opening.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    if start.is_empty() {
        Err(invalid!("the file is empty"))
    } else if starts_with("version https://git-lfs") {
        Err(invalid!(
            "this is a Git LFS pointer and not the file itself: run `git lfs pull`"
        ))
    } else if ["<!doctype", "<html", "<?xml"].into_iter().any(starts_with) {
        Err(invalid!("this is an HTML or XML page, probably from a failed download"))
    } else {
        Ok(())
    }
}

pub(super) fn as_text(file: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(file);
    if is_malformed {
        let well_formed = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(invalid!("line {}: this is not UTF-8", well_formed.split('\n').count()));
    }
    refuse_impostors(text.trim_start())?;
    Ok(text)
}

/// The lines that are not blank, each with its number.
pub(super) fn filled_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // `str::lines` is slow on lines as short as these.
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let lines = ends.scan(0, move |start, end| {
        let line = &text[std::mem::replace(start, end + 1)..end];
        Some(line.strip_suffix('\r').filter(|_| end < text.len()).unwrap_or(line))
    });
    let numbered = (1..).zip(lines);
    numbered.filter(|(_, line)| !line.trim_ascii().is_empty())
}
