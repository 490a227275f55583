//! A bundle as bytes: JSON that starts with its format's number and a checksum, plain or in gzip.

use std::io::{self, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use regex::bytes::Regex;

use super::Bundle;
use crate::error::describe;

/// Raised when an older mpidoctor would misread the facts. New fields alone do not raise it.
pub const FORMAT: u64 = 1;
/// After decompression.
pub const MOST_BYTES: usize = 64 << 20;
/// Three bytes of JSON can stand for hundreds in memory, so size alone is no bound.
const MOST_OBJECTS: usize = 400_000;
const MOST_VALUES: usize = 4_000_000;

const GZIP: [u8; 2] = [0x1f, 0x8b];
const START_BYTES: u64 = 256;

static START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)^\s*\{\s*"mpidoctor_bundle"\s*:\s*([0-9]+)\s*,?(?:\s*"checksum"\s*:\s*"([^"]*)"\s*,)?"#)
        .expect("a tested pattern")
});

/// White space is left out, since mail programs and editors change line ends.
fn checksum(body: &[u8]) -> String {
    let mut sum = crc32fast::Hasher::new();
    let words = body.split(u8::is_ascii_whitespace);
    words
        .filter(|word| !word.is_empty())
        .for_each(|word| sum.update(word));
    format!("{:08x}", sum.finalize())
}

pub fn encode(bundle: &Bundle) -> Result<Vec<u8>, String> {
    let json = serde_json::to_vec_pretty(bundle).map_err(|error| error.to_string())?;
    let body = &json[1..];
    let start = format!(
        "{{\n  \"mpidoctor_bundle\": {FORMAT},\n  \"checksum\": \"{}\",",
        checksum(body)
    );
    let bytes = [start.as_bytes(), body, b"\n"].concat();
    check_size(&bytes)?;
    Ok(bytes)
}

/// The JSON in a stream, and its first bytes.
fn open<'a>(mut stream: impl Read + 'a) -> io::Result<(Vec<u8>, impl Read + 'a)> {
    let mut magic = Vec::new();
    stream.by_ref().take(2).read_to_end(&mut magic)?;
    let is_gzip = magic == GZIP;
    let stream = io::Cursor::new(magic).chain(stream);
    let plain: Box<dyn Read + 'a> = if is_gzip {
        Box::new(MultiGzDecoder::new(stream))
    } else {
        Box::new(stream)
    };
    let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).build(plain);
    let mut start = Vec::new();
    text.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    Ok((start, text))
}

pub fn starts_like_a_bundle(stream: impl Read) -> bool {
    // Looser than `START`, so that a bundle that is damaged, or whose keys were sorted, is refused
    // and not taken for a log.
    open(stream).is_ok_and(|(start, _)| {
        let start = String::from_utf8_lossy(&start);
        start.contains("\"mpidoctor_bundle\"")
            || start.contains("\"checksum\"") && start.contains("\"facts\"")
    })
}

pub fn decode(stream: impl Read) -> Result<Bundle, String> {
    let unreadable = |error: io::Error| match error.raw_os_error() {
        Some(_) => describe(&error),
        None => damaged(describe(&error)),
    };
    let (mut bytes, rest) = open(stream).map_err(unreadable)?;
    let Some(start) = START.captures(&bytes) else {
        return Err(
            "not a bundle, or its start is damaged; `mpidoctor bundle PROGRAM -o FILE` writes one"
                .into(),
        );
    };
    let text = |group: regex::bytes::Match| String::from_utf8_lossy(group.as_bytes()).into_owned();
    let (format, stated_sum) = (
        start.get(1).map(text).unwrap_or_default(),
        start.get(2).map(text),
    );
    let body = start.get_match().end();
    match format.parse() {
        Ok(FORMAT) => {}
        Ok(0) => return Err(damaged("there is no format 0")),
        _ => {
            return Err(format!(
                "the bundle has format {format}, and this mpidoctor reads format {FORMAT}; use a newer mpidoctor"
            ));
        }
    }
    rest.take(MOST_BYTES as u64)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    check_size(&bytes)?;
    let is_intact = stated_sum.map(|stated| stated == checksum(&bytes[body..]));
    match (serde_json::from_slice(&bytes), is_intact) {
        (Err(error), _) if error.is_eof() => Err(damaged("it is cut short")),
        (Err(error), Some(true)) => Err(format!(
            "the bundle holds facts that this mpidoctor does not know; use a newer mpidoctor ({})",
            briefly(&error)
        )),
        (Err(error), _) => Err(damaged(briefly(&error))),
        (Ok(_), Some(false)) => Err(damaged(
            "its checksum does not match; if it was edited on purpose, delete its \"checksum\" line",
        )),
        (Ok(bundle), _) => Ok(bundle),
    }
}

fn damaged(how: impl std::fmt::Display) -> String {
    format!("the bundle is damaged: {how}")
}

/// serde quotes the value that it did not expect, however long that is.
fn briefly(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let words = message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(words, _)| words);
    format!("line {}: {words:.120}", error.line())
}

pub fn too_large() -> String {
    format!(
        "the bundle is too large: the limit is {} MiB",
        MOST_BYTES >> 20
    )
}

fn check_size(bytes: &[u8]) -> Result<(), String> {
    if bytes.len() > MOST_BYTES {
        return Err(too_large());
    }
    // Those inside strings count too: a real bundle stays far below either limit even so.
    for (mark, most, what) in [
        (b'{', MOST_OBJECTS, "objects"),
        (b',', MOST_VALUES, "values"),
    ] {
        if memchr::memchr_iter(mark, bytes).nth(most).is_some() {
            return Err(format!(
                "the bundle is too large: the limit is {most} {what}"
            ));
        }
    }
    Ok(())
}
