//! Tokens as tokenizers spells them in a result, which is not always as the vocabulary does.

use super::pipeline::Step;
use super::policy::Plain;
use super::{Input, Options, Tokenizer};
use crate::error::Result;
use crate::spec::Model;
use crate::view::View;

impl Tokenizer {
    /// An added token is spelled as it was found, with any blanks that it took in. Unigram's unknown token is spelled
    /// as the text that it stands for.
    pub fn is_spelled_by_text(&self, id: u32) -> bool {
        Some(id) == self.unigram_unknown() || self.tokens.added_spelling(id).is_some()
    }

    fn unigram_unknown(&self) -> Option<u32> {
        match &self.spec.model {
            Model::Unigram(model) => model.unk,
            _ => None,
        }
    }

    /// The spelling of each token of an input, with no framing. It is for a `tokenizer.json`.
    pub fn spell(&self, input: Input, options: &Options) -> Result<Vec<String>> {
        let texts = match &input {
            Input::Text(text) => std::slice::from_ref(text),
            Input::Words(words) => words,
        };
        let vocab = &self.spec.vocab;
        let mut spellings = Vec::new();
        let mut tokens = Vec::new();
        let mut spell_step = |step: Step| {
            match step {
                Step::Token(_, view) => spellings.push(view.text.into()),
                Step::Word(view) | Step::Text(view) => {
                    let word = view.text.as_bytes();
                    self.model.tokens(word, vocab, &mut tokens)?;
                    for token in tokens.drain(..) {
                        let is_unknown = Some(token.index) == self.unigram_unknown();
                        let spelling = if is_unknown {
                            word.get(token.range)
                        } else {
                            vocab.get(token.index)
                        };
                        spellings.push(String::from_utf8_lossy(spelling.unwrap_or_default()).into());
                    }
                }
            }
            Ok(())
        };
        let mut buffers = Default::default();
        for text in texts {
            let utf8 = text.to_string_lossy();
            self.walk(
                View::new(&utf8),
                &Plain(&options.allowed),
                &mut buffers,
                &mut spell_step,
            )?;
        }
        Ok(spellings)
    }
}
