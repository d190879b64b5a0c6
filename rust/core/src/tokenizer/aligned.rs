//! IDs together with where each came from, on the fast path.

use super::{Options, Tokenizer, Worker};
use crate::engine::{Aligner, Carry, Numbering, Place, Run, Shapes, Sink};
use crate::error::{Error, Result};
use crate::interrupt::paced;
use crate::spec::{Model, SPACE_MARK};
use crate::text::Text;
use crate::units::Units;
use crate::view::View;

/// Tokens with no framing. There is a place for each ID, or none at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aligned {
    pub ids: Vec<u32>,
    pub places: Vec<Place>,
}

/// A text, or a text that the caller has split into words. Each such word is encoded alone, and has offsets of its own.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Text(Text<'a>),
    Words(&'a [Text<'a>]),
}

/// An ID that a run passes on between the words of an input, for a tokenizer that has no such token.
const WORD_END: u32 = u32::MAX;

/// What `Tokenizer::append` is to do.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// Framing is not added.
    pub options: &'a Options,
    pub wants_places: bool,
    /// Without this, only the `word` of each place need be right.
    pub wants_spans: bool,
    /// The number of the input's first unit, or of its first word.
    pub first: usize,
    /// The work may end once there are more new tokens than this.
    pub enough: usize,
}

impl Tokenizer {
    /// The tokens of a text, and their places.
    pub fn align(&self, worker: &mut Worker, text: Text, options: &Options) -> Result<Aligned> {
        let request = Request {
            options,
            wants_places: true,
            wants_spans: true,
            first: 0,
            enough: usize::MAX,
        };
        let guess = text.len() / 3 + 8;
        let mut out = Aligned {
            ids: Vec::with_capacity(guess),
            places: crate::table::large_vec(guess),
        };
        self.append(worker, Input::Text(text), request, &mut out)?;
        Ok(out)
    }

    /// Appends the tokens of an input. With places, a text is not taken by sections: a cut keeps the IDs, but can move
    /// the spans that follow it.
    pub(crate) fn append(&self, worker: &mut Worker, input: Input, request: Request, out: &mut Aligned) -> Result<()> {
        let wants_only_words = request.wants_places && !request.wants_spans;
        if wants_only_words && matches!(input, Input::Words(_)) && !self.tokens.contains(WORD_END) {
            return self.append_numbered(worker, input, request, out);
        }
        let Aligned { ids, places } = out;
        let start = ids.len();
        let limit = start.saturating_add(request.enough);
        let mut sink = |more: &[u32]| {
            ids.extend_from_slice(more);
            if ids.len() > limit { Err(Error::Stopped) } else { Ok(()) }
        };
        let result = match input {
            Input::Text(text) if !request.wants_places => {
                let unframed = Options {
                    add_special_tokens: false,
                    ..request.options.clone()
                };
                self.encode_into(worker, text, &unframed, &mut sink)
            }
            _ => self.run_whole(worker, input, request, None, &mut sink, places),
        };
        if ids.len() <= limit {
            result?;
        }
        if request.wants_places && matches!(input, Input::Text(_)) {
            self.number_marked_words(&ids[start..], &mut places[start..]);
        }
        Ok(())
    }

    /// The caller has split the words, so a token's word is the count of those that ended before it. That needs no spans.
    fn append_numbered(&self, worker: &mut Worker, words: Input, request: Request, out: &mut Aligned) -> Result<()> {
        let limit = out.ids.len().saturating_add(request.enough);
        let mut place = Place {
            word: request.first as u32,
            ..Place::default()
        };
        let mut sink = |more: &[u32]| {
            if more == [WORD_END] {
                place.word += 1;
                return Ok(());
            }
            for &id in more {
                out.ids.push(id);
                out.places.push(place);
            }
            if out.ids.len() > limit {
                Err(Error::Stopped)
            } else {
                Ok(())
            }
        };
        let request = Request {
            wants_places: false,
            ..request
        };
        let result = self.run_whole(worker, words, request, Some(WORD_END), &mut sink, &mut Vec::new());
        if out.ids.len() > limit { Ok(()) } else { result }
    }

    /// One run for all the words of an input, so that they share batches. `sink` is given any `end` after each.
    fn run_whole(
        &self,
        worker: &mut Worker,
        input: Input,
        request: Request,
        end: Option<u32>,
        sink: Sink,
        places: &mut Vec<Place>,
    ) -> Result<()> {
        let (texts, numbering, first_unit) = match &input {
            Input::Text(text) => (std::slice::from_ref(text), Numbering::Words, request.first),
            Input::Words(words) => (*words, Numbering::Texts(request.first as u32), 0),
        };
        for &text in texts {
            worker.note_text(text);
        }
        let mut aligner = request.wants_places.then(|| {
            let shapes = self.shapes.get(|| Shapes::new(&self.spec));
            let skipped = (&self.normalizers[..], &self.pre_tokenizers[..]);
            Aligner::new(
                self.tables(),
                skipped,
                shapes,
                numbering,
                &mut worker.batch_spans,
                places,
            )
        });
        let mut run = Run::new(&mut worker.engine, self.tables(), Carry::default(), sink);
        if let Some(aligner) = &mut aligner {
            run.set_aligner(aligner);
        }
        for &text in texts {
            let utf8 = text.to_str(&mut worker.utf8);
            self.special_tokens.forbid(utf8, &request.options.disallowed)?;
            let source = if request.wants_places {
                Units::new(text, utf8).tracked(first_unit, &mut worker.source_spans)?
            } else {
                View::new(utf8)
            };
            self.feed(source, &request.options.allowed, &mut worker.buffers, &mut run)?;
            match end {
                Some(id) => run.token(id, View::new(""))?,
                None => run.end_text()?,
            }
        }
        run.finish().map(drop)
    }

    /// A SentencePiece model has no pre-tokenizer, so its words are told by their space marks, as they are in the
    /// `tokenizer.json` that is made from one.
    pub(super) fn number_marked_words(&self, ids: &[u32], places: &mut [Place]) {
        let Model::SentencePiece(model) = &self.spec.model else {
            return;
        };
        let mut mark = [0; 4];
        let mark = if model.normalizer.escape_whitespaces {
            SPACE_MARK
        } else {
            ' '
        }
        .encode_utf8(&mut mark);
        let spelling = |id: u32| self.spec.vocab.get(id).unwrap_or_default();
        let mut last_stretch = places.first().map_or(0, |place| place.word);
        let mut word = 0;
        for (at, place) in paced(places.iter_mut().enumerate().skip(1)) {
            let is_marked = if model.space_as_suffix {
                spelling(ids[at - 1]).ends_with(mark.as_bytes())
            } else {
                spelling(ids[at]).starts_with(mark.as_bytes())
            };
            word += u32::from(is_marked || place.word != last_stretch);
            last_stretch = place.word;
            place.word = word;
        }
    }
}
