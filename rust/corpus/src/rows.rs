//! Some rows of JSONL or of a column, and the text in each.

use std::path::PathBuf;

use memchr::memchr_iter;
use tokmill_core::Error::Unencodable;

use crate::arrow::Column;
use crate::error::{Error, NOT_UTF8, Result, invalid};
use crate::json::FieldReader;

pub struct Rows {
    pub name: PathBuf,
    /// How many rows of the same source came before.
    pub before: u64,
    pub cells: Cells,
}

pub enum Cells {
    Lines(Vec<u8>),
    Column(Column),
}

impl Rows {
    /// Gives `visit` each row's number among these, from 0, and its text or why it has none. A blank line is passed
    /// over. Returns the number of rows, with the blank ones.
    pub fn visit(
        &self,
        json: &mut FieldReader,
        mut visit: impl FnMut(u64, Result<&str, String>) -> Result<()>,
    ) -> Result<u64> {
        match &self.cells {
            Cells::Lines(bytes) => {
                let unended = (!bytes.ends_with(b"\n")).then_some(bytes.len());
                let mut start = 0;
                let mut row = 0;
                for end in memchr_iter(b'\n', bytes).chain(unended) {
                    if let Some(text) = json.read(&bytes[start..end]).transpose() {
                        visit(row, text)?;
                    }
                    start = end + 1;
                    row += 1;
                }
                Ok(row)
            }
            Cells::Column(column) => {
                for row in 0..column.rows() {
                    let text = match column.get(row) {
                        Ok(Some(text)) => Ok(text),
                        Ok(None) => Err(format!("{:?} is null", json.field)),
                        Err(reason) => Err(reason.into()),
                    };
                    visit(row as u64, text)?;
                }
                Ok(column.rows() as u64)
            }
        }
    }

    /// Gives `visit` each text. A row that has none, or that cannot be encoded, is an error that names it.
    pub fn visit_texts(
        &self,
        json: &mut FieldReader,
        mut visit: impl FnMut(&str) -> tokmill_core::Result<()>,
    ) -> Result<()> {
        self.visit(json, |row, text| match text.map(&mut visit) {
            Err(reason) | Ok(Err(Unencodable(reason))) => Err(self.bad_row(row, &reason)),
            Ok(outcome) => Ok(outcome?),
        })?;
        Ok(())
    }

    fn bad_row(&self, row: u64, reason: &str) -> Error {
        let unit = match self.cells {
            Cells::Lines(_) => "line",
            Cells::Column(_) => "row",
        };
        let message = format!("{}, {unit} {}: {reason}", self.name.display(), self.before + row + 1);
        if reason == NOT_UTF8 && unit == "line" {
            Error::NotText(message)
        } else {
            invalid(message)
        }
    }
}
