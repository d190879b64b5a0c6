//! Feeds the texts of sources to a trainer.

use tokmill_core::Text;
use tokmill_core::train::Trainer;

use crate::error::Result;
use crate::json::FieldReader;
use crate::sections::Uncut;
use crate::source::{Chunks, Content, Source};

/// `field` is the key of the text in a row of JSONL.
///
/// Only the caller's thread reads, because a signal could not end another thread's wait for a pipe.
pub fn feed_trainer(trainer: &Trainer, sources: impl Iterator<Item = Result<Source>>, field: &str) -> Result<()> {
    let numbered = sources.map(|source| Ok((0, source?)));
    let mut json = FieldReader::new(field);
    let mut batch = trainer.batch();
    for chunk in Chunks::new(numbered, trainer.pipeline(), Uncut::EndAtLine) {
        match chunk?.content {
            Content::Rows(rows) => rows.visit_texts(&mut json, |text| {
                batch.push(text.to_owned(), text.len());
                Ok(())
            })?,
            Content::Section(section) => {
                let len = section.text.len();
                batch.push(section.text, len);
            }
            Content::BadText(_, error) => return Err(error),
        }
        if batch.is_full() {
            feed(trainer, &batch.take())?;
        }
    }
    feed(trainer, &batch.take())
}

fn feed(trainer: &Trainer, strings: &[String]) -> Result<()> {
    let texts: Vec<Text> = strings.iter().map(|text| text.as_str().into()).collect();
    Ok(trainer.feed(&texts)?)
}
