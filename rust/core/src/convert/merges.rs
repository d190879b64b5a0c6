//! The merges that a BPE model really uses, in the one form that all three dialects can be compared in.

use foldhash::HashMap;

use crate::model::bpe::HeapMerger;
use crate::spec::Merge;
use crate::vocab::Vocab;

/// For each token, the last step of BPE on its own text, in the order of `merges`. Wherever the token is formed, no
/// merge has crossed its edges, so that step forms it: any other merge with the same product never fires.
///
/// `vocab` is text. `rank` is a merge's priority, given its place in `merges`.
pub fn last_steps(merges: &[Merge], vocab: &Vocab, rank: impl Fn(usize) -> u32) -> Vec<Merge> {
    let rules: HashMap<(u32, u32), [u32; 2]> = merges
        .iter()
        .enumerate()
        .map(|(nth, merge)| ((merge.left, merge.right), [rank(nth), merge.product]))
        .collect();
    let mut merger = HeapMerger::default();
    let mut steps = Vec::new();
    for merge in merges {
        let Some(symbols) = characters(vocab, merge.product) else {
            continue;
        };
        // BPE is stopped one step short of the product.
        let rule = |left, right| {
            rules
                .get(&(left, right))
                .copied()
                .filter(|rule| rule[1] != merge.product)
        };
        let halves = merger.merge(&symbols, rule).map(|(symbol, _)| symbol);
        if halves.eq([merge.left, merge.right]) {
            steps.push(*merge);
        }
    }
    steps
}

/// The index of each character of a token, if all of them are tokens.
fn characters(vocab: &Vocab, index: u32) -> Option<Vec<u32>> {
    let chars = vocab.get_str(index)?.chars();
    chars.map(|c| vocab.find(c.encode_utf8(&mut [0; 4]))).collect()
}

/// A token of several characters that no merge makes, and that could be a whole piece of text. tiktoken finds such a
/// token by looking the piece up, and tokenizers does so only with `ignore_merges`.
pub fn first_unreachable<'a>(steps: &[Merge], vocab: &'a Vocab, skipped: impl Fn(u32) -> bool) -> Option<&'a str> {
    let mut is_made = vec![false; vocab.end() as usize];
    for merge in steps {
        is_made[merge.product as usize] = true;
    }
    let is_text = |token: &&str| {
        let mut bytes = Vec::new();
        crate::byte_alphabet::unspell(token, &mut bytes) && bytes.len() > 1 && str::from_utf8(&bytes).is_ok()
    };
    let unmade = (0..vocab.end()).filter(|&index| !is_made[index as usize] && !skipped(index));
    unmade.filter_map(|index| vocab.get_str(index)).find(is_text)
}
