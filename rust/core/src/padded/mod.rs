//! Texts, or pairs of them, as a model's input: rows of one width. The results are those of tokenizers.

mod edge;
mod fields;
mod rows;
mod samples;
mod window;

use edge::Edge;
pub use rows::{Columns, Padded};
pub use samples::{Padding, Row, Samples};
use samples::{Sample, count_framing};
use window::Windows;
pub use window::{Side, Strategy, Truncation};

use crate::error::{Result, invalid};
use crate::parallel::{group_by_weight, in_order};
use crate::tokenizer::{Aligned, Input, Options, Session, Tokenizer, Worker};

/// Units of text that make a task.
const TASK: usize = 32 << 10;

/// How texts become samples.
pub struct Layout {
    pub options: Options,
    pub truncation: Option<Truncation>,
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
        padding: Padding,
        threads: usize,
    ) -> Result<Padded> {
        let samples = self.encode_samples(texts, pairs, layout, threads)?;
        rows::write(&samples, self.template(), padding, layout.columns)
    }

    /// `encode_padded`, up to the point where the rows are written.
    pub fn encode_samples(
        &self,
        texts: &[Input],
        pairs: Option<&[Input]>,
        layout: &Layout,
        threads: usize,
    ) -> Result<Samples> {
        let add_special_tokens = layout.options.add_special_tokens;
        let frames = self.template().frames(pairs.is_some(), add_special_tokens)?;
        if let Some(pairs) = pairs.filter(|pairs| pairs.len() != texts.len()) {
            return Err(invalid!(
                "there are {} texts and {} pairs: each text needs one",
                texts.len(),
                pairs.len()
            ));
        }
        let framing = count_framing(&frames);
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
            let mut tokens = Aligned::default();
            let guess = indexes.clone().map(weight).sum::<usize>().min(2 * TASK) / 2;
            tokens.ids.reserve(guess);
            tokens
                .places
                .reserve(if layout.columns.needs_places() { guess } else { 0 });
            let mut encoded = Vec::with_capacity(indexes.len());
            for index in indexes {
                let (first, second) = sample(index);
                let start = tokens.ids.len();
                let windows = job.encode(session, first, second, &mut tokens);
                encoded.push((start, windows.map_err(|error| error.in_text(index))?));
            }
            Ok((tokens, encoded))
        };
        let threads = match groups.len() {
            ..=2 => 1,
            tasks => self.threads_worth((tasks - 1) * TASK, threads),
        };
        let mut all = Samples {
            tokens: Vec::with_capacity(groups.len()),
            samples: Vec::with_capacity(texts.len()),
            frames,
            add_special_tokens,
        };
        let keep = |(tokens, encoded): (Aligned, Vec<(usize, [Windows; 2])>)| {
            let task = all.tokens.len();
            all.tokens.push(tokens);
            for (start, windows) in encoded {
                all.samples.push(Sample { task, start, windows });
            }
            Result::<()>::Ok(())
        };
        in_order(groups.into_iter(), threads, || self.session(), work, keep)?;
        Ok(all)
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
    fn encode(
        &self,
        worker: &mut Worker,
        first: Input,
        second: Option<Input>,
        out: &mut Aligned,
    ) -> Result<[Windows; 2]> {
        let edge = self.edge();
        let first_len = edge.append(worker, first, self.needed(), out)?;
        let second_len = second
            .map(|second| edge.append(worker, second, self.needed(), out))
            .transpose()?;
        let lens = [first_len, second_len.unwrap_or(0)];
        let Some(truncation) = self.layout.truncation else {
            return Ok(lens.map(Windows::whole));
        };
        let is_first_longer = || match second {
            Some(second) if lens[0] == lens[1] && lens[0] > self.needed() => {
                edge.is_longer(worker, first, second, lens[0])
            }
            _ => Ok(lens[0] > lens[1]),
        };
        let [first_size, second_size] = truncation.share(lens, second.is_some(), self.room, is_first_longer)?;
        Ok([
            truncation.windows(lens[0], first_size)?,
            truncation.windows(lens[1], second_size)?,
        ])
    }
}
