//! The core's vector modules alone, with their tests. They cross-build in a fraction of the time of the whole core.

#![cfg(test)]
#![allow(dead_code, unused_imports)]

#[path = "../../rust/core/src/simd/mod.rs"]
mod simd;
#[path = "../../rust/core/src/table.rs"]
mod table;
#[path = "../../rust/core/src/testing.rs"]
mod testing;
#[path = "../../rust/core/src/transcode.rs"]
mod transcode;

#[path = "../../rust/core/src/engine"]
mod engine {
    mod cache;
    mod probe;
}

#[path = "../../rust/core/src/split"]
mod split {
    mod batch;
    mod blanks;
    mod classes;
    mod neighbours;
    mod window;

    pub(crate) use batch::{Batch, Cutter, SPAN, Taken};
    pub(crate) use window::bits;
}
