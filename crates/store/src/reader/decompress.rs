//! Undoes the compression that log rotation adds.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// Reads a source that may be compressed. It decides at the first byte, and not when it is made,
/// because a file that is being followed may still be empty.
pub enum Decompressed<R> {
    Undecided(Option<BufReader<R>>),
    Plain(BufReader<R>),
    Gzip(Box<MultiGzDecoder<BufReader<R>>>),
    Zstd(zstd::Decoder<'static, BufReader<R>>),
}

impl<R: Read> Decompressed<R> {
    pub fn new(source: R) -> Self {
        Self::Undecided(Some(BufReader::new(source)))
    }
}

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(source) => source.read(buffer),
            Self::Gzip(source) => source.read(buffer).map_err(damaged),
            Self::Zstd(source) => source.read(buffer).map_err(damaged),
            Self::Undecided(waiting) => {
                let Some(source) = waiting else { return Ok(0) };
                source.fill_buf()?;
                *self = match waiting.take_if(|source| !source.buffer().is_empty()) {
                    None => return Ok(0),
                    Some(source) if source.buffer().starts_with(GZIP) => {
                        Self::Gzip(MultiGzDecoder::new(source).into())
                    }
                    Some(source) if source.buffer().starts_with(ZSTD) => {
                        Self::Zstd(zstd::Decoder::with_buffer(source)?)
                    }
                    Some(source) => Self::Plain(source),
                };
                self.read(buffer)
            }
        }
    }
}

fn damaged(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot decompress the rest of the file: {error}"))
}
