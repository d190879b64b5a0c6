//! The texts of a whole Arrow column, as a batch.

use tokmill_core::{Error, Options, Result, Text, Tokenizer, interrupt};

use crate::arrow::Column;

/// Rows between two checks for a stop.
const STRIDE: usize = 256;

pub struct ColumnTexts<'a> {
    /// Those of the rows that are not null.
    pub texts: Vec<Text<'a>>,
    /// For each row, whether it has a text.
    pub is_valid: Vec<bool>,
}

impl<'a> ColumnTexts<'a> {
    pub fn new(chunks: &'a [Column]) -> Result<Self> {
        let mut texts = Vec::new();
        let mut is_valid = Vec::new();
        let cells = chunks
            .iter()
            .flat_map(|chunk| (0..chunk.rows()).map(|row| chunk.get(row)));
        for (row, cell) in cells.enumerate() {
            if row.is_multiple_of(STRIDE) {
                interrupt::check()?;
            }
            let text = cell.map_err(|reason| Error::Invalid(format!("row {row}: {reason}")))?;
            is_valid.push(text.is_some());
            texts.extend(text.map(Text::from));
        }
        Ok(Self { texts, is_valid })
    }

    /// Finds the row behind an error of the batch, whose own numbers leave out the nulls.
    pub fn name_row(&self, tokenizer: &Tokenizer, error: Error) -> Error {
        if matches!(error, Error::Stopped) {
            return error;
        }
        let mut session = tokenizer.session();
        let rows = (0..self.is_valid.len()).filter(|&row| self.is_valid[row]);
        for (row, &text) in rows.zip(&self.texts) {
            match tokenizer.count(&mut session, text, &Options::default(), usize::MAX) {
                Ok(_) => {}
                Err(Error::Stopped) => return Error::Stopped,
                Err(cause) => return Error::Invalid(format!("row {row}: {cause}")),
            }
        }
        error
    }
}
