//! Encodes text in which *content*, such as a document or a user's message, never becomes a control token.
//!
//! A control token can come from content in two ways. It may be an added token, which the search for those finds: such
//! a match is passed over. Or it may be in the model's own vocabulary, as `</s>` is in t5's `tokenizer.json`: an ID that
//! the model makes is then replaced by those of its parts. Text that spells no control token is not affected by either.

use std::ops::Range;

use super::pipeline::Step;
use super::policy::Policy;
use super::{Tokenizer, Worker};
use crate::added::{Finder, Specials};
use crate::engine::{Carry, Run, Screen, Sink};
use crate::error::{Error, Result, invalid, quote};
use crate::normalize::Path;
use crate::spec::{AddedToken, Model, SPACE_MARK};
use crate::text::Text;
use crate::units::Units;
use crate::view::View;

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
        let vocab = &self.spec.vocab;
        let special = self.spec.added.iter().filter(|token| token.special);
        let mut controls: Vec<u32> = special.map(|token| token.id).chain(markers.iter().copied()).collect();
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

        let is_in_model = |&id: &u32| Some(id) != unknown && vocab.index_of(id).is_some();
        let in_model = controls.iter().copied().filter(is_in_model);
        let starts = [0].into_iter().chain(in_model.clone().map(|id| id.saturating_add(1)));
        let ends = in_model.chain([vocab.max_id().unwrap_or(0).saturating_add(1)]);
        let harmless = starts.zip(ends).map(|(start, end)| start..end).max_by_key(Range::len);

        Guard {
            tokenizer: self,
            harmless: harmless.unwrap_or_default(),
            with_markers: self.finder_with(markers),
            controls,
            unknown,
            unknown_spelling,
        }
    }

    /// The search of normalized text with those markers that are no added tokens, if there are any.
    fn finder_with(&self, markers: &[u32]) -> Option<Finder> {
        let vocab = &self.spec.vocab;
        let sought = || self.spec.added.iter().chain(self.normalized_tokens.tokens());
        let is_missed = |&&id: &&u32| sought().all(|token| token.id != id);
        let as_token = |&id: &u32| Some(AddedToken::special(vocab.get_str(vocab.index_of(id)?)?.into(), id));
        let missed: Vec<AddedToken> = markers.iter().filter(is_missed).filter_map(as_token).collect();
        if missed.is_empty() {
            return None;
        }
        let tokens = self.normalized_tokens.tokens().cloned().chain(missed);
        Some(Finder::new(tokens.enumerate(), false))
    }
}

/// The walk of one text.
struct Guarded<'a> {
    guard: &'a Guard<'a>,
    /// Ranges of units, in order. With `None`, all the text is content.
    content: Option<&'a [Range<usize>]>,
}

impl Policy for Guarded<'_> {
    const PATH: Path = Path::Unshifted;

    fn allowed(&self) -> &Specials {
        if self.content.is_some() {
            &Specials::All
        } else {
            &Specials::None
        }
    }

    fn is_text(&self, id: u32, found: View) -> bool {
        self.guard.forbids(id) && self.content.is_none_or(|ranges| touches(ranges, without_blanks(found)))
    }

    fn normalized_tokens(&self) -> Option<&Finder> {
        self.guard.with_markers.as_ref()
    }

    fn needs_words(&self, text: &str) -> bool {
        self.guard
            .unknown_spelling
            .is_some_and(|spelling| text.contains(spelling))
    }
}

fn touches(ranges: &[Range<usize>], view: View) -> bool {
    let (start, end) = view.span();
    let first_after = ranges.partition_point(|range| range.end <= start as usize);
    ranges.get(first_after).is_some_and(|range| range.start < end as usize)
}

/// The blanks at a token's ends may be content although it is not.
fn without_blanks(found: View) -> View {
    let is_blank = |c: char| c.is_whitespace() || c == SPACE_MARK;
    let start = found.text.len() - found.text.trim_start_matches(is_blank).len();
    match found.text.trim_matches(is_blank).len() {
        0 => found,
        len => found.slice(start..start + len),
    }
}

impl Screen for Guard<'_> {
    /// Passes on what the model made, with each control token spelled out.
    fn pass(&self, ids: &[u32], sink: Sink) -> Result<()> {
        let start = self.harmless.start;
        let len = self.harmless.len() as u32;
        // With no branch, so that it vectorizes.
        let is_any_outside = ids.iter().fold(false, |any, id| any | (id.wrapping_sub(start) >= len));
        let mut done = 0;
        if is_any_outside {
            for (at, &id) in ids.iter().enumerate() {
                if self.is_screened(id) {
                    sink.take(&ids[done..at])?;
                    sink.take(&self.spell_out(id)?)?;
                    done = at + 1;
                }
            }
        }
        sink.take(&ids[done..])
    }
}

impl Guard<'_> {
    /// Gives `sink` the IDs of a text that is all content, with no framing. `worker` is the guarded tokenizer's.
    pub fn encode_document(&self, worker: &mut Worker, text: Text, sink: Sink) -> Result<()> {
        let mut carry = Carry::default();
        for section in self.tokenizer.sections(text, Tokenizer::SECTION) {
            self.encode_section(worker, text.slice(section), &mut carry, sink)?;
        }
        Ok(())
    }

    /// `encode_document` for one of the text's `sections`, as `Tokenizer::encode_section` is.
    pub fn encode_section(&self, worker: &mut Worker, text: Text, carry: &mut Carry, sink: Sink) -> Result<()> {
        *carry = self.encode(worker, text, None, *carry, sink)?;
        Ok(())
    }

    /// The IDs of a prompt with all special tokens allowed, but for those that overlap `content`: ranges of the
    /// text's units, in order.
    pub fn encode_prompt(&self, text: Text, content: &[Range<usize>]) -> Result<Vec<u32>> {
        let ends = content.iter().flat_map(|range| [range.start, range.end]);
        if !ends.chain([text.len()]).is_sorted() {
            return Err(invalid!("the ranges of content must be in order, and within the text"));
        }
        let content: Vec<Range<usize>> = content.iter().filter(|range| !range.is_empty()).cloned().collect();
        let mut worker = self.tokenizer.session();
        let mut ids = Vec::new();
        self.encode(&mut worker, text, Some(&content), Carry::default(), &mut ids)?;
        Ok(ids)
    }

    fn encode(
        &self,
        worker: &mut Worker,
        text: Text,
        content: Option<&[Range<usize>]>,
        carry: Carry,
        sink: Sink,
    ) -> Result<Carry> {
        let tokenizer = self.tokenizer;
        worker.note_text(text);
        let utf8 = text.to_str(&mut worker.utf8);
        let source = match content {
            Some([_, ..]) => Units::new(text, utf8).tracked(0, &mut worker.source_spans)?,
            _ => View::new(utf8),
        };
        let mut run = Run::new(&mut worker.engine, tokenizer.tables(), carry, sink);
        run.set_screen(self);
        let policy = Guarded { guard: self, content };
        tokenizer.walk(source, &policy, &mut worker.buffers, |step| match step {
            Step::Token(id, view) => run.token(id, view),
            Step::Text(view) => run.text(view),
            Step::Word(view) => self.feed_word(view, &mut run),
        })?;
        run.finish()
    }

    /// The unknown ID cannot be screened out afterwards, so its spelling is fed in two parts.
    fn feed_word(&self, word: View, run: &mut Run) -> Result<()> {
        let mut done = 0;
        if let Some(spelling) = self.unknown_spelling {
            for (at, _) in word.text.match_indices(spelling) {
                let end = word.text.ceil_char_boundary(at + 1);
                run.word(word.slice(done..end))?;
                done = end;
            }
        }
        run.word(word.after(done))
    }

    fn forbids(&self, id: u32) -> bool {
        self.controls.binary_search(&id).is_ok()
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
        let first_len = str::from_utf8(spelling).map_or(1, |text| text.ceil_char_boundary(1));
        let (first, rest) = spelling.split_at(first_len);
        let no_other_way = || {
            let text = quote(spelling);
            Error::Unencodable(format!(
                "the text has {text}, which can only be encoded as a control token"
            ))
        };
        if rest.is_empty() {
            return Err(no_other_way());
        }
        let mut tokens = Vec::new();
        model.tokens(first, &spec.vocab, &mut tokens)?;
        model.tokens(rest, &spec.vocab, &mut tokens)?;
        let mut ids = Vec::new();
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
