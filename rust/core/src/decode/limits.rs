//! Refuses a chain of decoders that could take a text, or the stack, beyond all bounds.

use crate::error::{Result, invalid};
use crate::pattern::shortest_match;
use crate::spec::Decoder;

/// Each stage calls the next.
const MAX_DECODERS: usize = 100;
/// How many times as long a chain may make its tokens, at worst.
const MAX_GROWTH: f64 = 1000.0;

pub fn check(decoders: &[Decoder]) -> Result<()> {
    let count = decoders.len();
    if count > MAX_DECODERS {
        return Err(invalid!("{count} decoders are over the limit of {MAX_DECODERS}"));
    }
    if decoders.iter().map(growth).product::<f64>() > MAX_GROWTH {
        return Err(invalid!(
            "the decoders (such as a chain of Replace) could make text over {MAX_GROWTH} times as long, which is the limit"
        ));
    }
    Ok(())
}

/// How many times as long a decoder can make a token, by replacing what it finds.
fn growth(decoder: &Decoder) -> f64 {
    let (found, written) = match decoder {
        Decoder::Replace { pattern, content } => (shortest_match(pattern), content.len()),
        Decoder::BPEDecoder { suffix } => (suffix.len(), 1),
        _ => return 1.0,
    };
    match found {
        // An empty match may come on both sides of a lone character.
        0 => 1.0 + 2.0 * written as f64,
        _ => (written as f64 / found as f64).max(1.0),
    }
}
