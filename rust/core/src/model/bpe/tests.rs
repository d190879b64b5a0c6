use super::*;
use crate::spec::{self, Merge};
use crate::tokens::raw_bytes;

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
    let letters = if rng.usize(..3) == 0 {
        "abcd "
    } else {
        "ab éяю語誤あ😀"
    };
    let letters = rng.choose_multiple(letters.chars(), 3);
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
        bpe.encode_pieces(
            pieces.iter().map(|piece| piece[..].into()),
            &ranks,
            &mut scratch,
            &mut resolved,
        )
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

/// The definition for a list: make the earliest merge that any two neighbours have, at its leftmost place.
fn naive_by_list(merges: &[Merge], mut symbols: Vec<u32>) -> Vec<u32> {
    let place = |symbols: &[u32], merge: &Merge| symbols.windows(2).position(|two| two == [merge.left, merge.right]);
    while let Some((at, product)) = (merges.iter()).find_map(|merge| Some((place(&symbols, merge)?, merge.product))) {
        symbols.splice(at..at + 2, [product]);
    }
    symbols
}

/// Adds tokens that each join two of `parts` or of those added before. Lists every way to divide each, or just one.
fn toy_merges(rng: &mut fastrand::Rng, tokens: &mut Vec<String>, mut parts: Vec<usize>) -> Vec<Merge> {
    let lists_every_way = rng.bool();
    let mut merges = Vec::new();
    for _ in 0..rng.usize(..60) {
        let two = [0, 1].map(|_| parts[rng.usize(..parts.len()).min(rng.usize(..parts.len()))]);
        let joined = two.map(|part| &*tokens[part]).concat();
        if tokens.contains(&joined) {
            continue;
        }
        let mut ways = Vec::from_iter(
            parts
                .iter()
                .flat_map(|&left| parts.iter().map(move |&right| [left, right])),
        );
        ways.retain(|&way| way == two || lists_every_way && way.map(|part| &*tokens[part]).concat() == joined);
        merges.extend(ways.into_iter().map(|[left, right]| Merge {
            left: left as u32,
            right: right as u32,
            product: tokens.len() as u32,
        }));
        parts.push(tokens.len());
        tokens.push(joined);
    }
    if rng.usize(..3) == 0 {
        rng.shuffle(&mut merges);
    }
    merges
}

#[test]
fn a_list_of_merges_gives_what_its_definition_does_on_bytes_and_on_letters_with_fallback_bytes() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut scratch = Scratch::default();
    let mut resolved = Resolved::default();
    for round in 0..400 {
        let spells_bytes = round % 2 == 0;
        // A line's end has only a fallback byte, whose spelling starts and ends in two of the other letters.
        let letters = if spells_bytes {
            ['a', 'b', 'c', ' ']
        } else {
            ['<', '>', '\n', '▁']
        };
        let spell = |byte: u8| {
            if spells_bytes {
                byte_alphabet::letter(byte).to_string()
            } else {
                byte_alphabet::fallback_piece(byte)
            }
        };
        let mut tokens = Vec::from_iter((0..=255).map(spell));
        if !spells_bytes {
            tokens.extend(["<", ">", "▁"].map(String::from));
        }
        let symbols = letters.map(|c| {
            tokens
                .iter()
                .position(|token| *token == c.to_string())
                .unwrap_or(c as usize)
        });
        let model = spec::Bpe {
            merges: toy_merges(&mut rng, &mut tokens, symbols.into()).into(),
            byte_fallback: !spells_bytes,
            ..spec::Bpe::default()
        };
        let vocab = Vocab::from_tokens(tokens).unwrap();
        let raw = spells_bytes.then(|| raw_bytes(&vocab));
        let bpe = Bpe::from_merges(&model, &vocab, raw.as_ref(), false).unwrap();

        // More symbols than the lockstep holds at once. Marks come first in most pieces, as they do in text.
        let mut pieces = Vec::from_iter((0..150).map(|len| Vec::from_iter((0..len % 20).map(|_| rng.usize(..4)))));
        for piece in pieces.iter_mut().filter(|piece| !spells_bytes && piece.len() % 5 != 0) {
            piece.sort_by_key(|&letter| letter != 3);
        }
        let texts = Vec::from_iter(
            pieces
                .iter()
                .map(|piece| String::from_iter(piece.iter().map(|&nth| letters[nth]))),
        );
        // The next text follows each in memory.
        let all = texts.concat();
        let mut end = 0;
        let within = texts.iter().map(|text| {
            end += text.len();
            Piece::within(all.as_bytes(), end - text.len()..end)
        });
        resolved.reset(texts.len());
        bpe.encode_pieces(within, &vocab, &mut scratch, &mut resolved).unwrap();
        for (nth, piece) in pieces.iter().enumerate() {
            let start = Vec::from_iter(piece.iter().map(|&letter| symbols[letter] as u32));
            assert_eq!(
                resolved.ids_of(nth),
                naive_by_list(&model.merges, start),
                "{:?}",
                texts[nth]
            );
        }
    }
}
