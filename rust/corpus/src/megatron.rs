//! The `.idx` file that goes with a `.bin` file of Megatron's. Each document is one sequence.
//!
//! After a header it has three tables, each with an entry for each document. They are made a batch at a time, so that
//! a shard of many short documents needs no more memory than any other.

use crate::error::{Result, invalid};

#[derive(Default)]
pub struct Index {
    documents: u64,
    tokens: u64,
}

impl Index {
    /// What to add to each table for some more documents: int32 lengths in IDs, int64 offsets in bytes, and int64
    /// counts of sequences. `ends` counts the shard's IDs up to the end of each document.
    pub fn add(&mut self, ends: impl Iterator<Item = u64>, width: u64) -> Result<[Vec<u8>; 3]> {
        let [mut lengths, mut offsets, mut counts] = [const { Vec::new() }; 3];
        for end in ends {
            let len = i32::try_from(end - self.tokens)
                .map_err(|_| invalid("a document has 2^31 tokens or more, which the megatron format cannot hold"))?;
            lengths.extend(len.to_le_bytes());
            offsets.extend((self.tokens * width).to_le_bytes());
            counts.extend(self.documents.to_le_bytes());
            self.documents += 1;
            self.tokens = end;
        }
        Ok([lengths, offsets, counts])
    }

    /// What comes before the tables, and after them. The IDs are uint16 or int32, by `width`.
    pub fn frame(&self, width: u64) -> [Vec<u8>; 2] {
        let [version, sequences, boundaries] = [1, self.documents, self.documents + 1].map(u64::to_le_bytes);
        let type_code = if width == 2 { 8 } else { 4 };
        [
            [&b"MMIDIDX\0\0"[..], &version, &[type_code], &sequences, &boundaries].concat(),
            sequences.to_vec(),
        ]
    }
}

#[test]
fn a_length_that_would_wrap_is_refused() {
    assert!(Index::default().add([5, 4 + (1 << 31)].into_iter(), 2).is_ok());
    assert!(Index::default().add([5, 5 + (1 << 31)].into_iter(), 2).is_err());
}
