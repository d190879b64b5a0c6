//! A rank table and its compiled rules as one block of bytes, so that the next process need not compile them again.
//!
//! An image is a cache and not a format: it is read only by the code that wrote it, and any doubt means "build anew".
//! The checksum finds damage. Whoever can forge it can choose the IDs, but not put an index out of range.

use std::io::Read;

use bytemuck::{Pod, Zeroable};

use super::Bpe;
use super::bytes::{ByteStart, CHARACTERS};
use super::rules::{NO_SYMBOL, Rules};
use crate::table::Table;
use crate::vocab::Vocab;

/// A hash of the code that decides what an image holds, so that any change to it makes the old images stale.
const CODE_VERSION: u32 = {
    let sources: [&[u8]; 5] = [
        include_bytes!("image.rs"),
        include_bytes!("rules.rs"),
        include_bytes!("bytes.rs"),
        include_bytes!("compile.rs"),
        include_bytes!("../../vocab.rs"),
    ];
    let mut hash = 0u32;
    let mut file = 0;
    while file < sources.len() {
        let mut at = 0;
        while at < sources[file].len() {
            hash = (hash ^ sources[file][at] as u32).wrapping_mul(0x0100_0193);
            at += 1;
        }
        file += 1;
    }
    hash
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    version: u32,
    source: u32,
    seed: u64,
    arena: u32,
    spans: u32,
    pilots: u32,
    slots: u32,
    unreachable: u64,
    symbols: [u32; 256],
}

/// `source` names what the ranks were read from, such as a file's hash.
pub fn write(bpe: &Bpe, ranks: &Vocab, source: &str) -> Option<Vec<u8>> {
    let bytes = bpe.bytes.as_ref()?;
    let rules = &bpe.rules;
    if ranks.sparse_ids().is_some() || bpe.letters.is_some() {
        return None;
    }
    let unreachable: Vec<u32> = bpe.unreachable.values().copied().collect();
    let header = Header {
        version: CODE_VERSION,
        source: crc32fast::hash(source.as_bytes()),
        seed: rules.seed,
        arena: ranks.arena.len() as u32,
        spans: ranks.end(),
        pilots: rules.pilots.len() as u32,
        slots: rules.slots.len() as u32,
        unreachable: unreachable.len() as u64,
        symbols: bytes.symbols,
    };
    let mut image = [
        bytemuck::bytes_of(&header),
        &ranks.arena,
        bytemuck::cast_slice(&ranks.spans),
        bytemuck::cast_slice(&rules.pilots),
        bytemuck::cast_slice(&rules.slots),
        bytemuck::cast_slice(&bytes.characters),
        bytemuck::cast_slice(&unreachable),
    ]
    .concat();
    image.extend(crc32fast::hash(&image).to_le_bytes());
    Some(image)
}

struct Tables<R> {
    reader: R,
    checksum: crc32fast::Hasher,
    remaining: u64,
}

impl<R: Read> Tables<R> {
    fn next<T: Pod, B: std::ops::DerefMut<Target = [T]>>(&mut self, len: u64, new: fn(usize) -> B) -> Option<B> {
        // A damaged length must not be allocated.
        self.remaining = self.remaining.checked_sub(len.checked_mul(size_of::<T>() as u64)?)?;
        let mut table = new(len as usize);
        self.reader.read_exact(bytemuck::cast_slice_mut(&mut table)).ok()?;
        self.checksum.update(bytemuck::cast_slice(&table));
        Some(table)
    }
}

/// `None` if the image, which is `size` bytes long, is damaged, stale or from another source.
pub fn read(reader: impl Read, size: u64, source: &str) -> Option<(Bpe, Vocab)> {
    let mut tables = Tables {
        reader,
        checksum: crc32fast::Hasher::new(),
        remaining: size,
    };
    let header: Header = tables.next(1, bytemuck::zeroed_vec)?[0];
    if header.version != CODE_VERSION || header.source != crc32fast::hash(source.as_bytes()) {
        return None;
    }
    let arena = tables.next(header.arena.into(), bytemuck::zeroed_vec)?;
    let ranks = Vocab::from_parts(arena, tables.next(header.spans.into(), bytemuck::zeroed_vec)?);
    let pilots = tables.next(header.pilots.into(), bytemuck::zeroed_vec)?;
    let slots = tables.next(header.slots.into(), Table::zeroed)?;
    let characters = tables.next(CHARACTERS as u64, Table::zeroed)?;
    let unreachable = tables.next(header.unreachable, bytemuck::zeroed_vec)?;
    let checksum = tables.checksum.clone().finalize().to_le_bytes();
    if tables.next(4, bytemuck::zeroed_vec::<u8>)? != checksum {
        return None;
    }
    let rules = Rules {
        seed: header.seed,
        pilots,
        slots,
        outcomes: Vec::new(),
    };
    let bytes = ByteStart::from_parts(header.symbols, characters);
    is_in_range(&ranks, &rules, &bytes).then(|| (Bpe::from_rank_tables(&ranks, rules, bytes, &unreachable), ranks))
}

/// Whether every number that is used as an index has a place to point to.
fn is_in_range(ranks: &Vocab, rules: &Rules, bytes: &ByteStart) -> bool {
    let end = ranks.end();
    // A byte with no token has a symbol of its own, past the end.
    let is_symbol = |symbol: u32| symbol < end || bytes.symbols.get((symbol - end) as usize) == Some(&symbol);
    ranks.is_in_range()
        && bytes.symbols.into_iter().all(is_symbol)
        && bytes
            .characters
            .iter()
            .map(|character| character.symbols)
            .all(|[first, second]| is_symbol(first) && (second == NO_SYMBOL || is_symbol(second)))
        && !(rules.pilots.is_empty() || rules.slots.is_empty())
        && rules
            .lookup()
            .iter()
            .all(|rule| is_symbol(rule.left) && is_symbol(rule.right) && rule.product < end)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn is_read_after(forge: fn(&mut Bpe, &mut Vocab)) -> bool {
        let mut ranks = Vocab::from_tokens(["a", "b", "ab"]).unwrap();
        let mut bpe = Bpe::from_ranks(&ranks).unwrap();
        forge(&mut bpe, &mut ranks);
        let image = write(&bpe, &ranks, "source").unwrap();
        read(&image[..], image.len() as u64, "source").is_some()
    }

    #[test]
    fn an_index_out_of_range_is_refused_in_spite_of_a_right_checksum() {
        assert!(is_read_after(|_, _| {}));
        assert!(!is_read_after(|_, ranks| Arc::make_mut(&mut ranks.arena).truncate(4)));
        assert!(!is_read_after(|_, ranks| Arc::make_mut(&mut ranks.spans)[0] = [1000, 1]));
        assert!(!is_read_after(|bpe, _| bpe.rules.pilots.clear()));
        assert!(!is_read_after(|bpe, _| bpe.rules.slots[0] = 3));
        assert!(!is_read_after(|bpe, _| bpe.bytes.as_mut().unwrap().symbols[0] = 1000));
        assert!(!is_read_after(
            |bpe, _| bpe.bytes.as_mut().unwrap().characters[0xE9].symbols[1] = 1000
        ));
    }
}
