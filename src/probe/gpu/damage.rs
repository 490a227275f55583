//! Seeded damage for the parsers' property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0xBA55_ED50),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// The sample with a few runs of bytes overwritten, and sometimes cut short.
pub fn of(sample: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let value = prop_oneof![Just(0u8), Just(0xff), any::<u8>()];
    let runs = prop::collection::vec((0..sample.len(), 1..9usize, value), 1..6);
    (runs, 0..sample.len() * 3).prop_map(move |(runs, length)| {
        let mut bytes = sample.clone();
        for (at, count, value) in runs {
            bytes
                .iter_mut()
                .skip(at)
                .take(count)
                .for_each(|byte| *byte = value);
        }
        bytes.truncate(length);
        bytes
    })
}
