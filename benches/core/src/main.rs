//! The core beside the `tiktoken` crate, with `o200k_base`, on one thread. Prints a Markdown table.
//!
//! Each text is divided into rounds. The two take turns on each round, and every result of one must equal the other's.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use tokmill_core::formats::{Warnings, ranks};
use tokmill_core::{Options, Spec, Tokenizer, split};

const ROUNDS: usize = 7;
const ROUND_BYTES: usize = 1_000_000;
const REPEATED_BYTES: usize = 100_000;
const REPEATS: usize = 20;

/// Appends the IDs of a text.
type Encode<'a> = &'a dyn Fn(&str, &mut Vec<u32>);

/// The speeds of tokmill and of the peer, in MB/s.
type Speeds = [f64; 2];

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rank_file, text_files @ ..] = &arguments[..] else {
        return Err("usage: run o200k_base.tiktoken TEXT.jsonl ...".into());
    };
    let ranks = ranks::read(&std::fs::read(rank_file)?, &mut Warnings::default())?;
    let tokenizer = Tokenizer::new(Spec::from_ranks(ranks, split::known::O200K, []))?;
    let options = Options::default();
    let ours = |text: &str, ids: &mut Vec<u32>| {
        let result = tokenizer.encode_into(&mut tokenizer.session(), text.into(), &options, ids);
        result.expect("every byte has a token");
    };
    let racers: [Encode; 2] = [&ours, &peer()?];
    race(racers, &["Hello, world."]);

    println!("| Text | New | Second pass | 100 kB, repeated |\n|---|---|---|---|");
    for file in text_files {
        let name = Path::new(file).file_stem().unwrap_or_default().display();
        let documents = read_documents(file)?;
        let (whole, by_line) = documents.split_at(documents.len() / 2);
        let whole: Vec<&str> = whole.iter().map(String::as_str).collect();
        let lines: Vec<&str> = by_line.iter().flat_map(|text| text.split_terminator('\n')).collect();
        println!("| {name} | {} |", row(racers, &whole)?);
        println!("| {name}, a line a call | {} |", row(racers, &lines)?);
    }
    Ok(())
}

#[cfg(feature = "tiktoken")]
fn peer() -> Result<impl Fn(&str, &mut Vec<u32>), &'static str> {
    tiktoken::set_parallelism(1);
    let encoding = tiktoken::get_encoding("o200k_base").ok_or("the peer lacks o200k_base")?;
    Ok(|text: &str, ids: &mut Vec<u32>| encoding.encode_into(text, ids))
}

#[cfg(not(feature = "tiktoken"))]
fn peer() -> Result<fn(&str, &mut Vec<u32>), &'static str> {
    Err("this was built without the peer")
}

fn read_documents(file: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let mut documents = Vec::new();
    for line in std::fs::read_to_string(file)?.lines() {
        let record: serde_json::Value = serde_json::from_str(line)?;
        documents.push(record["text"].as_str().ok_or("a line has no \"text\"")?.to_owned());
    }
    Ok(documents)
}

fn row(racers: [Encode; 2], mut texts: &[&str]) -> Result<String, &'static str> {
    let mut columns: [Vec<Speeds>; 3] = Default::default();
    for _ in 0..ROUNDS {
        let round = take_bytes(&mut texts, ROUND_BYTES)?;
        columns[0].push(race(racers, round));
        columns[1].push(race(racers, round));
        let repeated = take_bytes(&mut &round[..], REPEATED_BYTES)?;
        columns[2].push(race(racers, &repeated.repeat(REPEATS)));
    }
    Ok(columns.map(|rounds| cell(&rounds)).join(" | "))
}

/// Takes texts from the front until they have this many bytes.
fn take_bytes<'a, 't>(texts: &mut &'a [&'t str], bytes: usize) -> Result<&'a [&'t str], &'static str> {
    let mut total = 0;
    let last = texts.iter().position(|text| {
        total += text.len();
        total >= bytes
    });
    let (taken, rest) = texts.split_at(last.ok_or("a file needs 15 MB of text")? + 1);
    *texts = rest;
    Ok(taken)
}

fn race(racers: [Encode; 2], texts: &[&str]) -> Speeds {
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    let [ours, theirs] = racers.map(|encode| {
        // Written once, so that neither pays for new pages, and read once, so that neither pays for the text.
        let mut ids = Vec::from_iter(texts.iter().flat_map(|text| text.bytes()).map(u32::from));
        ids.clear();
        let start = Instant::now();
        for text in texts {
            encode(text, &mut ids);
        }
        (bytes as f64 / start.elapsed().as_secs_f64() / 1e6, ids)
    });
    assert!(ours.1 == theirs.1, "the IDs differ");
    [ours.0, theirs.0]
}

fn cell(rounds: &[Speeds]) -> String {
    let speed = median(rounds.iter().map(|[ours, _]| *ours));
    let ratio = median(rounds.iter().map(|[ours, theirs]| ours / theirs));
    format!("{speed:.0} MB/s, {ratio:.1}×")
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
