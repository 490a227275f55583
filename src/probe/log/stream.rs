//! Reads a log of any size in constant memory: its start and its end closely, its middle through the sieve.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use super::clean::Cleaner;
use super::matcher::Matcher;
use super::reader::Reader;
use super::sieve::Sieve;
use crate::facts::log::Log;

/// The size of the start and of the end, and of each step through the middle.
const BLOCK: usize = 256 << 10;
/// The context that a close reading gets on each side.
const MARGIN: usize = 1536;

/// What was read of a stream.
pub struct Scanned {
    pub log: Log,
    pub is_blank: bool,
    /// Its start has more control characters than any text.
    pub looks_binary: bool,
}

struct Window<'a> {
    matcher: &'a Matcher<'a>,
    reader: Reader<'a>,
    sieve: Option<Sieve>,
    bytes: Vec<u8>,
    /// How much of `bytes` is already read, and kept as context.
    done: usize,
    /// Where `bytes` starts in the log.
    offset: u64,
    /// A place in `bytes` and its line number.
    counted: (usize, u64),
    looks_binary: bool,
}

pub fn scan(matcher: &Matcher, mut input: impl Read) -> Scanned {
    let mut window = Window {
        matcher,
        reader: Reader::new(matcher),
        sieve: None,
        bytes: Vec::new(),
        done: 0,
        offset: 0,
        counted: (0, 1),
        looks_binary: false,
    };
    let (mut cleaner, mut block) = (Cleaner::default(), vec![0; BLOCK]);
    let damage = loop {
        match input.read(&mut block) {
            Ok(0) => break None,
            Ok(length) => cleaner.append(&block[..length], &mut window.bytes),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => break Some(error.to_string()),
        }
        while window.bytes.len() >= window.done + 2 * BLOCK {
            window.advance();
        }
    };
    let end = window.bytes.len();
    window.read_closely(window.done..end);
    let lines = window.line_at(end.saturating_sub(1));
    Scanned {
        is_blank: window.offset == 0 && window.bytes.trim_ascii().is_empty(),
        looks_binary: window.looks_binary,
        log: Log {
            lines,
            damage,
            ..window.reader.finish()
        },
    }
}

impl Window<'_> {
    fn advance(&mut self) {
        let block = self.done..self.done + BLOCK;
        if self.offset == 0 {
            self.read_closely(block.clone());
        } else {
            let fragments = self
                .matcher
                .entries
                .iter()
                .map(|entry| entry.signature.text.as_str());
            let sieve = self.sieve.get_or_insert_with(|| Sieve::new(fragments));
            for part in sieve.sift(&self.bytes, block.clone(), self.offset, MARGIN) {
                self.read_closely(part);
            }
        }
        let dropped = block.end - MARGIN;
        self.counted = (0, self.line_at(dropped));
        self.bytes.drain(..dropped);
        self.offset += dropped as u64;
        self.done = MARGIN;
    }

    fn read_closely(&mut self, part: Range<usize>) {
        if self.offset == 0 {
            let is_odd = |byte: &&u8| byte.is_ascii_control() && !b"\t\n\r\x08\x0c".contains(byte);
            self.looks_binary =
                self.bytes[part.clone()].iter().filter(is_odd).count() * 20 > part.len();
        }
        let start = part.start.saturating_sub(MARGIN);
        let first_line = self.line_at(start);
        let bytes = &self.bytes[start..self.bytes.len().min(part.end + MARGIN)];
        self.reader.read(
            bytes,
            part.start - start..part.end - start,
            self.offset + start as u64,
            first_line,
        );
    }

    /// The line number at a place, which is not before the one last asked for.
    fn line_at(&mut self, place: usize) -> u64 {
        let (from, line) = self.counted;
        self.counted = (
            place,
            line + memchr::memchr_iter(b'\n', &self.bytes[from..place]).count() as u64,
        );
        self.counted.1
    }
}
