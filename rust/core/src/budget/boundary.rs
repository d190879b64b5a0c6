//! The natural places to break a text.

use unicode_segmentation::UnicodeSegmentation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Character,
    Word,
    Sentence,
    Line,
    Paragraph,
}

/// Ends a sentence if white space follows.
fn is_stop(c: char) -> bool {
    matches!(
        c,
        '.' | '!' | '?' | '…' | '‼' | '؟' | '۔' | '।' | '॥' | '։' | '።' | '။' | '។'
    ) || is_cjk_stop(c)
}

/// Ends a sentence with no space after it.
fn is_cjk_stop(c: char) -> bool {
    matches!(c, '。' | '｡' | '！' | '？' | '．')
}

/// Does the work of a space, in scripts that have none.
fn is_cjk_pause(c: char) -> bool {
    matches!(c, '、' | '､' | '，' | '；' | '：')
}

/// Stays with the punctuation before it.
fn is_closer(c: char) -> bool {
    matches!(
        c,
        '"' | '\'' | ')' | ']' | '”' | '’' | '»' | '」' | '』' | '｣' | '）' | '】' | '》' | '〉' | '〕'
    )
}

/// The place after the character at `at`.
pub fn next(text: &str, at: usize) -> usize {
    text.ceil_char_boundary(at + 1)
}

/// The place of the character that ends at `at`.
pub fn previous(text: &str, at: usize) -> usize {
    text.floor_char_boundary(at - 1)
}

/// The last character, or the one before the few quotes and brackets that close there.
fn last_mark(text: &str) -> Option<char> {
    text.chars().rev().take(4).find(|&c| !is_closer(c))
}

/// The level of the place `at`, between the visible character `before` and `after`.
#[inline(always)]
fn level(text: &str, at: usize, before: char, after: char) -> Level {
    if after.is_whitespace() {
        return level_of_blanks(text, at);
    }
    if after.is_ascii() && before.is_ascii_alphanumeric()
        || !(is_cjk_stop(before) || is_cjk_pause(before) || is_closer(before))
        || is_cjk_stop(after)
        || is_closer(after)
    {
        return Level::Character;
    }
    match last_mark(&text[..at]) {
        Some(mark) if is_cjk_stop(mark) => Level::Sentence,
        Some(mark) if is_cjk_pause(mark) => Level::Word,
        _ => Level::Character,
    }
}

fn level_of_blanks(text: &str, at: usize) -> Level {
    let mut breaks = 0;
    let mut before = ' ';
    for c in text[at..].chars().take_while(|c| c.is_whitespace()) {
        breaks += match c {
            '\n' => usize::from(before != '\r'),
            '\r' | '\x0B' | '\u{85}' | '\u{2028}' => 1,
            '\x0C' | '\u{2029}' => 2,
            _ => 0,
        };
        if breaks >= 2 {
            return Level::Paragraph;
        }
        before = c;
    }
    match breaks {
        0 if last_mark(&text[..at]).is_some_and(is_stop) => Level::Sentence,
        0 => Level::Word,
        _ => Level::Line,
    }
}

/// The last of the largest boundaries that are after `floor`, not after `limit`, and follow a visible character. The
/// end of the text is the largest of all.
pub fn last_end(text: &str, floor: usize, limit: usize) -> Option<usize> {
    let searched = text.get(floor..limit).filter(|searched| !searched.is_empty())?;
    let Some(mut after) = text[limit..].chars().next() else {
        return Some(limit);
    };
    let mut at = limit;
    let mut best = None;
    for before in searched.chars().rev() {
        if !before.is_whitespace() {
            match level(text, at, before, after) {
                Level::Paragraph => return Some(at),
                level if best.is_none_or(|(best, _)| level > best) => best = Some((level, at)),
                _ => {}
            }
        }
        at -= before.len_utf8();
        after = before;
    }
    let (level, end) = best?;
    let is_usable = |&at: &usize| at > floor && !text[..at].ends_with(char::is_whitespace);
    let cluster = (level == Level::Character).then(|| cluster_start(text, end));
    Some(cluster.filter(is_usable).unwrap_or(end))
}

/// The start of the grapheme cluster that has the character at `at`.
fn cluster_start(text: &str, at: usize) -> usize {
    text[..next(text, at)]
        .grapheme_indices(true)
        .next_back()
        .map_or(0, |(start, _)| start)
}

/// The first start of a word at or after `from`; failing that, of a visible grapheme cluster.
pub fn first_start(text: &str, from: usize) -> Option<usize> {
    let mut before = text[..from].chars().next_back().unwrap_or(' ');
    for (offset, c) in text[from..].char_indices() {
        let at = from + offset;
        if !c.is_whitespace() && (before.is_whitespace() || level(text, at, before, c) > Level::Character) {
            return Some(at);
        }
        before = c;
    }
    let base = cluster_start(text, from);
    let mut clusters = text[base..].grapheme_indices(true).map(|(at, _)| base + at);
    clusters.find(|&at| at >= from && text[at..].starts_with(|c: char| !c.is_whitespace()))
}

/// The first place at or after `from` that has the first visible character of a line.
pub fn first_line_start(text: &str, from: usize) -> Option<usize> {
    let rest = &text[text[..from].trim_end().len()..];
    let line = rest.split_once(['\n', '\r'])?.1.trim_start();
    (!line.is_empty()).then(|| text.len() - line.len())
}
