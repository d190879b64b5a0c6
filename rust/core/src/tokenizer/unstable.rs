//! tiktoken's calls for text that may go on: they take the last piece back and treat it as open.

use std::collections::BTreeSet;

use super::pipeline::Step;
use super::policy::Plain;
use super::{Options, Tokenizer};
use crate::error::{Result, unsupported};
use crate::interrupt::{check, paced};
use crate::model::Model;
use crate::model::bpe::Bpe;
use crate::spec::Dialect;
use crate::view::View;

impl Tokenizer {
    fn rank_model(&self) -> Result<&Bpe> {
        match &*self.model {
            Model::Bpe(model) if self.spec.dialect() == Dialect::Tiktoken => Ok(model),
            _ => Err(unsupported!("this call needs an encoding made from tiktoken ranks")),
        }
    }

    /// Encodes any bytes as one piece. With `whole_first`, bytes that are a token are that token.
    pub fn encode_piece(&self, piece: &[u8], whole_first: bool) -> Result<Vec<u32>> {
        let model = self.rank_model()?;
        let vocab = &self.spec.vocab;
        let mut tokens = Vec::new();
        if whole_first {
            model.tokens(piece, vocab, &mut tokens)?;
        } else {
            model.merged_tokens(piece, vocab, &mut tokens)?;
        }
        Ok(tokens.iter().map(|token| vocab.id_of(token.index)).collect())
    }

    /// Empty if the text ends with an added token.
    fn last_word(&self, text: &str, options: &Options) -> Result<String> {
        let mut last = String::new();
        self.walk(
            View::new(text),
            &Plain(&options.allowed),
            &mut Default::default(),
            |step| {
                last.clear();
                if let Step::Word(word) = step {
                    last += word.text;
                }
                Ok(())
            },
        )?;
        Ok(last)
    }

    /// The IDs that more text could not change, and the bytes of the rest.
    fn stable_part(&self, text: &str, options: &Options) -> Result<(Vec<u32>, Vec<u8>)> {
        self.rank_model()?;
        let vocab = &self.spec.vocab;
        let token = |id: &u32| vocab.index_of(*id).and_then(|index| vocab.get(index));
        let is_blank = |id: &u32| token(id).is_some_and(|bytes| bytes.iter().all(|byte| b" \n\t".contains(byte)));
        let mut ids = self.encode(text, options)?;
        let mut stable = ids.len();
        let last_word = self.last_word(text, options)?;
        if !last_word.is_empty() {
            stable -= self.encode_piece(last_word.as_bytes(), true)?.len();
        }
        // A newline to come would join a blank piece to the blanks before it.
        if ids.get(stable).is_some_and(is_blank) {
            stable -= ids[..stable].iter().rev().take_while(|id| is_blank(id)).count();
        }
        let open = ids
            .split_off(stable)
            .iter()
            .filter_map(token)
            .flatten()
            .copied()
            .collect();
        Ok((ids, open))
    }

    /// Encodes bytes that may stop being UTF-8: from the last piece before that on, they are one piece.
    pub fn encode_bytes(&self, bytes: &[u8]) -> Result<Vec<u32>> {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if valid.len() == bytes.len() {
            return self.encode(valid, &Options::default());
        }
        let (mut ids, mut open) = self.stable_part(valid, &Options::default())?;
        open.extend_from_slice(&bytes[valid.len()..]);
        ids.extend(self.encode_piece(&open, true)?);
        Ok(ids)
    }

    /// The stable IDs, and the rows of tokens that could cover the rest of the text once it goes on.
    pub fn encode_with_unstable(&self, text: &str, options: &Options) -> Result<(Vec<u32>, BTreeSet<Vec<u32>>)> {
        let (stable, open) = self.stable_part(text, options)?;
        let vocab = &self.spec.vocab;
        let sorted = self.tokens.sorted();
        let bytes = |index: u32| vocab.get(index).unwrap_or_default();
        let mut completions = BTreeSet::new();
        for head_len in paced(0..open.len()) {
            let (head, tail) = open.split_at(head_len);
            let candidates = &sorted[sorted.partition_point(|&index| bytes(index) < tail)..];
            for &index in candidates.iter().take_while(|&&index| bytes(index).starts_with(tail)) {
                check()?;
                let longer = [head, bytes(index)].concat();
                let ids = match str::from_utf8(&longer) {
                    _ if head.is_empty() => vec![vocab.id_of(index)],
                    Ok(longer) => self.encode(longer, &Options::default())?,
                    Err(_) => self.encode_piece(&longer, false)?,
                };
                let mut needed = Vec::new();
                let mut covered = 0;
                for id in ids {
                    if covered >= open.len() {
                        break;
                    }
                    needed.push(id);
                    covered += vocab.index_of(id).map_or(0, |index| bytes(index).len());
                }
                completions.insert(needed);
            }
        }
        // A word to come would take a last blank from its run.
        let last_chunk = open.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
        if let Some(last) = last_chunk.and_then(|chunk| chunk.valid().chars().next_back())
            && last.is_whitespace()
            && let (run @ [_, ..], blank) = open.split_at(open.len() - last.len_utf8())
        {
            completions.insert([self.encode_piece(run, false)?, self.encode_piece(blank, false)?].concat());
        }
        Ok((stable, completions))
    }
}
