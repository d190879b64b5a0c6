//! Takes out the documents whose text gave no ID.

/// Must see every batch, in order: a long text file may give its first ID in any of its sections.
pub struct EmptyDocuments {
    /// The IDs that are put after each document.
    after: u64,
    /// Bytes for each ID.
    width: usize,
    /// The IDs in earlier batches of the document that has not ended.
    unended: u64,
}

impl EmptyDocuments {
    pub fn new(after: usize, width: usize) -> Self {
        Self {
            after: after as u64,
            width,
            unended: 0,
        }
    }

    /// Takes the `ids` and `ends` of a batch.
    pub fn remove(&mut self, ids: &mut Vec<u8>, ends: &mut Vec<u64>) {
        let width = self.width;
        let bytes = |count: u64| count as usize * width;
        let mut start = 0;
        let mut removed = 0;
        let mut kept = Vec::with_capacity(ends.len());
        for &end in ends.iter() {
            if self.unended + end - start == self.after {
                removed += self.after;
            } else {
                if removed > 0 {
                    ids.copy_within(bytes(start)..bytes(end), bytes(start - removed));
                }
                kept.push(end - removed);
            }
            self.unended = 0;
            start = end;
        }
        self.unended += (ids.len() / width) as u64 - start;
        ids.drain(bytes(start - removed)..bytes(start));
        *ends = kept;
    }
}
