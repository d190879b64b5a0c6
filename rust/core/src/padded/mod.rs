//! Texts, or pairs of them, as a model's input: rows of one width. The results are those of tokenizers.

mod edge;
mod rows;
mod window;

use edge::Edge;
pub use rows::{Columns, Padded, Padding};
use rows::{Sample, Task};
use window::Windows;
pub use window::{Side, Strategy, Truncation};

use crate::error::{Result, invalid};
use crate::parallel::{group_by_weight, in_order};
use crate::spec::Part;
use crate::tokenizer::{Aligned, Input, Options, Session, Tokenizer, Worker};

/// Units of text that make a task.
const TASK: usize = 32 << 10;

/// All that `encode_padded` is told but the texts.
pub struct Layout {
    pub options: Options,
    pub truncation: Option<Truncation>,
    pub padding: Padding,
    pub columns: Columns,
}

/// The settings for encoding each sample, which is a text or a pair.
struct Job<'a> {
    tokenizer: &'a Tokenizer,
    layout: &'a Layout,
    /// The tokens that a row has for text.
    room: usize,
}

impl Tokenizer {
    /// The rows for some texts, each with its second text if there are `pairs`. An error names the index of its text.
    pub fn encode_padded(
        &self,
        texts: &[Input],
        pairs: Option<&[Input]>,
        layout: &Layout,
        threads: usize,
    ) -> Result<Padded> {
        let add_special_tokens = layout.options.add_special_tokens;
        let frames = self.template().frames(pairs.is_some(), add_special_tokens)?;
        if let Some(pairs) = pairs.filter(|pairs| pairs.len() != texts.len()) {
            return Err(invalid!(
                "there are {} texts and {} pairs: each text needs one",
                texts.len(),
                pairs.len()
            ));
        }
        let framing = frames
            .iter()
            .filter(|frame| matches!(frame.part, Part::Token(_)))
            .count();
        let room = match layout.truncation {
            Some(truncation) => truncation.room(framing, self.template().size(add_special_tokens))?,
            None => usize::MAX,
        };
        let job = Job {
            tokenizer: self,
            layout,
            room,
        };

        let sample = |index: usize| (texts[index], pairs.map(|pairs| pairs[index]));
        let weight = |index: usize| {
            let (first, second) = sample(index);
            job.weight(first) + second.map_or(0, |second| job.weight(second))
        };
        let groups: Vec<_> = group_by_weight((0..texts.len()).map(weight), TASK).collect();
        let work = |session: &mut Session, indexes: std::ops::Range<usize>| {
            let mut task = Task::default();
            let guess = indexes.clone().map(weight).sum::<usize>().min(2 * TASK) / 2;
            task.tokens.ids.reserve(guess);
            task.tokens
                .places
                .reserve(if layout.columns.needs_places() { guess } else { 0 });
            for index in indexes {
                let (first, second) = sample(index);
                let sample = job.encode(session, first, second, &mut task.tokens);
                task.samples.push(sample.map_err(|error| error.in_text(index))?);
            }
            Ok(task)
        };
        let threads = if groups.len() > 2 { threads } else { 1 };
        let mut tasks = Vec::new();
        let keep = |task| {
            tasks.push(task);
            Result::<()>::Ok(())
        };
        in_order(groups.into_iter(), threads, || self.session(), work, keep)?;
        rows::write(&tasks, &frames, self.template(), layout)
    }
}

impl Job<'_> {
    fn edge(&self) -> Edge<'_> {
        Edge {
            tokenizer: self.tokenizer,
            options: &self.layout.options,
            columns: self.layout.columns,
            side: self.layout.truncation.map_or(Side::Right, |truncation| truncation.side),
        }
    }

    /// The tokens of each text that may be in some row.
    fn needed(&self) -> usize {
        let overflows = self.layout.truncation.is_some_and(|truncation| truncation.overflows);
        if overflows { usize::MAX } else { self.room }
    }

    /// About the units of an input that will be read.
    fn weight(&self, input: Input) -> usize {
        let units = match input {
            Input::Text(text) => text.len(),
            Input::Words(words) => words.len().saturating_mul(8),
        };
        units.min(edge::reach(self.needed()))
    }

    /// Appends the tokens of a sample, and says which of them are in each row.
    fn encode(&self, worker: &mut Worker, first: Input, second: Option<Input>, out: &mut Aligned) -> Result<Sample> {
        let edge = self.edge();
        let start = out.ids.len();
        let first_len = edge.append(worker, first, self.needed(), out)?;
        let second_len = second
            .map(|second| edge.append(worker, second, self.needed(), out))
            .transpose()?;
        let lens = [first_len, second_len.unwrap_or(0)];
        let Some(truncation) = self.layout.truncation else {
            return Ok(Sample {
                start,
                windows: lens.map(Windows::whole),
            });
        };
        let is_first_longer = || match second {
            Some(second) if lens[0] == lens[1] && lens[0] > self.needed() => {
                edge.is_longer(worker, first, second, lens[0])
            }
            _ => Ok(lens[0] > lens[1]),
        };
        let [first_size, second_size] = truncation.share(lens, second.is_some(), self.room, is_first_longer)?;
        Ok(Sample {
            start,
            windows: [
                truncation.windows(lens[0], first_size)?,
                truncation.windows(lens[1], second_size)?,
            ],
        })
    }
}
