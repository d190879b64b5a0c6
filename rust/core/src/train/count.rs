//! Cuts texts into words with the stages of the tokenizer to be, and counts them on all threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::spares::{Loan, Spares};
use super::words::{Words, as_text};
use crate::added::Specials;
use crate::aligned::{Buffer, View};
use crate::error::Result;
use crate::formats::Warnings;
use crate::interrupt;
use crate::model::Model;
use crate::parallel::{group_by_size, in_order};
use crate::pretokenize::{Stage, walk};
use crate::spec::{Dialect, SPACE_MARK};
use crate::split::classes::{LETTER, MARK, class_of};
use crate::split::{Batch, Cut, Cutter, Seams, Splitter};
use crate::text::Text;
use crate::tokenizer::{Segment, Tokenizer};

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
    /// The pieces of the last stage are the words.
    None,
    /// The last stage is this splitter, which can fill batches itself.
    Split(Splitter),
    /// Raw text is cut here, and only the distinct stretches are normalized and split.
    Raw(Seams),
    /// The stages leave whole texts, which are cut as `first_word` says.
    ByKind { last_mark_apart: bool },
}

#[derive(Default)]
struct Worker {
    tally: Tally,
    utf8: Vec<u8>,
    normalized: [Buffer; 2],
    staged: Vec<Buffer>,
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
    fn cut(&mut self, mut text: &str, cutter: &impl Cutter) -> Result<()> {
        while !text.is_empty() {
            self.batch.clear();
            let (Cut::Batched(len) | Cut::Long(len)) = cutter.cut(text, &mut self.batch);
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
/// Whether a word ends is decided by the two characters at the joint, so no piece learnt within words can span one,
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
        let last_step = match (&pipeline.model, pipeline.stages.last()) {
            (Model::WordPiece(_, Some(words)), _) => LastStep::Raw(words.seams()),
            (_, Some(&Stage::Known(splitter))) => LastStep::Split(splitter),
            _ if is_byte_level => LastStep::None,
            (model, _) => LastStep::ByKind {
                last_mark_apart: matches!(model, Model::Unigram(_)),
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
        let Worker {
            tally,
            utf8,
            normalized,
            staged,
        } = worker;
        let (normalizers, stages) = (&self.pipeline.normalizers[..], &self.pipeline.stages[..]);
        let (normalizers, stages) = match self.last_step {
            LastStep::Raw(_) => (&[][..], &[][..]),
            LastStep::Split(_) => (normalizers, &stages[..stages.len() - 1]),
            _ => (normalizers, stages),
        };
        staged.resize_with(stages.len(), Buffer::default);
        self.pipeline.segments(
            View::new(text.to_str(utf8)),
            &Specials::All,
            normalizers,
            normalized,
            &mut |segment| {
                let Segment::Text(view) = segment else { return Ok(()) };
                tally.offered += view.text.len();
                walk(stages, staged, view, &mut |View { text, .. }| {
                    if tally.kept / TASK != (tally.kept + text.len()) / TASK {
                        interrupt::check()?;
                    }
                    tally.kept += text.len();
                    match &self.last_step {
                        LastStep::None => {
                            tally.words.add(text.as_bytes(), 1);
                            Ok(())
                        }
                        LastStep::Split(splitter) => tally.cut(text, splitter),
                        LastStep::Raw(seams) => tally.cut(text, seams),
                        &LastStep::ByKind { last_mark_apart } => tally.cut_by_kind(text, last_mark_apart),
                    }
                })
            },
        )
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
        let Model::WordPiece(_, Some(splitter)) = &self.pipeline.model else {
            return Ok(words);
        };
        let (mut normalized, mut scratch) = (Words::default(), String::new());
        words.for_each(|raw, count| {
            splitter.split(as_text(raw), &mut scratch, |word| {
                normalized.add(word.as_bytes(), count)
            });
            Ok(())
        })?;
        Ok(normalized)
    }
}
