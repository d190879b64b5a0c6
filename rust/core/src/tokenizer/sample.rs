//! Subword regularization.

use super::{Options, Tokenizer};
use crate::error::{Result, invalid, unsupported};
use crate::model::Model;
use crate::view::View;

impl Tokenizer {
    /// A Unigram model's tokens, drawn with probability proportional to `exp(alpha * score)`.
    pub fn sample(&self, text: &str, alpha: f64, seed: Option<u64>, add_special_tokens: bool) -> Result<Vec<u32>> {
        let Model::Unigram(model) = &*self.model else {
            return Err(unsupported!(
                "only a Unigram model can be sampled from, and this is not one"
            ));
        };
        if !(0.0..=1e6).contains(&alpha) {
            return Err(invalid!("alpha must be from 0 to 1e6, not {alpha}"));
        }
        let mut rng = seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        let tokens = self.walk_plainly(View::new(text), &Options::default(), |word, out| {
            model.sample(word, alpha, &mut rng, out)
        })?;
        let [before, after] = self.template.around(add_special_tokens);
        Ok([before, &tokens.ids, after].concat())
    }
}
