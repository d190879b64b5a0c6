//! Many texts, or one long one, on several threads.

use std::ops::Range;

use super::{Options, Section, Session, Tokenizer, Worker};
use crate::engine::{Carry, Sink};
use crate::error::Result;
use crate::parallel::{group_by_size, in_order};
use crate::shortcut::Shortcut;
use crate::table::large_vec;
use crate::text::Text;

/// Units of text that make a task.
const TASK: usize = 64 << 10;
/// With fewer units than this, a thread takes as long to start and to warm its core as it saves.
const WORTH_A_THREAD: usize = 128 << 10;

/// The IDs of text `i` are `ids[offsets[i]..offsets[i + 1]]`.
#[derive(Default)]
pub struct Flat {
    pub ids: Vec<u32>,
    pub offsets: Vec<usize>,
}

enum Task {
    Texts(Range<usize>),
    /// Of the text with this index.
    Section(usize, Section),
}

/// The results of some tasks: their IDs if those are wanted, and how many there were at the end of each text.
struct Tally {
    ids: Option<Vec<u32>>,
    count: usize,
    ends: Vec<usize>,
}

impl Tally {
    fn new(ids: Option<Vec<u32>>) -> Self {
        Self {
            ids,
            count: 0,
            ends: Vec::new(),
        }
    }

    /// Adds the IDs that `encode` gives to its sink.
    #[inline]
    fn add(&mut self, encode: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
        let Some(kept) = &mut self.ids else {
            return encode(&mut |ids: &[u32]| {
                self.count += ids.len();
                Ok(())
            });
        };
        encode(kept)?;
        self.count = kept.len();
        Ok(())
    }

    fn absorb(&mut self, later: Self) -> Result<()> {
        self.ends.extend(later.ends.iter().map(|end| self.count + end));
        self.count += later.count;
        if let (Some(kept), Some(more)) = (&mut self.ids, later.ids) {
            kept.extend_from_slice(&more);
        }
        Ok(())
    }
}

impl Tokenizer {
    /// Uses at most `threads` threads, and never more than there are cores. An error names its text.
    pub fn encode_batch(&self, texts: &[Text], options: &Options, threads: usize) -> Result<Flat> {
        let room = texts.iter().map(|text| text.len() + 2).sum();
        let Tally { ids, ends, .. } = self.run_batch(texts, options, threads, Some(large_vec(room)))?;
        let mut ids = ids.unwrap_or_default();
        ids.shrink_to_fit();
        Ok(Flat { ids, offsets: ends })
    }

    pub fn count_batch(&self, texts: &[Text], options: &Options, threads: usize) -> Result<Vec<usize>> {
        let offsets = self.run_batch(texts, options, threads, None)?.ends;
        Ok(offsets.array_windows().map(|[start, end]| end - start).collect())
    }

    /// How many of `threads` a batch of so many units gains from.
    pub(crate) fn threads_worth(&self, units: usize, threads: usize) -> usize {
        match *self.shortcut {
            // A regex engine takes several times as long for each unit.
            Shortcut::None => threads,
            _ => threads.min(units / WORTH_A_THREAD).max(1),
        }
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

    /// The result's `ends` start with a zero.
    fn run_batch(&self, texts: &[Text], options: &Options, threads: usize, ids: Option<Vec<u32>>) -> Result<Tally> {
        let tasks = self.plan(texts);
        let keeps_ids = ids.is_some();
        let mut all = Tally::new(ids);
        all.ends.reserve(texts.len() + 1);
        all.ends.push(0);
        // Too little to be worth a thread, so it is written straight into the result.
        if tasks.len() <= 2 {
            let mut session = self.session();
            for task in &tasks {
                self.run_task(&mut session, texts, task, options, &mut all)?;
            }
            return Ok(all);
        }
        let work = |session: &mut Session, task: &Task| {
            let mut tally = Tally::new(keeps_ids.then(|| Vec::with_capacity(TASK / 2)));
            self.run_task(session, texts, task, options, &mut tally).map(|()| tally)
        };
        let units = texts.iter().map(|text| text.len()).sum::<usize>();
        in_order(
            tasks.iter(),
            self.threads_worth(units.max((tasks.len() - 1) * TASK), threads),
            || self.session(),
            work,
            |tally| all.absorb(tally),
        )?;
        Ok(all)
    }

    fn run_task(
        &self,
        worker: &mut Worker,
        texts: &[Text],
        task: &Task,
        options: &Options,
        tally: &mut Tally,
    ) -> Result<()> {
        match *task {
            Task::Texts(ref indexes) => {
                for index in indexes.clone() {
                    tally
                        .add(|sink| self.encode_into(worker, texts[index], options, sink))
                        .map_err(|error| error.in_text(index))?;
                    tally.ends.push(tally.count);
                }
            }
            Task::Section(index, ref section) => {
                let [before, after] = self.template.around(options.add_special_tokens);
                if section.start == 0 {
                    tally.add(|sink| sink.take(before))?;
                }
                let text = texts[index].slice(section.clone());
                tally
                    .add(|sink| self.encode_section(worker, text, options, &mut Carry::default(), sink))
                    .map_err(|error| error.in_text(index))?;
                if section.end == texts[index].len() {
                    tally.add(|sink| sink.take(after))?;
                    tally.ends.push(tally.count);
                }
            }
        }
        Ok(())
    }
}
