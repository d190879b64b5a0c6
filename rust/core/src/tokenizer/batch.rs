//! Many texts, or one long one, on several threads.

use std::ops::Range;

use super::{Options, Section, Tokenizer, Worker};
use crate::engine::{Carry, Sink};
use crate::error::Result;
use crate::parallel::{group_by_size, in_order};
use crate::table::large_vec;
use crate::text::Text;

/// Units of text that make a task, and that are worth a thread.
const TASK: usize = 64 << 10;

/// The IDs of text `i` are `ids[offsets[i]..offsets[i + 1]]`.
#[derive(Default)]
pub struct Flat {
    pub ids: Vec<u32>,
    pub offsets: Vec<usize>,
}

enum Task {
    Texts(Range<usize>),
    Section(usize, Section),
}

/// What a task gives: its IDs if they are wanted, how many there are, and how many there were at the end of each text.
#[derive(Default)]
struct Part {
    ids: Option<Vec<u32>>,
    count: usize,
    ends: Vec<usize>,
}

impl Part {
    #[inline]
    fn add(&mut self, ids: &[u32]) -> Result<()> {
        self.count += ids.len();
        self.ids.iter_mut().for_each(|kept| kept.extend_from_slice(ids));
        Ok(())
    }
}

impl Tokenizer {
    /// Uses at most `threads` threads, and never more than there are cores.
    pub fn encode_batch(&self, texts: &[Text], options: &Options, threads: usize) -> Result<Flat> {
        let room = texts.iter().map(|text| text.len() + 2).sum();
        let mut flat = self.run_batch(texts, options, threads, Some(large_vec(room)))?;
        flat.ids.shrink_to_fit();
        Ok(flat)
    }

    pub fn count_batch(&self, texts: &[Text], options: &Options, threads: usize) -> Result<Vec<usize>> {
        let offsets = self.run_batch(texts, options, threads, None)?.offsets;
        Ok(offsets.windows(2).map(|two| two[1] - two[0]).collect())
    }

    fn plan(&self, texts: &[Text]) -> Vec<Task> {
        let mut tasks = Vec::new();
        for group in group_by_size(texts, TASK) {
            // A long text is always the last of its group.
            let last = group.end - 1;
            if texts[last].len() <= 2 * Self::SECTION || !self.sections_are_independent() {
                tasks.push(Task::Texts(group));
                continue;
            }
            if group.start < last {
                tasks.push(Task::Texts(group.start..last));
            }
            for section in self.sections(texts[last], Self::SECTION) {
                tasks.push(Task::Section(last, section));
            }
        }
        tasks
    }

    fn run_batch(&self, texts: &[Text], options: &Options, threads: usize, ids: Option<Vec<u32>>) -> Result<Flat> {
        let tasks = self.plan(texts);
        let threads = if tasks.len() > 2 { threads } else { 1 };
        let keeps_ids = ids.is_some();
        let work = |session: &mut super::Session, task: &Task| {
            let mut part = Part {
                ids: keeps_ids.then(|| Vec::with_capacity(TASK / 2)),
                ..Part::default()
            };
            self.run_task(session, texts, task, options, &mut part).map(|()| part)
        };
        let mut flat = Flat {
            ids: ids.unwrap_or_default(),
            offsets: Vec::with_capacity(texts.len() + 1),
        };
        flat.offsets.push(0);
        let mut total = 0;
        let commit = |part: Part| {
            flat.ids.extend_from_slice(&part.ids.unwrap_or_default());
            flat.offsets.extend(part.ends.iter().map(|end| total + end));
            total += part.count;
            Ok(())
        };
        in_order(tasks.iter(), threads, || self.session(), work, commit)?;
        Ok(flat)
    }

    fn run_task(
        &self,
        worker: &mut Worker,
        texts: &[Text],
        task: &Task,
        options: &Options,
        part: &mut Part,
    ) -> Result<()> {
        match task {
            Task::Texts(range) => {
                for &text in &texts[range.clone()] {
                    self.encode_into(worker, text, options, &mut |ids| part.add(ids))?;
                    part.ends.push(part.count);
                }
            }
            Task::Section(nth, section) => {
                let (text, is_last) = (texts[*nth], section.end == texts[*nth].len());
                let framing = |side: usize, here: bool| {
                    if here && options.add_special_tokens {
                        &self.framing[side][..]
                    } else {
                        &[]
                    }
                };
                let sink: Sink = &mut |ids| part.add(ids);
                sink(framing(0, section.start == 0))?;
                self.encode_section(
                    worker,
                    text.slice(section.clone()),
                    options,
                    &mut Carry::default(),
                    sink,
                )?;
                sink(framing(1, is_last))?;
                part.ends.extend(is_last.then_some(part.count));
            }
        }
        Ok(())
    }
}
