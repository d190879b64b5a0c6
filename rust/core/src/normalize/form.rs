//! Unicode's normal forms.

use unicode_normalization_alignments::char::{
    canonical_combining_class, compose, decompose_canonical, decompose_compatible,
};
use unicode_normalization_alignments::{IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfkc_quick};

use super::{Path, settled};
use crate::interrupt::paced;
use crate::view::{Buffer, View};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    C,
    D,
    Kc,
    Kd,
}

/// A character in the low 24 bits, and its combining class in the high 8.
#[derive(Clone, Copy)]
struct Classed(u32);

impl Classed {
    fn new(c: char) -> Self {
        Self(u32::from(canonical_combining_class(c)) << 24 | c as u32)
    }

    fn class(self) -> u32 {
        self.0 >> 24
    }

    fn char(self) -> char {
        char::from_u32(self.0 & 0xFF_FFFF).expect("made from a character")
    }
}

impl Form {
    /// No ASCII character joins or moves past what is before it, so each stretch of other text is normalized alone,
    /// together with the one ASCII character before it.
    pub fn apply(self, source: View, path: Path, out: &mut Buffer) {
        let bytes = source.text.as_bytes();
        let mut scratch = Vec::new();
        let mut copied = 0;
        let mut end = 0;
        loop {
            let Some(skipped) = self.first_doubtful(&source.text[end..]) else {
                return out.copy(source.after(copied));
            };
            let (before, after) = bytes.split_at(end + skipped);
            let start = before.iter().rposition(u8::is_ascii).unwrap_or(0);
            end = before.len() + after.iter().take_while(|byte| !byte.is_ascii()).count();
            let stretch = source.slice(start..end);
            if self.is_sure_to_keep(stretch.text) {
                continue;
            }
            out.copy(source.slice(copied..start));
            copied = end;
            if path == Path::Plain || stretch.is_tracked() || stretch.starts_at_origin() {
                self.put_with_changes(stretch, out);
            } else {
                self.put_text(stretch.text, &mut scratch, &mut out.text);
            }
        }
    }

    /// Where the first character starts that this form could change. It is never ASCII.
    pub fn first_doubtful(self, text: &str) -> Option<usize> {
        match self {
            Self::C => settled::IN_NFC.first_other(text),
            Self::Kc => settled::IN_NFKC.first_other(text),
            Self::D | Self::Kd => {
                let ascii = encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes());
                (ascii < text.len()).then_some(ascii)
            }
        }
    }

    fn is_sure_to_keep(self, text: &str) -> bool {
        match self {
            Self::C => is_nfc_quick(paced(text.chars())) == IsNormalized::Yes,
            Self::Kc => is_nfkc_quick(paced(text.chars())) == IsNormalized::Yes,
            Self::D | Self::Kd => false,
        }
    }

    /// The plain way, which also says where tokenizers takes each character to come from.
    fn put_with_changes(self, source: View, out: &mut Buffer) {
        let chars = paced(source.text.chars());
        match self {
            Self::C => out.put_changes(source, chars.nfc()),
            Self::D => out.put_changes(source, chars.nfd()),
            Self::Kc => out.put_changes(source, chars.nfkc()),
            Self::Kd => out.put_changes(source, chars.nfkd()),
        }
    }

    /// The text alone. A run of marks must be held whole to be sorted, and here that takes four bytes for each.
    fn put_text(self, text: &str, chars: &mut Vec<Classed>, out: &mut String) {
        chars.clear();
        for c in paced(text.chars()) {
            let push = |part| chars.push(Classed::new(part));
            match self {
                Self::C | Self::D => decompose_canonical(c, push),
                Self::Kc | Self::Kd => decompose_compatible(c, push),
            }
        }
        for marks in chars.split_mut(|c| c.class() == 0) {
            marks.sort_by_key(|mark| mark.class());
        }
        if matches!(self, Self::C | Self::Kc) {
            compose_in_place(chars);
        }
        out.extend(paced(chars.iter()).map(|c| c.char()));
    }
}

/// Joins each character to the last base letter, unless a character of its own class or a higher one is between them.
fn compose_in_place(chars: &mut Vec<Classed>) {
    let mut base: Option<usize> = None;
    let mut kept = 0;
    for at in paced(0..chars.len()) {
        let next = chars[at];
        if let Some(base) = base
            && (base + 1 == kept || chars[kept - 1].class() < next.class())
            && let Some(joined) = compose(chars[base].char(), next.char())
        {
            chars[base] = Classed::new(joined);
            continue;
        }
        if next.class() == 0 {
            base = Some(kept);
        }
        chars[kept] = next;
        kept += 1;
    }
    chars.truncate(kept);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_equals_the_plain_one() {
        let alphabet: Vec<char> = "ae=<Aéṩ\u{301}\u{323}\u{307}\u{338}\u{344}\u{5B0}\u{F73}\u{F71}\u{1100}\u{1161}\u{11A8}가각\u{BC6}\u{BBE}\u{3099}かｶﾞﬁ㈱\u{212B}\u{958}\u{1D15E}\u{1D165}"
            .chars()
            .collect();
        let mut rng = fastrand::Rng::with_seed(12);
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(1..9)).filter_map(|_| rng.choice(&alphabet)).collect();
            for form in [Form::C, Form::D, Form::Kc, Form::Kd] {
                let [fast, plain] = [Path::Fast, Path::Plain].map(|path| {
                    let mut out = Buffer::default();
                    form.apply(View::new(&text), path, &mut out);
                    out.text
                });
                assert_eq!(fast, plain, "{text:?}");
            }
        }
    }
}
