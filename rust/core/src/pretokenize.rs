//! The pre-tokenizers: each splits or rewrites the pieces of the one before.

use std::ops::Range;

use crate::aligned::{Buffer, View};
use crate::error::{Result, unsupported};
use crate::interrupt::Pace;
use crate::normalize::is_punctuation;
use crate::pattern::Matcher;
use crate::spec::{Behavior, Metaspace, Pattern, PreTokenizer, PrependScheme, Syntax};
use crate::split::{Splitter, known};

pub(crate) enum Stage {
    Known(Splitter),
    Split {
        matcher: Matcher,
        behavior: Behavior,
        invert: bool,
    },
    FixedLength(usize),
    PrefixSpace,
    /// Marks the spaces. The split at the marks is a stage of its own.
    MarkSpaces(Metaspace),
}

pub(crate) type Visit<'v> = &'v mut dyn FnMut(View) -> Result<()>;

fn is_deepseek(specs: &[PreTokenizer]) -> bool {
    let isolates = |(spec, known): (&PreTokenizer, &str)| matches!(spec, PreTokenizer::Split { pattern: Pattern::Regex(source, _), behavior: Behavior::Isolated, .. } if source == known);
    specs.len() >= 3 && specs.iter().zip(known::DEEPSEEK).all(isolates)
}

pub(crate) fn compile(mut specs: &[PreTokenizer]) -> Result<Vec<Stage>> {
    let split = |matcher, behavior| Stage::Split {
        matcher,
        behavior,
        invert: false,
    };
    let by_class = |test: fn(char) -> bool, behavior| split(Matcher::Class(test), behavior);
    let mut stages = Vec::new();
    while let Some((spec, later)) = specs.split_first() {
        if is_deepseek(specs) {
            stages.push(Stage::Known(Splitter::DeepSeek));
            specs = &specs[3..];
            continue;
        }
        match spec {
            PreTokenizer::BertPreTokenizer => {
                stages.extend([
                    by_class(char::is_whitespace, Behavior::Removed),
                    by_class(is_punctuation, Behavior::Isolated),
                ]);
            }
            PreTokenizer::Whitespace => {
                let matcher = Matcher::new(&Pattern::Regex(r"\w+|[^\w\s]+".into(), Syntax::FancyRegex))?;
                stages.push(Stage::Split {
                    matcher,
                    behavior: Behavior::Removed,
                    invert: true,
                });
            }
            PreTokenizer::WhitespaceSplit => stages.push(by_class(char::is_whitespace, Behavior::Removed)),
            // Its spelling of the bytes is left to the model, so no stage could see it.
            PreTokenizer::ByteLevel(_) if !later.is_empty() => {
                return Err(unsupported!("we do not run a pre-tokenizer after ByteLevel"));
            }
            PreTokenizer::ByteLevel(options) => {
                stages.extend(options.add_prefix_space.then_some(Stage::PrefixSpace));
                stages.extend(options.use_regex.then_some(Stage::Known(Splitter::Gpt2)));
            }
            &PreTokenizer::Metaspace(options) => {
                stages.push(Stage::MarkSpaces(options));
                stages.extend(
                    options
                        .split
                        .then(|| split(Matcher::Literal(options.replacement.into()), Behavior::MergedWithNext)),
                );
            }
            &PreTokenizer::Split {
                ref pattern,
                behavior,
                invert,
            } => {
                let keeps_each_match = behavior == Behavior::Isolated || behavior == Behavior::Removed && invert;
                stages.push(match pattern {
                    Pattern::Regex(source, syntax)
                        if keeps_each_match && let Some(splitter) = known::splitter_for(source, *syntax) =>
                    {
                        Stage::Known(splitter)
                    }
                    _ => Stage::Split {
                        matcher: Matcher::new(pattern)?,
                        behavior,
                        invert,
                    },
                });
            }
            &PreTokenizer::Punctuation { behavior } => stages.push(by_class(is_punctuation, behavior)),
            PreTokenizer::Digits {
                individual_digits: true,
            } => stages.push(by_class(char::is_numeric, Behavior::Isolated)),
            PreTokenizer::Digits { .. } => stages.push(by_class(char::is_numeric, Behavior::Contiguous)),
            &PreTokenizer::CharDelimiterSplit { delimiter } => {
                stages.push(split(Matcher::Literal(delimiter.into()), Behavior::Removed))
            }
            PreTokenizer::FixedLength { length } => stages.push(Stage::FixedLength(length.get())),
        }
        specs = later;
    }
    Ok(stages)
}

/// Calls `visit` with each piece that is not empty. `buffers` has one for each stage.
pub(crate) fn walk(stages: &[Stage], buffers: &mut [Buffer], source: View, visit: Visit) -> Result<()> {
    let text = source.text;
    if text.is_empty() {
        return Ok(());
    }
    let (Some((stage, stages)), Some((buffer, buffers))) = (stages.split_first(), buffers.split_first_mut()) else {
        return visit(source);
    };
    let mut pass_on = |view: View| walk(stages, buffers, view, visit);
    let mut by_length = |first_len: &dyn Fn(&str) -> usize| {
        let (mut at, mut pace) = (0, Pace::default());
        while at < text.len() {
            pace.step();
            let end = at + first_len(&text[at..]);
            pass_on(source.slice(std::mem::replace(&mut at, end)..end))?;
        }
        Ok(())
    };
    match stage {
        Stage::Known(splitter) => by_length(&|rest| splitter.first_piece(rest)),
        Stage::FixedLength(chars) => {
            by_length(&|rest| rest.char_indices().nth(*chars).map_or(rest.len(), |(at, _)| at))
        }
        Stage::Split {
            matcher,
            behavior,
            invert,
        } => split(text, matcher, *behavior, *invert, |range| pass_on(source.slice(range))),
        Stage::PrefixSpace if text.starts_with(' ') => pass_on(source),
        Stage::PrefixSpace => {
            buffer.clear();
            buffer.put(" ", source, 0);
            buffer.copy(source);
            pass_on(buffer.view())
        }
        Stage::MarkSpaces(options) => {
            mark_spaces(source, options, buffer);
            pass_on(buffer.view())
        }
    }
}

fn mark_spaces(source: View, options: &Metaspace, out: &mut Buffer) {
    let mut mark = [0; 4];
    let mark = options.replacement.encode_utf8(&mut mark);
    let wants_prefix = match options.prepend_scheme {
        PrependScheme::Always => true,
        PrependScheme::First => source.starts_at_origin(),
        PrependScheme::Never => false,
    };
    out.clear();
    if wants_prefix && !source.text.starts_with([' ', options.replacement]) {
        out.put(mark, source, 0);
    }
    let mut copied = 0;
    for at in memchr::memchr_iter(b' ', source.text.as_bytes()) {
        out.copy(source.slice(copied..at));
        out.put(mark, source, at);
        copied = at + 1;
    }
    out.copy(source.slice(copied..source.text.len()));
}

fn split(
    text: &str,
    matcher: &Matcher,
    behavior: Behavior,
    invert: bool,
    mut piece: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    // The piece that may still grow, and whether its last stretch was a delimiter.
    let (mut open, mut after_delimiter) = (0..0, None);
    let mut stretch = |range: Range<usize>, is_delimiter: bool| {
        let joins = match (behavior, after_delimiter.replace(is_delimiter)) {
            (Behavior::Contiguous, Some(after)) => after == is_delimiter,
            (Behavior::MergedWithPrevious, Some(after)) => is_delimiter && !after,
            (Behavior::MergedWithNext, Some(after)) => !is_delimiter && after,
            _ => false,
        };
        if joins {
            open.end = range.end;
            return Ok(());
        }
        let next = if behavior == Behavior::Removed && is_delimiter {
            0..0
        } else {
            range
        };
        Some(std::mem::replace(&mut open, next))
            .filter(|done| !done.is_empty())
            .map_or(Ok(()), &mut piece)
    };
    let (mut end, mut pace) = (0, Pace::default());
    matcher.for_each(text, |found| {
        pace.step();
        if end < found.start {
            stretch(end..found.start, invert)?;
        }
        end = found.end;
        stretch(found, !invert)
    })?;
    if end < text.len() {
        stretch(end..text.len(), invert)?;
    }
    piece(open)
}
