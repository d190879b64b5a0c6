//! GPT-2's spelling of bytes as printable characters, in which a space is `Ġ`.

const LETTERS: [char; 256] = {
    let mut letters = ['\0'; 256];
    let mut byte = 0;
    let mut spare = 0x100;
    while byte < 256 {
        let printable = matches!(byte, 0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF);
        if printable {
            letters[byte] = byte as u8 as char;
        } else {
            letters[byte] = char::from_u32(spare).unwrap();
            spare += 1;
        }
        byte += 1;
    }
    letters
};

const BYTES: [Option<u8>; 0x144] = {
    let mut bytes = [None; 0x144];
    let mut byte = 0;
    while byte < 256 {
        bytes[LETTERS[byte] as usize] = Some(byte as u8);
        byte += 1;
    }
    bytes
};

pub fn letter(byte: u8) -> char {
    LETTERS[usize::from(byte)]
}

pub fn spell(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| letter(byte)).collect()
}

/// Appends the bytes that `spelled` stands for; or, if it has a character outside the alphabet, nothing.
pub fn unspell(spelled: &str, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    for c in spelled.chars() {
        let Some(&Some(byte)) = BYTES.get(c as usize) else {
            out.truncate(start);
            return false;
        };
        out.push(byte);
    }
    true
}

/// A token with a character outside the alphabet stands for its own UTF-8.
pub fn unspell_or_copy(token: &str, out: &mut Vec<u8>) {
    if !unspell(token, out) {
        out.extend_from_slice(token.as_bytes());
    }
}

/// The bytes that UTF-8 can have.
pub fn in_utf8() -> impl Iterator<Item = u8> {
    (0..0xC0).chain(0xC2..0xF5)
}

/// The bytes in the order in which GPT-2 numbers them.
pub fn in_id_order() -> [u8; 256] {
    let mut bytes = std::array::from_fn(|byte| byte as u8);
    bytes.sort_by_key(|&byte| letter(byte));
    bytes
}

/// SentencePiece's spelling of a byte that stands in for an unknown character.
pub fn fallback_piece(byte: u8) -> String {
    format!("<0x{byte:02X}>")
}

pub fn fallback_byte(piece: &[u8]) -> Option<u8> {
    let digits = piece
        .strip_prefix(b"<0x")?
        .strip_suffix(b">")
        .filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
