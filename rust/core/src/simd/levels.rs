//! Which vector levels an architecture has, and which of them is in use.
//!
//! Each has a rank. It has all the instructions of those of a lower rank, and the portable level's rank is 0.

use std::sync::atomic::{AtomicU8, Ordering};

use super::{Portable, Simd};

/// Runs `$each` with `$Level` as the type of each vector level of this architecture, the best first.
macro_rules! for_each_vector_level {
    (|$Level:ident| $each:expr) => {
        #[cfg(target_arch = "x86_64")]
        $crate::simd::for_each_vector_level!([Avx512, Avx2] |$Level| $each);
        #[cfg(target_arch = "aarch64")]
        $crate::simd::for_each_vector_level!([Neon] |$Level| $each);
    };
    ([$($name:ident),*] |$Level:ident| $each:expr) => {
        $({
            use $crate::simd::$name as $Level;
            $each
        })*
    };
}
pub(crate) use for_each_vector_level;

/// Of a level that the processor has.
#[derive(Clone, Copy)]
pub(crate) struct Rank(u8);

impl Rank {
    #[inline(always)]
    pub(super) fn has(self, rank: u8) -> bool {
        self.0 >= rank
    }
}

/// Of the level that `TOKMILL_SIMD` names if the processor has it, or else of the best that it has.
#[inline(always)]
pub(crate) fn rank_in_use() -> Rank {
    const UNKNOWN: u8 = u8::MAX;
    static RANK: AtomicU8 = AtomicU8::new(UNKNOWN);
    #[cold]
    fn find_out() -> u8 {
        let mut present = Vec::new();
        for_each_vector_level!(|Level| if Level::is_present() {
            present.push((Level::NAME, Level::RANK));
        });
        present.push((Portable::NAME, 0));
        let asked = std::env::var_os("TOKMILL_SIMD").unwrap_or_default();
        let (_, rank) = *present.iter().find(|(name, _)| asked == *name).unwrap_or(&present[0]);
        RANK.store(rank, Ordering::Relaxed);
        rank
    }
    match RANK.load(Ordering::Relaxed) {
        UNKNOWN => Rank(find_out()),
        known => Rank(known),
    }
}

/// The name of the instruction set in use.
pub fn simd_level() -> &'static str {
    for_each_vector_level!(|Level| if Level::within(rank_in_use()).is_some() {
        return Level::NAME;
    });
    Portable::NAME
}

/// Evaluates `$body` with `$simd` bound to the best level. What it calls must be `#[inline(always)]`.
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        'dispatch: {
            let _rank = $crate::simd::rank_in_use();
            $crate::simd::for_each_vector_level!(|VectorLevel| if let Some($simd) = VectorLevel::within(_rank) {
                break 'dispatch $simd.run(
                    #[inline(always)]
                    || $body,
                );
            });
            let $simd = $crate::simd::Portable;
            break 'dispatch $body;
        }
    };
}
pub(crate) use dispatch;

/// Runs `$body` at every level that the processor has.
#[cfg(any(test, fuzzing))]
macro_rules! at_each_level {
    (|$simd:ident| $body:expr) => {{
        let _rank = $crate::simd::rank_in_use();
        $crate::simd::for_each_vector_level!(|VectorLevel| if let Some($simd) = VectorLevel::within(_rank) {
            $simd.run(|| $body);
        });
        let $simd = $crate::simd::Portable;
        $body;
    }};
}
#[cfg(any(test, fuzzing))]
pub(crate) use at_each_level;
