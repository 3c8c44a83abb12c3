//! For tests of readers: sound files that are damaged at random, from a fixed seed.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const PIECES: [&str; 22] = [
    "\"",
    "'",
    ",",
    ";",
    "\t",
    "\n",
    "\r\n",
    "\u{feff}",
    "\0",
    "é",
    "👩\u{200d}🔬",
    "{",
    "}",
    "[",
    "]",
    "->",
    "${",
    "-1",
    "1e999",
    "nan",
    "99999999999999999999",
    "null",
];

/// `sound`, with a few stretches cut, repeated or replaced.
pub fn damaged(sound: &'static str) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec((any::<Index>(), 0..12usize, 0..PIECES.len() + 6), 1..4).prop_map(move |edits| {
        let mut bytes = sound.as_bytes().to_vec();
        for (place, length, piece) in edits {
            let start = place.index(bytes.len() + 1);
            let stretch = start..bytes.len().min(start + length);
            let new = PIECES
                .get(piece)
                .map_or_else(|| bytes[stretch.clone()].repeat(piece % 2 * 2), |piece| piece.as_bytes().into());
            bytes.splice(stretch, new);
        }
        bytes
    })
}

/// The same cases in every run, and no file of past failures. `PROPTEST_CASES` sets how many.
pub fn settings() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}
