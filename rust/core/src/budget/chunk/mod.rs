//! Divides a text into chunks that each fit a budget.

mod adjust;

use std::ops::Range;
use std::sync::Arc;

use super::Budget;
use super::boundary::{first_line_start, first_start, last_end, next, previous};
use super::outline::{Outline, Syntax};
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub start: usize,
    pub end: usize,
    pub n_tokens: usize,
    /// The titles of the Markdown sections that `start` is in, outermost first. Neighbours in one section share them.
    pub headings: Arc<[String]>,
}

/// A chunk as the `Chunker` measures it.
#[derive(Clone, Copy)]
struct Part {
    start: usize,
    end: usize,
    n_tokens: usize,
}

/// Gives the first place of a text, at or after the one given, where an overlap may start.
type StartFinder = fn(&str, usize) -> Option<usize>;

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
    outline: Option<&'a Outline>,
    /// With no white space at its end.
    text: &'a str,
    units: Units<'a>,
    sizes: Sizes,
}

impl Chunker<'_> {
    fn run(&mut self) -> Result<Vec<Part>> {
        if let Some(whole) = self.whole()? {
            return Ok(vec![whole]);
        }
        let mut chunks = Vec::<Part>::new();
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
    fn whole(&mut self) -> Result<Option<Part>> {
        let visible = self.text.trim_start();
        if visible.is_empty() {
            return Ok(None);
        }
        let end = self.text.len();
        let start = end - visible.len();
        let count = self.ruler.count_if_reach_is_unknown(visible.into(), self.sizes.room)?;
        Ok(count.map(|n_tokens| Part { start, end, n_tokens }))
    }

    fn count(&mut self, range: Range<usize>) -> Result<usize> {
        match self.survey.as_ref().and_then(|survey| survey.divide(range.clone())) {
            Some(([head, tail], between)) => Ok(self.ruler.count(head)? + between + self.ruler.count(tail)?),
            None => self.ruler.count(&self.text[range]),
        }
    }

    /// If the full overlap leaves no room to reach `fresh`, it shrinks to one character.
    fn overlapping(&mut self, last: Part, fresh: usize) -> Result<Part> {
        let latest = previous(self.text, last.end);
        if let Some(start) = self.overlap_start(last, fresh)?.filter(|&start| start < latest)
            && let Some(chunk) = self.natural(start, fresh)?
        {
            return Ok(chunk);
        }
        match self.natural(latest, fresh)? {
            Some(chunk) => Ok(chunk),
            None => self.forced(latest, last.end),
        }
    }

    /// Code overlaps by lines, unless not even one fits, and other text by words.
    fn overlap_start(&mut self, last: Part, fresh: usize) -> Result<Option<usize>> {
        let finders: &[StartFinder] = match self.outline.map(|outline| outline.syntax) {
            Some(Syntax::Code) => &[first_line_start, first_start],
            _ => &[first_start],
        };
        for &find in finders {
            if let Some(start) = self.earliest_start(last, self.sizes.overlap, find)? {
                return self.making_room(last, start, fresh, find).map(Some);
            }
        }
        Ok(None)
    }

    /// The earliest start inside `last` from which the rest fits `overlap`.
    fn earliest_start(&mut self, last: Part, overlap: usize, find: StartFinder) -> Result<Option<usize>> {
        let text = &self.text[last.start..last.end];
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
        while let Some(start) = find(text, from) {
            if self.count(last.start + start..last.end)? <= overlap {
                return Ok(Some(last.start + start));
            }
            from = next(text, start);
        }
        Ok(None)
    }

    /// The chunk from `start` to the best boundary after `fresh`.
    fn natural(&mut self, start: usize, fresh: usize) -> Result<Option<Part>> {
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
            return Ok(Some(Part {
                start,
                end: self.text.len(),
                n_tokens: self.ruler.last_count(),
            }));
        };
        // The next chunk has to start inside this one.
        let mut floor = if overlap > 0 {
            fresh.max(next(self.text, start))
        } else {
            fresh
        };
        let Some(mut found) = self.best_end(start, floor, limit)? else {
            return Ok(None);
        };
        while self.is_too_short(found, fresh)?
            && let Some(longer) = self.best_end(start, found.end, limit)?
            && !self.cuts_what_fits(longer, fresh)?
        {
            floor = found.end;
            found = longer;
        }
        self.leaving_no_scrap(found, fresh, floor).map(Some)
    }

    /// The best boundary after `floor` and up to `limit`. Those of an outline come before any other.
    fn boundary(&self, start: usize, floor: usize, limit: usize) -> Option<usize> {
        let outlined = self.outline.and_then(|outline| outline.last_end(floor, limit));
        outlined.or_else(|| Some(start + last_end(&self.text[start..], floor - start, limit - start)?))
    }

    /// The chunk from `start` to the best boundary that fits, after `floor` and up to `limit`.
    fn best_end(&mut self, start: usize, floor: usize, mut limit: usize) -> Result<Option<Part>> {
        /// By this many tokens a fair estimate of `limit` may be out.
        const NEAR: usize = 4;
        let text = self.text;
        let room = self.sizes.room;
        while let Some(end) = self.boundary(start, floor, limit) {
            let n_tokens = self.count(start..end)?;
            if n_tokens <= room {
                return Ok(Some(Part { start, end, n_tokens }));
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
    fn forced(&mut self, start: usize, covered: usize) -> Result<Part> {
        let text = self.text;
        let Sizes { room, overlap, .. } = self.sizes;
        let end = self
            .ruler
            .longest(&text[start..], Keep::Start, room)?
            .map_or(text.len(), |size| start + size);
        if end == text.len() || end > covered && (overlap == 0 || end > next(text, start)) {
            return Ok(Part {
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
    pub fn chunk(&self, text: Text, budget: Budget, overlap: usize, syntax: Option<Syntax>) -> Result<Vec<Chunk>> {
        self.chunk_with(&mut self.session(), text, Sizes::new(self, budget, overlap)?, syntax)
    }

    /// `chunk` for each text, on at most `threads` threads.
    pub fn chunk_batch(
        &self,
        texts: &[Text],
        budget: Budget,
        overlap: usize,
        syntax: Option<Syntax>,
        threads: usize,
    ) -> Result<Vec<Vec<Chunk>>> {
        let sizes = Sizes::new(self, budget, overlap)?;
        let tasks = Vec::from_iter(group_by_size(texts, TASK));
        let work = |session: &mut Session, task: Range<usize>| {
            let chunk = |nth| {
                // A blank text is never encoded, and so passes no other check.
                interrupt::check()?;
                self.chunk_with(session, texts[nth], sizes, syntax)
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

    fn chunk_with(
        &self,
        worker: &mut Worker,
        source: Text,
        sizes: Sizes,
        syntax: Option<Syntax>,
    ) -> Result<Vec<Chunk>> {
        let mut scratch = Vec::new();
        let utf8 = source.to_str(&mut scratch);
        let text = utf8.trim_end();
        let units = Units::new(source, utf8);
        let outline = syntax.map(|syntax| Outline::new(text, syntax));
        let mut chunker = Chunker {
            ruler: Ruler::new(self, worker),
            survey: Survey::new(self, text),
            outline: outline.as_ref(),
            text,
            units,
            sizes,
        };
        let parts = chunker.run()?;
        // Each only moves forward, and a chunk may start before the last one ends.
        let mut starts = units;
        let mut ends = units;
        let mut titles = outline.as_ref().map(Outline::titles);
        let chunk = |part: Part| Chunk {
            start: starts.at(part.start),
            end: ends.at(part.end),
            n_tokens: part.n_tokens + sizes.framing,
            headings: titles.as_mut().map(|titles| titles(part.start)).unwrap_or_default(),
        };
        Ok(parts.into_iter().map(chunk).collect())
    }
}
