//! Opens logs: files, folders and standard input; plain, gzip or zstd; UTF-8 or UTF-16.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::error::{Error, Result};

const MAX_DEPTH: usize = 4;
pub const MAX_FILES: usize = 5000;
/// A folder can hold any number of things that are not files.
const MAX_ENTRIES: usize = 10 * MAX_FILES;
/// Someone may gzip a .gz; nobody does it three times.
const MAX_LAYERS: usize = 2;

const NOT_LOGS: [(&[u8], &str); 7] = [
    (
        b"\x7fELF",
        "a binary file (a program or a core dump), not a log; `mpidoctor check` looks at programs",
    ),
    (
        b"\xfd7zXZ\0",
        "compressed with xz; run `xz -dc FILE | mpidoctor triage -`",
    ),
    (
        b"BZh91AY",
        "compressed with bzip2; run `bzip2 -dc FILE | mpidoctor triage -`",
    ),
    (
        b"PK\x03\x04",
        "a zip archive or an office document; unpack it and name the logs",
    ),
    (b"\x89PNG", "a binary file (a picture), not a text log"),
    (b"\x89HDF", "a binary HDF5 file, not a text log"),
    (b"%PDF-", "a PDF document, not a text log"),
];

/// The files in a folder, by name, and whether that is all of them. Hidden ones and links to folders are left out.
pub fn files_in(folder: &Path) -> (Vec<PathBuf>, bool) {
    let mut entries = walkdir::WalkDir::new(folder)
        .max_depth(MAX_DEPTH)
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        });
    let found = entries
        .by_ref()
        .take(MAX_ENTRIES)
        .flatten()
        .map(walkdir::DirEntry::into_path);
    let mut files: Vec<PathBuf> = found
        .filter(|path| path.is_file())
        .take(MAX_FILES)
        .collect();
    files.sort();
    (files, entries.next().is_none())
}

/// The text in a stream, whatever it is wrapped in. The content decides, not the file's name.
pub fn text_of<'a>(mut input: Box<dyn Read + 'a>, path: &Path) -> Result<Box<dyn Read + 'a>> {
    for layer in 0.. {
        let mut head = Vec::new();
        input
            .by_ref()
            .take(8)
            .read_to_end(&mut head)
            .map_err(|error| Error::io(path, &error))?;
        if let Some((_, what)) = NOT_LOGS.iter().find(|(magic, _)| head.starts_with(magic)) {
            return Err(Error::at(path, what));
        }
        let whole = Cursor::new(head.clone()).chain(input);
        input = match head[..] {
            [0x1f, 0x8b, ..] if layer < MAX_LAYERS => Box::new(MultiGzDecoder::new(whole)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]
                if layer < MAX_LAYERS =>
            {
                Box::new(ZstdFrames {
                    input: BufReader::new(whole),
                    decoder: FrameDecoder::new(),
                })
            }
            _ => {
                input = Box::new(whole);
                break;
            }
        };
    }
    Ok(Box::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input),
    ))
}

/// Decodes every frame of a zstd file; ruzstd's own reader stops after the first.
struct ZstdFrames<R> {
    input: BufReader<R>,
    decoder: FrameDecoder,
}

impl<R: Read> Read for ZstdFrames<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder
                    .decode_blocks(&mut self.input, one_block)
                    .map_err(io::Error::other)?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.decoder.reset(&mut self.input) {
                    Err(FrameDecoderError::ReadFrameHeaderError(
                        ReadFrameHeaderError::SkipFrame { length, .. },
                    )) => {
                        io::copy(
                            &mut self.input.by_ref().take(length.into()),
                            &mut io::sink(),
                        )?;
                    }
                    started => started.map_err(io::Error::other)?,
                }
            }
        }
        self.decoder.read(output)
    }
}
