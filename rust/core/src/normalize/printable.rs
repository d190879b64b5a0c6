//! Runs of printable ASCII, which most normalizers leave nearly as they are.

#[inline(always)]
pub fn is_printable(code: u32) -> bool {
    (0x20..0x7F).contains(&code)
}

/// How many bytes at the start are printable ASCII. Whole blocks are tested with no branch, which vectorizes.
#[inline]
pub fn printable_len(bytes: &[u8]) -> usize {
    let is_all_printable = |block: &&[u8; 16]| block.iter().fold(true, |all, &byte| all & is_printable(byte.into()));
    let whole = 16 * bytes.as_chunks().0.iter().take_while(is_all_printable).count();
    whole
        + bytes[whole..]
            .iter()
            .take_while(|&&byte| is_printable(byte.into()))
            .count()
}
