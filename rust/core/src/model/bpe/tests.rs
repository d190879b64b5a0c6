use super::*;

/// The definition: merge the neighbours whose joined bytes have the lowest rank, until none have one.
fn naive(ranks: &Vocab, piece: &[u8]) -> Vec<u32> {
    if let Some(rank) = ranks.find(piece) {
        return vec![rank];
    }
    let mut edges: Vec<usize> = (0..=piece.len()).collect();
    let rank = |edges: &[usize], at: usize| Some((ranks.find(&piece[edges[at - 1]..edges[at + 1]])?, at));
    while let Some((_, at)) = (1..edges.len() - 1).filter_map(|at| rank(&edges, at)).min() {
        edges.remove(at);
    }
    edges
        .windows(2)
        .map(|edge| ranks.find(&piece[edge[0]..edge[1]]).unwrap())
        .collect()
}

fn text(rng: &mut fastrand::Rng, letters: &[char], len: usize) -> Vec<u8> {
    (0..len)
        .map(|_| letters[rng.usize(..letters.len())])
        .collect::<String>()
        .into_bytes()
}

/// Every byte, and random slices of text that often end inside a character, in a random order of rank.
fn toy(rng: &mut fastrand::Rng) -> (Vocab, Vec<char>) {
    let letters = rng.choose_multiple("ab éяю語誤あ😀".chars(), 3);
    let sample = text(rng, &letters, 200);
    let mut tokens: Vec<Vec<u8>> = (0..=255).map(|byte| vec![byte]).collect();
    for _ in 0..rng.usize(..120) {
        let start = rng.usize(..sample.len() - 8);
        let longest = rng.usize(2..8);
        tokens.push(sample[start..start + rng.usize(2..=longest)].to_vec());
    }
    tokens.sort();
    tokens.dedup();
    rng.shuffle(&mut tokens);
    if rng.bool() {
        tokens.sort_by_key(Vec::len);
    }
    (Vocab::from_tokens(tokens).unwrap(), letters)
}

#[test]
fn every_merge_loop_equals_the_definition_for_any_ranks() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut scratch = Scratch::default();
    let mut merger = LongMerger::default();
    let mut resolved = Resolved::default();
    for _ in 0..300 {
        let (ranks, letters) = toy(&mut rng);
        let bpe = Bpe::from_ranks(&ranks).unwrap();
        let pieces: Vec<Vec<u8>> = (1..50)
            .chain([70, 90])
            .map(|len| text(&mut rng, &letters, len))
            .collect();
        resolved.reset(pieces.len());
        bpe.encode_pieces(pieces.iter().map(Vec::as_slice), &ranks, &mut scratch, &mut resolved)
            .unwrap();
        for (nth, piece) in pieces.iter().enumerate() {
            let expected = naive(&ranks, piece);
            assert_eq!(resolved.ids_of(nth), expected);

            let mut tokens = Vec::new();
            bpe.tokens(piece, &ranks, &mut tokens).unwrap();
            assert!(tokens.iter().map(|token| token.index).eq(expected.iter().copied()));

            // Windows this small often have no token in common.
            let sizes = long::Sizes {
                short: rng.usize(6..12),
                stride: rng.usize(2..7),
                bridge: rng.usize(4..20),
            };
            let symbols = Vec::from_iter(bpe.bytes.as_ref().unwrap().plain(piece));
            let mut by_windows = Vec::new();
            merger.merge_with(sizes, bpe.rules.lookup(), &symbols, &mut by_windows);
            assert!(by_windows == expected || expected.len() == 1);
        }
    }
}
