//! Cuts texts into words with the stages of the tokenizer to be, and counts them on all threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::spares::{Loan, Spares};
use super::words::Words;
use crate::added::Specials;
use crate::error::Result;
use crate::formats::Warnings;
use crate::interrupt;
use crate::model::Model;
use crate::normalize::Path;
use crate::parallel::{group_by_size, in_order};
use crate::raw_words::RawWords;
use crate::shortcut::Shortcut;
use crate::spec::{Dialect, SPACE_MARK};
use crate::split::classes::{LETTER, MARK, class_of};
use crate::split::{Batch, Cutter, Taken};
use crate::text::Text;
use crate::tokenizer::{Buffers, Policy, Step, Tokenizer};
use crate::view::View;

/// Units of text that make a task.
const TASK: usize = 64 << 10;
/// A thread hands its words over once it has this many, so that memory does not grow with the threads.
const MOST_OWN_WORDS: usize = 400_000;

pub struct Counter {
    /// Its vocabulary has no part in counting.
    pub pipeline: Tokenizer,
    last_step: LastStep,
    workers: Spares<Worker>,
    handed_over: Mutex<Words>,
}

enum LastStep {
    /// The stages give the words.
    None,
    /// The tokenizer's shortcut gives them, or gives raw pieces, of which only the distinct ones are made into words.
    Shortcut,
    /// The stages leave whole texts, which are cut as `first_word` says.
    ByKind { last_mark_apart: bool },
}

/// Every added token is found, so that none is learnt again.
struct Counting {
    needs_words: bool,
}

impl Policy for Counting {
    const PATH: Path = Path::Fast;

    fn allowed(&self) -> &Specials {
        &Specials::All
    }

    fn needs_words(&self, _text: &str) -> bool {
        self.needs_words
    }
}

#[derive(Default)]
struct Worker {
    tally: Tally,
    utf8: Vec<u8>,
    buffers: Buffers,
}

struct Tally {
    words: Words,
    batch: Box<Batch>,
    /// The bytes given to the stages, and those that they passed on.
    offered: usize,
    kept: usize,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            words: Words::default(),
            batch: Batch::new(),
            offered: 0,
            kept: 0,
        }
    }
}

impl Tally {
    fn cut(&mut self, mut text: &str, cutter: &dyn Cutter) -> Result<()> {
        while !text.is_empty() {
            self.batch.clear();
            let (Taken::Batched(len) | Taken::Long(len)) = cutter.cut(text, &mut self.batch);
            if self.batch.count == 0 {
                self.words.add(&text.as_bytes()[..len], 1);
            }
            for range in (0..self.batch.count).map(|piece| self.batch.range(piece)) {
                self.words.add_start(&self.batch.text[range.start..], range.len(), 1);
            }
            text = &text[len..];
            if !text.is_empty() {
                interrupt::check()?;
            }
        }
        Ok(())
    }

    fn cut_by_kind(&mut self, mut text: &str, last_mark_apart: bool) -> Result<()> {
        while !text.is_empty() {
            let len = first_word(text, last_mark_apart);
            self.words.add_start(text.as_bytes(), len, 1);
            if text.len() / TASK != (text.len() - len) / TASK {
                interrupt::check()?;
            }
            text = &text[len..];
        }
        Ok(())
    }
}

/// The length of some space marks and then a run of one kind: East Asian letters, other letters, or the rest.
///
/// Whether a word ends is decided by the two characters that meet, so no token learnt within words can span two,
/// and a model that sees whole texts splits them as it was trained to.
fn first_word(text: &str, last_mark_apart: bool) -> usize {
    let kind = |c: char| (class_of(c) & (LETTER | MARK) != 0).then_some(c >= '\u{2E80}');
    let rest = text.trim_start_matches(SPACE_MARK);
    let marks = text.len() - rest.len();
    match rest.chars().next().map(kind) {
        Some(_) if last_mark_apart && marks > SPACE_MARK.len_utf8() => marks - SPACE_MARK.len_utf8(),
        Some(first) => marks + rest.find(|c| c == SPACE_MARK || kind(c) != first).unwrap_or(rest.len()),
        None => marks,
    }
}

impl Counter {
    pub fn new(pipeline: Tokenizer) -> Self {
        let is_byte_level = pipeline.spec.dialect() == Dialect::Tiktoken || pipeline.spec.spells_bytes();
        let last_step = match *pipeline.shortcut {
            Shortcut::Raw(RawWords::Bert(..)) | Shortcut::LastStage(_) => LastStep::Shortcut,
            _ if is_byte_level => LastStep::None,
            _ => LastStep::ByKind {
                last_mark_apart: matches!(*pipeline.model, Model::Unigram(_)),
            },
        };
        Self {
            pipeline,
            last_step,
            workers: Spares::default(),
            handed_over: Mutex::default(),
        }
    }

    pub fn feed(&self, texts: &[Text], threads: usize) -> Result<()> {
        let sections = texts.iter().flat_map(|&text| {
            self.pipeline
                .sections(text, TASK)
                .map(move |section| text.slice(section))
        });
        let sections = Vec::from_iter(sections);
        let tasks = Vec::from_iter(group_by_size(&sections, TASK));
        let work = |loan: &mut Loan<Worker>, task: Range<usize>| {
            let worker = loan.get();
            for &section in &sections[task] {
                self.count(worker, section)?;
            }
            if threads > 1 && worker.tally.words.len() > MOST_OWN_WORDS {
                let mut all = self.handed_over.lock().unwrap_or_else(PoisonError::into_inner);
                all.absorb(std::mem::take(&mut worker.tally.words))?;
            }
            Ok(())
        };
        in_order(tasks.into_iter(), threads, || self.workers.lend(), work, Ok)
    }

    fn count(&self, worker: &mut Worker, text: Text) -> Result<()> {
        let Worker { tally, utf8, buffers } = worker;
        let source = View::new(text.to_str(utf8));
        tally.offered += source.text.len();
        let visit = |step: Step| {
            let (Step::Token(_, view) | Step::Text(view) | Step::Word(view)) = step;
            let text = view.text;
            if tally.kept / TASK != (tally.kept + text.len()) / TASK {
                interrupt::check()?;
            }
            tally.kept += text.len();
            match (step, &*self.pipeline.shortcut, &self.last_step) {
                (Step::Token(..), ..) => {}
                (Step::Text(_), Shortcut::LastStage(splitter), _) => tally.cut(text, &**splitter)?,
                (Step::Text(_), Shortcut::Raw(words), _) => tally.cut(text, words)?,
                (.., &LastStep::ByKind { last_mark_apart }) => tally.cut_by_kind(text, last_mark_apart)?,
                _ => tally.words.add(text.as_bytes(), 1),
            }
            Ok(())
        };
        let policy = Counting {
            needs_words: !matches!(self.last_step, LastStep::Shortcut),
        };
        self.pipeline.walk(source, &policy, buffers, visit)
    }

    /// Takes all the words so far.
    pub fn finish(&mut self, warnings: &mut Warnings) -> Result<Words> {
        let mut words = std::mem::take(&mut self.handed_over)
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let mut dropped = 0;
        for Worker { tally, .. } in self.workers.take_all() {
            dropped += tally.offered.saturating_sub(tally.kept);
            words.absorb(tally.words)?;
        }
        if dropped > 0 && self.pipeline.spec.dialect() == Dialect::Tiktoken {
            warnings.push(format!(
                "the pattern leaves {dropped} bytes of the corpus unmatched, and encoding drops such text, as in tiktoken"
            ));
        }
        let Some(RawWords::Bert(splitter)) = self.pipeline.shortcut.raw_words() else {
            return Ok(words);
        };
        let mut normalized = Words::default();
        let mut scratch = String::new();
        words.for_each(|raw, count| {
            splitter.split(raw, &mut scratch, |word| normalized.add(word, count));
            Ok(())
        })?;
        Ok(normalized)
    }
}
