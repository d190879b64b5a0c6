//! Trains a vocabulary: count the distinct words of a corpus, then learn from the counts alone.
//!
//! Every sum is of integers, and every tie has a rule, so the result depends neither on the order of the texts nor on
//! the threads that read them.

mod alphabet;
mod batch;
mod bpe;
mod count;
mod families;
mod grow;
mod lexicon;
mod likelihood;
mod pairs;
mod seeds;
mod slots;
mod spares;
mod unigram;
mod words;

pub use batch::Batch;
use count::Counter;

use crate::convert::{check_new_tokens, with_tokens};
use crate::error::{Result, invalid};
use crate::formats::Warnings;
use crate::spec::{Algorithm, Spec};
use crate::text::Text;
use crate::tokenizer::Tokenizer;
use crate::vocab::MAX_TOKENS;

/// Told now and then what share of the learning is done, on the caller's thread. An error ends the work.
pub type Progress<'a> = &'a mut dyn FnMut(f64) -> Result<()>;

pub enum Family {
    ByteBpe {
        pattern: String,
    },
    SentencePiece {
        algorithm: Algorithm,
        byte_fallback: bool,
    },
    WordPiece {
        lowercase: bool,
        score: Score,
    },
    /// More merges on top of a BPE model.
    Grown(Box<Spec>),
}

/// What makes a pair the next to merge.
#[derive(Clone, Copy, Debug)]
pub enum Score {
    Frequency,
    /// count(ab) / (count(a) * count(b)).
    Likelihood,
}

pub struct Settings {
    /// The number of IDs in the result, special tokens included.
    pub vocab_size: usize,
    pub special_tokens: Vec<String>,
    pub min_frequency: u64,
    /// In bytes for byte-level BPE, and otherwise in characters. `None` is the family's own limit.
    pub max_token_length: Option<usize>,
    pub character_coverage: f64,
    pub threads: usize,
}

impl Settings {
    fn check(&self) -> Result<()> {
        if self.vocab_size > MAX_TOKENS {
            return Err(invalid!(
                "vocab_size is {}, which is over the limit of {MAX_TOKENS}",
                self.vocab_size
            ));
        }
        let is_share = self.character_coverage > 0.0 && self.character_coverage <= 1.0;
        if !is_share {
            return Err(invalid!(
                "character_coverage must be over 0 and at most 1, and is {}",
                self.character_coverage
            ));
        }
        check_new_tokens(&self.special_tokens).map_err(|error| error.within("special_tokens"))
    }

    /// How many tokens are left to learn after the `fixed` ones, which `what` describes.
    fn room(&self, fixed: usize, what: &str) -> Result<usize> {
        let size = self.vocab_size;
        size.checked_sub(fixed)
            .ok_or_else(|| invalid!("vocab_size is {size}, but must be at least {fixed}: {what}"))
    }
}

pub struct Trainer {
    family: Family,
    settings: Settings,
    counter: Counter,
}

impl Trainer {
    pub fn new(family: Family, settings: Settings) -> Result<Self> {
        settings.check()?;
        let pipeline = match &family {
            Family::ByteBpe { pattern } => families::byte_bpe(pattern, &settings, Vec::new())?,
            &Family::SentencePiece {
                algorithm,
                byte_fallback,
            } => families::blank_sentencepiece(algorithm, byte_fallback, &settings)?,
            &Family::WordPiece { lowercase, .. } => families::wordpiece(lowercase, &settings, &[])?,
            Family::Grown(base) => with_tokens(
                grow::check_base(base)?,
                &settings.special_tokens,
                true,
                Default::default(),
            )?,
        };
        let pipeline = Tokenizer::new(pipeline)?;
        // Some sizes are too small whatever the corpus, which is better known before it is read.
        let fixed = pipeline.tokens().max_id() as usize + 1;
        if let Family::ByteBpe { .. } = family {
            settings.room(fixed, "256 bytes and the special tokens")?;
        }
        if let Family::Grown(_) = family {
            settings.room(fixed, "it counts the IDs of base too")?;
        }
        Ok(Self {
            family,
            settings,
            counter: Counter::new(pipeline),
        })
    }

    /// Counts the words of some more texts.
    pub fn feed(&self, texts: &[Text]) -> Result<()> {
        self.counter.feed(texts, self.settings.threads)
    }

    /// An empty batch, in which to gather texts for `feed`.
    pub fn batch<T>(&self) -> Batch<T> {
        Batch::new(self.settings.threads)
    }

    /// The stages that make the words. At any of its cuts, a text can be fed as two with the same result.
    pub fn pipeline(&self) -> &Tokenizer {
        &self.counter.pipeline
    }

    pub fn learn(self, progress: Progress, warnings: &mut Warnings) -> Result<Spec> {
        let Self {
            family,
            settings,
            mut counter,
        } = self;
        let words = counter.finish(warnings)?;
        if words.is_empty() {
            return Err(invalid!("the corpus is empty: it has no words to learn from"));
        }
        let spec = match family {
            Family::ByteBpe { pattern } => families::learn_byte_bpe(words, &pattern, &settings, progress),
            Family::SentencePiece {
                algorithm,
                byte_fallback,
            } => families::learn_sentencepiece(words, algorithm, byte_fallback, &settings, progress),
            Family::WordPiece { lowercase, score } => {
                families::learn_wordpiece(words, lowercase, score, &settings, progress)
            }
            Family::Grown(_) => grow::learn(words, counter.pipeline, &settings, progress),
        }?;
        let size = crate::convert::next_id(&spec)? as usize;
        if size < settings.vocab_size {
            warnings.push(format!(
                "the corpus is too small for a vocab_size of {}: the vocabulary has {size} tokens",
                settings.vocab_size
            ));
        }
        Ok(spec)
    }
}
