//! Encodes text in which *content*, such as a document or a user's message, never becomes a control token.
//!
//! A control token can come from content in two ways. It may be an added token, which the search for those finds: such
//! a match is passed over. Or it may be in the model's own vocabulary, as `</s>` is in t5's `tokenizer.json`: an ID that
//! the model makes is then replaced by those of its parts. Text that spells no control token is not affected by either.

use std::cell::Cell;
use std::ops::Range;

use super::{Tokenizer, Worker};
use crate::added::{Finder, Specials};
use crate::aligned::{Buffer, Span, View};
use crate::engine::{Carry, Engine, Run, Sink};
use crate::error::{Error, Result, invalid, quote};
use crate::interrupt;
use crate::normalize::normalize;
use crate::pretokenize::walk;
use crate::spec::{AddedToken, Model};
use crate::text::Text;

/// A tokenizer's control tokens: the special ones, and some markers. Threads can share it.
pub struct Guard<'t> {
    tokenizer: &'t Tokenizer,
    /// Sorted.
    controls: Vec<u32>,
    /// The widest run of IDs in which the model has no control token. Nearly all IDs are cleared by that alone.
    harmless: Range<u32>,
    /// What the model gives for text that it lacks, which content cannot be denied.
    unknown: Option<u32>,
    /// The unknown token's spelling, where the model would read that as the token.
    unknown_spelling: Option<&'t str>,
    /// Stands in for the tokenizer's search of normalized text, if that would miss some markers.
    with_markers: Option<Finder>,
}

impl Tokenizer {
    /// `markers` are the IDs that steer a model without being flagged special, such as DeepSeek's `<｜User｜>`.
    pub fn guard(&self, markers: &[u32]) -> Guard<'_> {
        let (vocab, added) = (&self.spec.vocab, &self.spec.added);
        let special = added.iter().filter(|token| token.special).map(|token| token.id);
        let mut controls: Vec<u32> = special.chain(markers.iter().copied()).collect();
        controls.sort_unstable();
        controls.dedup();

        let (unknown, reads_spelling) = match &self.spec.model {
            Model::Ranks => (None, false),
            Model::Bpe(model) => (model.unk, model.ignore_merges),
            Model::WordPiece(model) => (Some(model.unk), false),
            Model::Unigram(model) => (model.unk, true),
            Model::SentencePiece(_) => (self.fused, false),
        };
        let unknown_spelling = unknown
            .filter(|_| reads_spelling)
            .and_then(|index| vocab.get_str(index));
        let unknown = unknown.map(|index| vocab.id_of(index));

        let in_model = controls
            .iter()
            .copied()
            .filter(|&id| Some(id) != unknown && vocab.index_of(id).is_some());
        let starts = [0].into_iter().chain(in_model.clone().map(|id| id.saturating_add(1)));
        let gaps = starts.zip(in_model.chain([vocab.max_id().unwrap_or(0).saturating_add(1)]));
        let harmless = gaps
            .map(|(start, end)| start..end)
            .max_by_key(Range::len)
            .unwrap_or_default();

        let is_found = |id: u32| {
            added
                .iter()
                .chain(self.normalized_tokens.tokens())
                .any(|token| token.id == id)
        };
        let as_token = |&id: &u32| Some(AddedToken::special(vocab.get_str(vocab.index_of(id)?)?.into(), id));
        let missed: Vec<AddedToken> = markers
            .iter()
            .filter(|&&id| !is_found(id))
            .filter_map(as_token)
            .collect();
        let with_markers = (!missed.is_empty()).then(|| {
            Finder::new(
                self.normalized_tokens.tokens().cloned().chain(missed).enumerate(),
                false,
            )
        });
        Guard {
            tokenizer: self,
            controls,
            harmless,
            unknown,
            unknown_spelling,
            with_markers,
        }
    }
}

/// Which parts of a text are content.
#[derive(Clone, Copy)]
enum Content<'a> {
    All,
    /// Bytes, in order.
    Ranges(&'a [Range<usize>]),
}

impl Content<'_> {
    fn touches(self, (start, end): Span) -> bool {
        let Self::Ranges(ranges) = self else { return true };
        ranges
            .get(ranges.partition_point(|range| range.end <= start))
            .is_some_and(|range| range.start < end)
    }

    fn allowed(self) -> Specials {
        if matches!(self, Self::All) {
            Specials::None
        } else {
            Specials::All
        }
    }
}

impl Guard<'_> {
    /// Gives `sink` the IDs of a text that is all content, with no framing. `worker` is the guarded tokenizer's.
    pub fn encode_document(&self, worker: &mut Worker, text: Text, sink: Sink) -> Result<()> {
        let mut carry = Carry::default();
        let mut sections = self.tokenizer.sections(text, Tokenizer::SECTION);
        sections.try_for_each(|section| self.encode_section(worker, text.slice(section), &mut carry, sink))
    }

    /// `encode_document` for one of the text's `sections`, as `Tokenizer::encode_section` is.
    pub fn encode_section(&self, worker: &mut Worker, text: Text, carry: &mut Carry, sink: Sink) -> Result<()> {
        let Worker {
            engine,
            utf8,
            normalized,
            staged,
            ..
        } = worker;
        let memory = Memory {
            engine,
            normalized,
            staged,
        };
        self.encode(memory, View::new(text.to_str(utf8)), Content::All, carry, sink)
    }

    /// The IDs of a prompt with all special tokens allowed, but for those that overlap `content`: ranges of the
    /// text's units, in order.
    pub fn encode_prompt(&self, text: Text, content: &[Range<usize>]) -> Result<Vec<u32>> {
        let (utf8, content) = to_utf8(text, content)?;
        // Only a token that is found after normalizing needs the way back to the source.
        let is_tracked = !content.is_empty() && self.normalized_tokens().tokens().any(|token| self.forbids(token.id));
        let (mut spans, mut ids) = (Vec::new(), Vec::new());
        let source = if is_tracked {
            View::tracked(&utf8, &mut spans)
        } else {
            View::new(&utf8)
        };
        let worker = &mut *self.tokenizer.session();
        let staged = &mut worker.staged.iter().map(|_| Buffer::default()).collect::<Vec<_>>();
        let memory = Memory {
            engine: &mut worker.engine,
            normalized: &mut Default::default(),
            staged,
        };
        self.encode(
            memory,
            source,
            Content::Ranges(&content),
            &mut Carry::default(),
            &mut |more| {
                ids.extend_from_slice(more);
                interrupt::check()
            },
        )?;
        Ok(ids)
    }

    fn forbids(&self, id: u32) -> bool {
        self.controls.binary_search(&id).is_ok()
    }

    fn normalized_tokens(&self) -> &Finder {
        self.with_markers.as_ref().unwrap_or(&self.tokenizer.normalized_tokens)
    }

    /// The stages of `Tokenizer::encode_section`, with a guard at each of the two ways in.
    fn encode(&self, memory: Memory, source: View, content: Content, carry: &mut Carry, sink: Sink) -> Result<()> {
        let Tokenizer {
            model,
            spec,
            fused,
            raw_tokens,
            ..
        } = self.tokenizer;
        let from_model = Cell::new(true);
        let sink = &mut |ids: &[u32]| {
            if from_model.get() {
                self.screen(ids, sink)
            } else {
                sink(ids)
            }
        };
        let mut run = Run::new(memory.engine, model, &spec.vocab, *fused, sink);
        run.carry = *carry;
        let token = |run: &mut Run, id: u32| {
            run.flush()?;
            from_model.set(false);
            run.token(id).map(|()| from_model.set(true))
        };
        let (normalizers, stages) = self.tokenizer.fast_stages();
        let as_is = |range: Range<usize>| (range.start, range.end);
        self.split(raw_tokens, source.text, content, as_is, |id, range| {
            if let Some(id) = id {
                return token(&mut run, id);
            }
            let view = normalize(normalizers, source.slice(range), memory.normalized)?;
            let locate = |range| view.span(range);
            self.split(self.normalized_tokens(), view.text, content, locate, |id, range| {
                if let Some(id) = id {
                    return token(&mut run, id);
                }
                let view = view.slice(range);
                let unknown = self.unknown_spelling.filter(|&spelling| view.text.contains(spelling));
                walk(stages, memory.staged, view, &mut |piece| {
                    // The unknown ID cannot be screened out afterwards, so its spelling is cut in two.
                    let mut done = 0;
                    for (at, _) in unknown.iter().flat_map(|&spelling| piece.text.match_indices(spelling)) {
                        let cut = piece.text.ceil_char_boundary(at + 1);
                        self.tokenizer
                            .feed(&mut run, &piece.text[std::mem::replace(&mut done, cut)..cut])?;
                    }
                    self.tokenizer.feed(&mut run, &piece.text[done..])
                })
            })
        })?;
        run.flush()?;
        *carry = run.carry;
        Ok(())
    }

    /// `Finder::split`, but a control token that touches content stays part of the text around it.
    fn split(
        &self,
        finder: &Finder,
        text: &str,
        content: Content,
        locate: impl Fn(Range<usize>) -> Span,
        mut visit: impl FnMut(Option<u32>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (allowed, mut done) = (content.allowed(), 0);
        if finder.is_active(&allowed) {
            finder.split(text, &allowed, |id, range| {
                let is_text = |&id: &u32| self.forbids(id) && content.touches(locate(without_blanks(text, &range)));
                if id.as_ref().is_none_or(is_text) {
                    return Ok(());
                }
                if done < range.start {
                    visit(None, done..range.start)?;
                }
                done = range.end;
                visit(id, range)
            })?;
        }
        if done < text.len() {
            visit(None, done..text.len())
        } else {
            Ok(())
        }
    }

    /// Passes on what the model made, with each control token spelled out.
    #[inline]
    fn screen(&self, ids: &[u32], sink: Sink) -> Result<()> {
        let (start, len) = (self.harmless.start, self.harmless.len() as u32);
        if !ids
            .iter()
            .fold(false, |outside, id| outside | (id.wrapping_sub(start) >= len))
        {
            return sink(ids);
        }
        let mut done = 0;
        for (at, &id) in ids.iter().enumerate().filter(|&(_, &id)| self.is_screened(id)) {
            sink(&ids[std::mem::replace(&mut done, at + 1)..at])?;
            sink(&self.spell_out(id)?)?;
        }
        sink(&ids[done..])
    }

    #[inline]
    fn is_screened(&self, id: u32) -> bool {
        !self.harmless.contains(&id) && Some(id) != self.unknown && self.forbids(id)
    }

    /// The model's tokens for the first character of a token and for the rest.
    #[cold]
    fn spell_out(&self, id: u32) -> Result<Vec<u32>> {
        let Tokenizer { model, spec, .. } = self.tokenizer;
        let vocab = if spec.spells_bytes() {
            self.tokenizer.tokens().surfaces()
        } else {
            &spec.vocab
        };
        let spelling = vocab
            .index_of(id)
            .and_then(|index| vocab.get(index))
            .unwrap_or_default();
        let parts = spelling.split_at(str::from_utf8(spelling).map_or(1, |text| text.ceil_char_boundary(1)));
        let no_other_way = || {
            Error::Unencodable(format!(
                "the text has {}, which can only be encoded as a control token",
                quote(spelling)
            ))
        };
        if parts.1.is_empty() {
            return Err(no_other_way());
        }
        let (mut tokens, mut ids) = (Vec::new(), Vec::new());
        model.tokens(parts.0, &spec.vocab, &mut tokens)?;
        model.tokens(parts.1, &spec.vocab, &mut tokens)?;
        for token in tokens {
            let part = spec.vocab.id_of(token.index);
            match vocab.get(token.index) {
                _ if !self.is_screened(part) => ids.push(part),
                Some(shorter) if shorter.len() < spelling.len() => ids.extend(self.spell_out(part)?),
                _ => return Err(no_other_way()),
            }
        }
        Ok(ids)
    }
}

struct Memory<'a> {
    engine: &'a mut Engine,
    normalized: &'a mut [Buffer; 2],
    staged: &'a mut [Buffer],
}

/// A token may strip the blanks beside it, and those may be content although it is not.
fn without_blanks(text: &str, range: &Range<usize>) -> Range<usize> {
    let found = &text[range.clone()];
    let start = range.end - found.trim_start().len();
    if start == range.end {
        range.clone()
    } else {
        start..start + found.trim().len()
    }
}

fn to_utf8(text: Text, ranges: &[Range<usize>]) -> Result<(String, Vec<Range<usize>>)> {
    let (mut utf8, mut scratch, mut done) = (String::with_capacity(text.len()), Vec::new(), 0);
    let mut copy_until = |end: usize| {
        if !(done..=text.len()).contains(&end) {
            return Err(invalid!("the ranges of content must be in order, and within the text"));
        }
        let end = text.floor_boundary(end);
        utf8 += text.slice(std::mem::replace(&mut done, end)..end).to_str(&mut scratch);
        Ok(utf8.len())
    };
    let ranges = ranges
        .iter()
        .map(|range| Ok(copy_until(range.start)?..copy_until(range.end)?));
    let mut ranges = ranges.collect::<Result<Vec<_>>>()?;
    copy_until(text.len())?;
    ranges.retain(|range| !range.is_empty());
    Ok((utf8, ranges))
}
