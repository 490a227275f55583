//! Seeded damage to good input. MPIDOCTOR_FUZZ_FACTOR multiplies the cases, and MPIDOCTOR_FUZZ_SEED picks others.

use std::ops::Range;

use serde_json::Value;

pub struct Damage {
    /// Names the case: the same seed gives the same damage.
    pub seed: u64,
    draws: u64,
}

pub fn cases(usual: u64) -> impl Iterator<Item = Damage> {
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("MPIDOCTOR_FUZZ_SEED", 0);
    (first..first + usual * number("MPIDOCTOR_FUZZ_FACTOR", 1))
        .map(|seed| Damage { seed, draws: 0 })
}

const EDGES: [u64; 10] = [
    0,
    1,
    2,
    255,
    65_535,
    0x7fff_ffff,
    0xffff_ffff,
    1 << 40,
    i64::MAX as u64,
    u64::MAX,
];
const WORDS: [&str; 16] = [
    "",
    "\0",
    "\n",
    "\r",
    "\u{1b}[",
    "é",
    "\u{10ffff}",
    "[",
    "\"",
    "=",
    ",",
    "^",
    "-1",
    "$ORIGIN",
    "/",
    "99999999999999999999",
];

impl Damage {
    pub fn below(&mut self, limit: usize) -> usize {
        self.draws += 1;
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.draws.to_le_bytes(), self.seed) as usize
            % limit.max(1)
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Overwrites a few fields inside `parts`, and now and then cuts the end off.
    pub fn binary(&mut self, good: &[u8], parts: &[Range<usize>]) -> Vec<u8> {
        let mut bytes = good.to_vec();
        for _ in 0..=self.below(6) {
            let (part, width) = (self.pick(parts), self.pick(&[1, 2, 4, 8]));
            let at = (part.start + self.below(part.len())) / width * width;
            let values = [
                self.pick(&EDGES),
                self.below(good.len()) as u64,
                self.below(40) as u64,
            ];
            let value = self.pick(&values).to_le_bytes();
            bytes
                .iter_mut()
                .skip(at)
                .zip(&value[..width])
                .for_each(|(byte, new)| *byte = *new);
        }
        if self.below(12) == 0 {
            bytes.truncate(self.below(good.len()));
        }
        bytes
    }

    /// Drops, repeats, moves and inserts pieces.
    pub fn text(&mut self, good: &[u8]) -> Vec<u8> {
        let mut bytes = good.to_vec();
        for _ in 0..=self.below(good.len().min(2000) / 60 + 3) {
            let start = self.below(bytes.len());
            let place = start..bytes.len().min(start + self.below(12));
            let new = match self.below(5) {
                0 => Vec::new(),
                1 => bytes[place.clone()].repeat(self.pick(&[2, 3, 500])),
                2 => good
                    .iter()
                    .skip(self.below(good.len()))
                    .take(40)
                    .copied()
                    .collect(),
                3 => vec![self.below(256) as u8],
                _ => self.pick(&WORDS).into(),
            };
            bytes.splice(place, new);
        }
        bytes
    }

    /// Changes about one value in `rarity`, and keeps its type so that the rules get to see it.
    pub fn json(&mut self, value: &mut Value, rarity: usize) {
        let is_hit = self.below(rarity) == 0;
        match value {
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| self.json(field, rarity)),
            Value::Array(items) if is_hit && !items.is_empty() => match self.below(3) {
                0 => items.clear(),
                1 => items.reverse(),
                _ => items.push(self.pick(items)),
            },
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item, rarity)),
            Value::Bool(flag) => *flag ^= is_hit,
            // Sums of larger numbers only wrap in a release build, but would panic in this one.
            Value::Number(_) if is_hit => *value = self.pick(&EDGES[..8]).into(),
            // A word in lower case may be a variant's name.
            Value::String(text)
                if is_hit
                    && !text
                        .bytes()
                        .all(|letter| letter.is_ascii_lowercase() || letter == b'_') =>
            {
                *text = String::from_utf8_lossy(&self.text(text.as_bytes())).into();
            }
            _ => {}
        }
    }
}
