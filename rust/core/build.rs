//! Writes the tables of `split/classes.rs` and `pattern/set.rs`, from those that the regex engine uses.
//! It also hashes the code that images depend on.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use regex_syntax::hir::{Class, HirKind};

const CODE_POINTS: usize = char::MAX as usize + 1;

/// In order of bit. The last bit differs between the two tables.
const CLASSES: [&str; 7] = [
    r"[\p{Lu}\p{Lt}]",
    r"\p{Ll}",
    r"[\p{Lm}\p{Lo}]",
    r"\p{M}",
    r"\p{N}",
    r"\s",
    r"[\p{P}\p{S}]",
];
const EASTERN: &str = r"[\u{4E00}-\u{9FA5}\u{3040}-\u{30FF}]";

/// The names that a fast pattern may have in `\p{...}`.
const PROPERTIES: &str = "L Letter LC Lu Uppercase_Letter Lt Titlecase_Letter Ll Lowercase_Letter Lm Modifier_Letter \
    Lo Other_Letter M Mark Mn Mc Me N Number Nd Nl No P Punctuation S Symbol White_Space Han Hani Script=Han sc=Han";

fn members(pattern: &str) -> Vec<usize> {
    let hir = regex_syntax::parse(pattern).expect("a valid class");
    let HirKind::Class(Class::Unicode(class)) = hir.kind() else {
        panic!("{pattern} is not a class")
    };
    let ranges = class.iter().map(|range| range.start() as usize..=range.end() as usize);
    ranges.flatten().collect()
}

fn class_table(last: &str) -> Vec<u8> {
    let mut table = vec![0u8; CODE_POINTS];
    for (bit, pattern) in CLASSES.into_iter().chain([last]).enumerate() {
        for code in members(pattern) {
            table[code] |= 1 << bit;
        }
    }
    table
}

/// Beyond ASCII, characters that have the same properties are of one kind. The long s is a kind of its own.
fn property_sets() -> String {
    let names = Vec::from_iter(PROPERTIES.split_whitespace());
    let mut properties_of = vec![0u64; CODE_POINTS];
    for (bit, name) in names.iter().enumerate() {
        for code in members(&format!(r"\p{{{name}}}")) {
            properties_of[code] |= 1 << bit;
        }
    }
    let long_s = names.len();
    properties_of['ſ' as usize] |= 1 << long_s;

    let (ascii, wide) = properties_of.split_at(128);
    let mut kinds = wide.to_vec();
    kinds.dedup();
    kinds.sort();
    kinds.dedup();

    let set = |bit: usize| {
        let mask = |all: &[u64]| all.iter().rfold(0, |mask, one| mask << 1 | u128::from(one >> bit & 1));
        format!("Set {{ ascii: {:#x}, kinds: {:#x} }}", mask(ascii), mask(&kinds))
    };
    let mut source = format!("const LONG_S: Set = {};\n", set(long_s));
    source += "const PROPERTIES: &[(&str, Set)] = &[\n";
    for (bit, name) in names.iter().enumerate() {
        writeln!(source, "({name:?}, {}),", set(bit)).expect("a string grows");
    }
    source + "];\n"
}

/// Line ends and the order of a folder's files do not count, so that every system gets one hash for one commit.
fn hash_source(path: &Path, hasher: &mut DefaultHasher) {
    if let Ok(folder) = path.read_dir() {
        let mut entries: Vec<PathBuf> = folder.map(|entry| entry.expect("a readable folder").path()).collect();
        entries.retain(|entry| entry.is_dir() || entry.extension().is_some_and(|ending| ending == "rs"));
        entries.sort();
        for entry in entries {
            hash_source(&entry, hasher);
        }
    } else {
        let mut content = std::fs::read(path).expect("a readable source file");
        content.retain(|&byte| byte != b'\r');
        content.hash(hasher);
    }
}

fn write_code_version() {
    let mut hasher = DefaultHasher::new();
    for source in ["src", "build.rs", "data/gpt2.pairs", "../../Cargo.lock"] {
        hash_source(Path::new(source), &mut hasher);
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rustc-env=TOKMILL_CODE_VERSION={:016x}", hasher.finish());
}

fn main() {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("run by cargo"));
    let write = |name: &str, content: &[u8]| std::fs::write(folder.join(name), content).expect("a writable OUT_DIR");
    write("classes.bin", &class_table(EASTERN));
    write("classes_with_han.bin", &class_table(r"\p{Han}"));
    write("properties.rs", property_sets().as_bytes());
    write_code_version();
}
