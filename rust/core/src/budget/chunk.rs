//! Divides a text into chunks that each fit a budget.

use std::ops::Range;

use super::Budget;
use super::boundary::{first_start, last_end, next, previous};
use super::ruler::{Keep, Ruler};
use super::survey::Survey;
use crate::error::{Error, Result, invalid, quote};
use crate::interrupt;
use crate::parallel::{group_by_size, in_order};
use crate::text::Text;
use crate::tokenizer::{Session, Tokenizer, Worker};
use crate::units::Units;

/// Units of text that make a task.
const TASK: usize = 32 << 10;

/// A range of a text's units, and its count when encoded alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub start: usize,
    pub end: usize,
    pub n_tokens: usize,
}

#[derive(Clone, Copy)]
struct Sizes {
    /// Tokens for text, and for the model's framing.
    room: usize,
    framing: usize,
    overlap: usize,
}

impl Sizes {
    fn new(tokenizer: &Tokenizer, budget: Budget, overlap: usize) -> Result<Self> {
        let room = budget.room(tokenizer)?;
        let max_tokens = budget.max_tokens;
        let framing = max_tokens - room;
        let less = if framing > 0 {
            format!(", less {framing} for special tokens")
        } else {
            String::new()
        };
        match room {
            0 => Err(invalid!("there is no room for text: max_tokens is {max_tokens}{less}")),
            _ if overlap >= room => Err(invalid!(
                "overlap is {overlap}, and must be under max_tokens ({max_tokens}{less})"
            )),
            _ => Ok(Self { room, framing, overlap }),
        }
    }
}

/// Works in bytes of UTF-8, and with no framing.
struct Chunker<'a> {
    ruler: Ruler<'a>,
    survey: Option<Survey<'a>>,
    /// With no white space at its end.
    text: &'a str,
    units: Units<'a>,
    sizes: Sizes,
}

impl Chunker<'_> {
    fn run(&mut self) -> Result<Vec<Chunk>> {
        if let Some(whole) = self.whole()? {
            return Ok(vec![whole]);
        }
        let mut chunks = Vec::<Chunk>::new();
        // The first visible character that no chunk has yet.
        let mut fresh = 0;
        while let Some(blanks) = self.text[fresh..].find(|c: char| !c.is_whitespace()) {
            fresh += blanks;
            let chunk = match chunks.last() {
                Some(&last) if self.sizes.overlap > 0 => self.overlapping(last, fresh)?,
                _ => match self.natural(fresh, fresh)? {
                    Some(chunk) => chunk,
                    None => self.forced(fresh, fresh)?,
                },
            };
            fresh = fresh.max(chunk.end);
            chunks.push(chunk);
        }
        Ok(chunks)
    }

    /// All the text as one chunk, if it fits and `natural` might not see that.
    fn whole(&mut self) -> Result<Option<Chunk>> {
        let visible = self.text.trim_start();
        if visible.is_empty() {
            return Ok(None);
        }
        let end = self.text.len();
        let start = end - visible.len();
        let count = self.ruler.count_if_reach_is_unknown(visible.into(), self.sizes.room)?;
        Ok(count.map(|n_tokens| Chunk { start, end, n_tokens }))
    }

    fn count(&mut self, range: Range<usize>) -> Result<usize> {
        match self.survey.as_ref().and_then(|survey| survey.divide(range.clone())) {
            Some(([head, tail], between)) => Ok(self.ruler.count(head)? + between + self.ruler.count(tail)?),
            None => self.ruler.count(&self.text[range]),
        }
    }

    /// If the full overlap leaves no room to reach `fresh`, it shrinks to one character.
    fn overlapping(&mut self, last: Chunk, fresh: usize) -> Result<Chunk> {
        let latest = previous(self.text, last.end);
        if let Some(start) = self.overlap_start(last)?.filter(|&start| start < latest)
            && let Some(chunk) = self.natural(start, fresh)?
        {
            return Ok(chunk);
        }
        match self.natural(latest, fresh)? {
            Some(chunk) => Ok(chunk),
            None => self.forced(latest, last.end),
        }
    }

    /// The earliest word inside `last` from which the rest fits the overlap.
    fn overlap_start(&mut self, last: Chunk) -> Result<Option<usize>> {
        let text = &self.text[last.start..last.end];
        let overlap = self.sizes.overlap;
        let size = match self
            .survey
            .as_ref()
            .and_then(|survey| survey.size_before(last.end, overlap))
        {
            None => self.ruler.horizon(text, Keep::End, overlap, 0)?,
            size => size,
        };
        let mut from = size
            .map_or(0, |size| text.len().saturating_sub(size))
            .max(next(text, 0));
        while let Some(start) = first_start(text, from) {
            if self.count(last.start + start..last.end)? <= overlap {
                return Ok(Some(last.start + start));
            }
            from = next(text, start);
        }
        Ok(None)
    }

    /// The chunk from `start` to the best boundary after `fresh`.
    fn natural(&mut self, start: usize, fresh: usize) -> Result<Option<Chunk>> {
        /// Without what follows it, a text may take a token less.
        const SPARE: usize = 1;
        let Sizes { room, overlap, .. } = self.sizes;
        let surveyed = match &mut self.survey {
            Some(survey) => survey.size_from(&mut self.ruler, start, room.saturating_add(SPARE))?,
            None => None,
        };
        let size = match surveyed {
            None => self.ruler.horizon(&self.text[start..], Keep::Start, room, SPARE)?,
            size => size,
        };
        let Some(limit) = size.map(|size| start + size) else {
            return Ok(Some(Chunk {
                start,
                end: self.text.len(),
                n_tokens: self.ruler.last_count(),
            }));
        };
        // The next chunk has to start inside this one.
        let floor = if overlap > 0 {
            fresh.max(next(self.text, start))
        } else {
            fresh
        };
        let mut found = self.best_end(start, floor, limit)?;
        // A chunk that the next would repeat in full is of no use.
        while let Some(short) = found.filter(|chunk| overlap > 0 && chunk.n_tokens <= overlap)
            && let longer @ Some(_) = self.best_end(start, short.end, limit)?
        {
            found = longer;
        }
        Ok(found)
    }

    /// The chunk from `start` to the best boundary that fits, after `floor` and up to `limit`.
    fn best_end(&mut self, start: usize, floor: usize, mut limit: usize) -> Result<Option<Chunk>> {
        /// By this many tokens a fair estimate of `limit` may be out.
        const NEAR: usize = 4;
        let text = self.text;
        let room = self.sizes.room;
        while let Some(end) = last_end(&text[start..], floor - start, limit - start).map(|size| start + size) {
            let n_tokens = self.count(start..end)?;
            if n_tokens <= room {
                return Ok(Some(Chunk { start, end, n_tokens }));
            }
            let exact = if n_tokens - room > NEAR {
                self.ruler.longest(&text[start..end], Keep::Start, room)?
            } else {
                None
            };
            limit = exact.map_or(previous(text, end), |size| start + size);
        }
        Ok(None)
    }

    /// All that fits from `start`, wherever that ends after `covered`. Chunks that overlap cross a long run of white space this way.
    fn forced(&mut self, start: usize, covered: usize) -> Result<Chunk> {
        let text = self.text;
        let Sizes { room, overlap, .. } = self.sizes;
        let end = self
            .ruler
            .longest(&text[start..], Keep::Start, room)?
            .map_or(text.len(), |size| start + size);
        if end == text.len() || end > covered && (overlap == 0 || end > next(text, start)) {
            return Ok(Chunk {
                start,
                end,
                n_tokens: self.count(start..end)?,
            });
        }
        Err(self.explain(start..next(text, end))?)
    }

    /// Says why nothing could be made of `range`, which is a character or two.
    fn explain(&mut self, range: Range<usize>) -> Result<Error> {
        let Sizes { room, framing, .. } = self.sizes;
        let last = previous(self.text, range.end)..range.end;
        let (range, what) = match self.count(last.clone())? > room {
            true => (last, "one character"),
            false => (range, "the least that a chunk with overlap can hold"),
        };
        let shown = quote(&self.text[range.clone()]);
        let index = self.units.at(range.start);
        let needed = self.count(range)? + framing;
        let max_tokens = room + framing;
        Ok(invalid!(
            "{shown} at index {index} is {what}, and takes {needed} tokens: max_tokens is {max_tokens}"
        ))
    }
}

impl Tokenizer {
    /// Chunks that end at the largest boundary that fits. Neighbours share up to `overlap` tokens, and if that is not
    /// 0, at least a character; otherwise only white space is between them.
    pub fn chunk(&self, text: Text, budget: Budget, overlap: usize) -> Result<Vec<Chunk>> {
        self.chunk_with(&mut self.session(), text, Sizes::new(self, budget, overlap)?)
    }

    /// `chunk` for each text, on at most `threads` threads.
    pub fn chunk_batch(
        &self,
        texts: &[Text],
        budget: Budget,
        overlap: usize,
        threads: usize,
    ) -> Result<Vec<Vec<Chunk>>> {
        let sizes = Sizes::new(self, budget, overlap)?;
        let tasks = Vec::from_iter(group_by_size(texts, TASK));
        let work = |session: &mut Session, task: Range<usize>| {
            let chunk = |nth| {
                // A blank text is never encoded, and so passes no other check.
                interrupt::check()?;
                self.chunk_with(session, texts[nth], sizes)
                    .map_err(|error| error.in_text(nth))
            };
            task.map(chunk).collect::<Result<Vec<_>>>()
        };
        let mut all = Vec::with_capacity(texts.len());
        let commit = |some| {
            all.extend(some);
            Ok(())
        };
        in_order(tasks.into_iter(), threads, || self.session(), work, commit)?;
        Ok(all)
    }

    fn chunk_with(&self, worker: &mut Worker, source: Text, sizes: Sizes) -> Result<Vec<Chunk>> {
        let mut scratch = Vec::new();
        let utf8 = source.to_str(&mut scratch);
        let text = utf8.trim_end();
        let units = Units::new(source, utf8);
        let mut chunker = Chunker {
            ruler: Ruler::new(self, worker),
            survey: Survey::new(self, text),
            text,
            units,
            sizes,
        };
        let mut chunks = chunker.run()?;
        // Each only moves forward, and a chunk may start before the last one ends.
        let mut starts = units;
        let mut ends = units;
        for chunk in &mut chunks {
            chunk.start = starts.at(chunk.start);
            chunk.end = ends.at(chunk.end);
            chunk.n_tokens += sizes.framing;
        }
        Ok(chunks)
    }
}
