//! Writes one class byte per code point (see `split/classes.rs`), from the tables that the regex engine uses.

use regex_syntax::hir::{Class, HirKind};

/// In order of bit.
const CLASSES: [&str; 8] = [
    r"[\p{Lu}\p{Lt}]",
    r"\p{Ll}",
    r"[\p{Lm}\p{Lo}]",
    r"\p{M}",
    r"\p{N}",
    r"\s",
    r"[\p{P}\p{S}]",
    r"[\u{4E00}-\u{9FA5}\u{3040}-\u{30FF}]",
];

fn main() {
    let mut table = vec![0u8; char::MAX as usize + 1];
    for (bit, pattern) in CLASSES.iter().enumerate() {
        let hir = regex_syntax::parse(pattern).expect("a valid class");
        let HirKind::Class(Class::Unicode(class)) = hir.kind() else {
            panic!("{pattern} is not a class")
        };
        for c in class.iter().flat_map(|range| range.start()..=range.end()) {
            table[c as usize] |= 1 << bit;
        }
    }
    let folder = std::env::var_os("OUT_DIR").expect("run by cargo");
    std::fs::write(std::path::Path::new(&folder).join("classes.bin"), table).expect("a writable OUT_DIR");
    println!("cargo::rerun-if-changed=build.rs");
}
