//! Inputs that several modules' tests share.

/// Random text from a few fragments at a time, so that rare neighbours and long runs both turn up.
pub fn tricky_text(rng: &mut fastrand::Rng, parts: usize) -> String {
    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        "a", "e", "s", "t", "l", "S", "E", "L", "word", "Word", "WORD", "é", "É", "ǅ", "ſ", "я", "Я", "ʰ", "語", "の",
        "ー", "・", "\u{3040}", "\u{3099}", "한", "𠀀", "𝐀", "\u{301}", "\u{93E}", "\u{FE0F}", "1", "234", "²", "٣",
        "𝟗", "'", "'s", "'S", "'re", "'LL", "'vE", "'d", " ", " ", "  ", "         ", "\t", "\n", "\n", "\r\n", "\r",
        "\u{B}", "\u{85}", "\u{A0}", "\u{3000}", ".", "/", "//", "-", "(", "’", "。", "😀", "\0", "\u{1C}", "\u{200D}",
        "\u{FEFF}", "\u{10FFFF}", "▁",
    ];
    let chosen: Vec<&str> = (0..rng.usize(2..16))
        .map(|_| FRAGMENTS[rng.usize(..FRAGMENTS.len())])
        .collect();
    (0..parts).map(|_| chosen[rng.usize(..chosen.len())]).collect()
}
