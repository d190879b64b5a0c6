//! `split/classes.rs` includes two tables. No test here reads them, and the real ones take a large crate to make.

fn main() {
    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("run by cargo"));
    for name in ["classes.bin", "classes_with_han.bin"] {
        std::fs::write(folder.join(name), vec![0; char::MAX as usize + 1]).expect("a writable OUT_DIR");
    }
}
