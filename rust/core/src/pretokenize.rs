//! The pre-tokenizers: each splits or rewrites the parts that the one before gave. What the last gives are words.

use std::ops::Range;

use crate::error::{Result, invalid};
use crate::interrupt::Pace;
use crate::normalize::{is_punctuation, spell_bytes};
use crate::pattern::Matcher;
use crate::spec::{Behavior, Metaspace, Pattern, PreTokenizer, PrependScheme, Syntax};
use crate::split::Splitter;
use crate::split::read::{self, Gaps};
use crate::view::{Buffer, View};

/// Each pre-tokenizer calls the next, so a long chain would overflow the stack.
const MAX_PRE_TOKENIZERS: usize = 100;
/// Each `Metaspace` may add a mark to every character, and each `ByteLevel` may make two bytes of one.
const MAX_DOUBLINGS: usize = 4;

pub(crate) enum Stage {
    Known(Splitter),
    Split {
        matcher: Matcher,
        behavior: Behavior,
        invert: bool,
    },
    FixedLength(usize),
    PrefixSpace,
    /// Writes the bytes in GPT-2's alphabet. A later stage may then split inside a character of the text.
    SpellBytes,
    /// Marks the spaces. The split at the marks is a stage of its own.
    MarkSpaces(Metaspace),
}

pub(crate) type Visit<'v> = &'v mut dyn FnMut(View) -> Result<()>;

fn isolating_regex(spec: &PreTokenizer) -> Option<(&str, Syntax)> {
    match spec {
        PreTokenizer::Split {
            pattern: Pattern::Regex(source, syntax),
            behavior: Behavior::Isolated,
            ..
        } => Some((source, *syntax)),
        _ => None,
    }
}

/// The splitter that does all of one pre-tokenizer's work.
fn splitter_for(spec: &PreTokenizer) -> Option<Splitter> {
    match spec {
        PreTokenizer::ByteLevel(options) if options.use_regex && !options.add_prefix_space => Some(Splitter::GPT2),
        PreTokenizer::Split {
            pattern: Pattern::Regex(source, syntax),
            behavior,
            invert,
        } => match (behavior, invert) {
            (Behavior::Isolated, _) => read::splitter(source, *syntax, Gaps::Kept),
            (Behavior::Removed, true) => read::splitter(source, *syntax, Gaps::Dropped),
            _ => None,
        },
        _ => None,
    }
}

/// The splitter that does the work of a split at digits and of the next splits in one pass, and their number.
fn splitter_from_digits(specs: &[PreTokenizer]) -> Option<(Splitter, usize)> {
    let [first, second, later @ ..] = specs else {
        return None;
    };
    if let PreTokenizer::Digits {
        individual_digits: true,
    } = first
    {
        return Some((read::after_digits_stage(splitter_for(second)?)?, 2));
    }
    let group = read::digit_group(isolating_regex(first)?)?;
    if let Some(splitter) = splitter_for(second) {
        return Some((read::after_digit_split(group, splitter)?, 2));
    }
    let splitter = read::deepseek(group, isolating_regex(second)?, isolating_regex(later.first()?)?)?;
    Some((splitter, 3))
}

/// If the model `takes_bytes`, the last `ByteLevel` leaves their spelling to it.
pub(crate) fn compile(specs: &[PreTokenizer], takes_bytes: bool) -> Result<Vec<Stage>> {
    if specs.len() > MAX_PRE_TOKENIZERS {
        let count = specs.len();
        return Err(invalid!(
            "{count} pre-tokenizers are over the limit of {MAX_PRE_TOKENIZERS}"
        ));
    }
    let is_metaspace = |spec: &PreTokenizer| matches!(spec, PreTokenizer::Metaspace(_));
    let is_byte_level = |spec: &PreTokenizer| matches!(spec, PreTokenizer::ByteLevel(_));
    let doublings = specs.iter().filter(|spec| is_metaspace(spec) || is_byte_level(spec));
    let count = doublings.count() - usize::from(takes_bytes);
    if count > MAX_DOUBLINGS {
        return Err(invalid!(
            "{count} Metaspace or ByteLevel pre-tokenizers are over the limit of {MAX_DOUBLINGS}"
        ));
    }
    let mut stages = Vec::new();
    for on_one_text in specs.split_inclusive(is_byte_level) {
        add_fused_stages(on_one_text, &mut stages)?;
        if on_one_text.last().is_some_and(is_byte_level) {
            stages.push(Stage::SpellBytes);
        }
    }
    if takes_bytes {
        stages.pop();
    }
    Ok(stages)
}

/// Each splitter stands for as many of `specs` as it can.
fn add_fused_stages(mut specs: &[PreTokenizer], stages: &mut Vec<Stage>) -> Result<()> {
    while let Some((spec, later)) = specs.split_first() {
        if let Some((splitter, count)) = splitter_from_digits(specs).or_else(|| Some((splitter_for(spec)?, 1))) {
            stages.push(Stage::Known(splitter));
            specs = &specs[count..];
        } else {
            add_stages(spec, stages)?;
            specs = later;
        }
    }
    Ok(())
}

fn add_stages(spec: &PreTokenizer, stages: &mut Vec<Stage>) -> Result<()> {
    let split = |matcher, behavior| Stage::Split {
        matcher,
        behavior,
        invert: false,
    };
    let by_class = |test: fn(char) -> bool, behavior| split(Matcher::Class(test), behavior);
    match *spec {
        PreTokenizer::BertPreTokenizer => {
            stages.push(by_class(char::is_whitespace, Behavior::Removed));
            stages.push(by_class(is_punctuation, Behavior::Isolated));
        }
        PreTokenizer::Whitespace => stages.push(Stage::Split {
            matcher: Matcher::regex(r"\w+|[^\w\s]+")?,
            behavior: Behavior::Removed,
            invert: true,
        }),
        PreTokenizer::WhitespaceSplit => stages.push(by_class(char::is_whitespace, Behavior::Removed)),
        PreTokenizer::ByteLevel(options) => {
            if options.add_prefix_space {
                stages.push(Stage::PrefixSpace);
            }
            if options.use_regex {
                stages.push(Stage::Known(Splitter::GPT2));
            }
        }
        PreTokenizer::Metaspace(options) => {
            stages.push(Stage::MarkSpaces(options));
            if options.split {
                let mark = Matcher::Literal(options.replacement.into());
                stages.push(split(mark, Behavior::MergedWithNext));
            }
        }
        PreTokenizer::Split {
            ref pattern,
            behavior,
            invert,
        } => stages.push(Stage::Split {
            matcher: Matcher::new(pattern)?,
            behavior,
            invert,
        }),
        PreTokenizer::Punctuation { behavior } => stages.push(by_class(is_punctuation, behavior)),
        PreTokenizer::Digits { individual_digits } => {
            let behavior = if individual_digits {
                Behavior::Isolated
            } else {
                Behavior::Contiguous
            };
            stages.push(by_class(char::is_numeric, behavior));
        }
        PreTokenizer::CharDelimiterSplit { delimiter } => {
            stages.push(split(Matcher::Literal(delimiter.into()), Behavior::Removed));
        }
        PreTokenizer::FixedLength { length } => stages.push(Stage::FixedLength(length.get())),
    }
    Ok(())
}

/// Whether a stage treats the start of the caller's text in a way of its own.
pub(crate) fn needs_origin(stages: &[Stage]) -> bool {
    let marks_first =
        |stage: &Stage| matches!(stage, Stage::MarkSpaces(options) if options.prepend_scheme == PrependScheme::First);
    stages.iter().any(marks_first)
}

/// Calls `visit` with each part that the stages give. None is empty.
#[inline]
pub(crate) fn pretokenize(stages: &[Stage], source: View, buffers: &mut Vec<Buffer>, visit: Visit) -> Result<()> {
    if stages.is_empty() && !source.text.is_empty() {
        return visit(source);
    }
    if buffers.len() < stages.len() {
        buffers.resize_with(stages.len(), Buffer::default);
    }
    run_stages(stages, source, buffers, visit)
}

/// `buffers` has one for each stage.
fn run_stages(stages: &[Stage], source: View, buffers: &mut [Buffer], visit: Visit) -> Result<()> {
    let text = source.text;
    if text.is_empty() {
        return Ok(());
    }
    let Some((stage, later)) = stages.split_first() else {
        return visit(source);
    };
    let (buffer, buffers) = buffers.split_first_mut().expect("one for each stage");
    let mut pass_on = |view: View| run_stages(later, view, buffers, visit);
    match stage {
        Stage::Known(splitter) => split_by_length(source, |rest| splitter.first_piece(rest), pass_on),
        Stage::FixedLength(chars) => {
            let first_len = |rest: &str| rest.char_indices().nth(*chars).map_or(rest.len(), |(at, _)| at);
            split_by_length(source, first_len, pass_on)
        }
        Stage::Split {
            matcher,
            behavior,
            invert,
        } => split_at_matches(text, matcher, *behavior, *invert, |part| pass_on(source.slice(part))),
        Stage::PrefixSpace if text.starts_with(' ') => pass_on(source),
        Stage::PrefixSpace => {
            buffer.clear();
            buffer.put(" ", source, 0);
            buffer.copy(source);
            pass_on(buffer.view())
        }
        Stage::SpellBytes => {
            buffer.clear();
            spell_bytes(source, buffer);
            pass_on(buffer.view())
        }
        Stage::MarkSpaces(options) => {
            mark_spaces(source, options, buffer);
            pass_on(buffer.view())
        }
    }
}

fn split_by_length(
    mut rest: View,
    first_len: impl Fn(&str) -> usize,
    mut visit: impl FnMut(View) -> Result<()>,
) -> Result<()> {
    let mut pace = Pace::default();
    while !rest.text.is_empty() {
        pace.step();
        let len = first_len(rest.text);
        visit(rest.slice(0..len))?;
        rest = rest.after(len);
    }
    Ok(())
}

fn mark_spaces(source: View, options: &Metaspace, out: &mut Buffer) {
    let wants_prefix = match options.prepend_scheme {
        PrependScheme::Always => true,
        PrependScheme::First => source.starts_at_origin(),
        PrependScheme::Never => false,
    };
    out.clear();
    if wants_prefix && !source.text.starts_with([' ', options.replacement]) {
        out.put_char(options.replacement, source, 0);
    }
    out.copy_marking_spaces(source, options.replacement);
}

/// A delimiter is a match or, with `invert`, the text between two.
fn split_at_matches(
    text: &str,
    matcher: &Matcher,
    behavior: Behavior,
    invert: bool,
    mut visit: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    // The part that may still grow.
    let mut open = 0..0;
    let mut last_was_delimiter: Option<bool> = None;
    let mut add = |stretch: Range<usize>, is_delimiter: bool| {
        let joins = match (behavior, last_was_delimiter) {
            (Behavior::Contiguous, Some(was_delimiter)) => was_delimiter == is_delimiter,
            (Behavior::MergedWithPrevious, Some(was_delimiter)) => is_delimiter && !was_delimiter,
            (Behavior::MergedWithNext, Some(was_delimiter)) => was_delimiter && !is_delimiter,
            _ => false,
        };
        last_was_delimiter = Some(is_delimiter);
        if joins {
            open.end = stretch.end;
            return Ok(());
        }
        if !open.is_empty() {
            visit(open.clone())?;
        }
        let is_removed = behavior == Behavior::Removed && is_delimiter;
        open = if is_removed { 0..0 } else { stretch };
        Ok(())
    };
    let mut end = 0;
    let mut pace = Pace::default();
    matcher.for_each(text, |found| {
        pace.step();
        if end < found.start {
            add(end..found.start, invert)?;
        }
        end = found.end;
        add(found, !invert)
    })?;
    if end < text.len() {
        add(end..text.len(), invert)?;
    }
    visit(open)
}
