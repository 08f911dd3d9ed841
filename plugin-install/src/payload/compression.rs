//! Reads gzip, xz, zstd and bzip2, told apart by their first bytes.
//!
//! A file may be several compressed streams in a row, as parallel compressors write them. Zeros may follow
//! a stream, since bsdtar pads what it writes to a pipe.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::limits::too_large;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    Gzip,
    Xz,
    Zstd,
    Bzip2,
}

impl Format {
    /// Names the format in a decoder's error, which seldom does.
    fn at(self, error: io::Error) -> io::Error {
        io::Error::other(format!("{}: {error}", format!("{self:?}").to_lowercase()))
    }

    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second is a frame with no data, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }
}

/// The name of a compressed file, as it is once it is unpacked.
pub(crate) fn without_compression_ending(name: &str) -> &str {
    [".gz", ".xz", ".zst", ".bz2"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name)
}

/// The name of an archive or a compressed file, without what says its format.
pub(crate) fn without_archive_ending(name: &str) -> &str {
    let name = without_compression_ending(name);
    let endings = [".tar", ".tgz", ".txz", ".tzst", ".tbz", ".tbz2", ".zip"];
    endings.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name)
}

/// The decoder of one stream.
enum Stream<R: BufRead> {
    Gzip(Box<GzDecoder<R>>),
    Xz(Box<XzReader<R>>),
    Zstd(Box<FrameDecoder>, R),
    Bzip2(BzDecoder<R>),
}

/// The contents of a compressed file.
pub(crate) struct Decompressor<R: BufRead> {
    format: Format,
    /// The most of the output that a stream may refer back to, which the decoder has to keep in memory.
    window: u64,
    /// `None` at the end of the file.
    stream: Option<Stream<R>>,
}

impl<R: BufRead> Decompressor<R> {
    pub(crate) fn new(format: Format, input: R, window: u64) -> io::Result<Self> {
        let mut this = Self { format, window, stream: None };
        this.stream = this.next_stream(input)?;
        Ok(this)
    }

    fn next_stream(&self, mut input: R) -> io::Result<Option<Stream<R>>> {
        while skip_zeros(&mut input)? {
            return Ok(Some(match self.format {
                Format::Gzip => Stream::Gzip(GzDecoder::new(input).into()),
                Format::Bzip2 => Stream::Bzip2(BzDecoder::new(input)),
                Format::Xz => {
                    // The decoder needs a little beside its window.
                    let kibibytes = (self.window / 1024 + 1024).try_into().unwrap_or(u32::MAX);
                    Stream::Xz(XzReader::new_mem_limit(input, false, kibibytes).into())
                }
                Format::Zstd => match self.open_zstd(&mut input)? {
                    Some(decoder) => Stream::Zstd(decoder.into(), input),
                    None => continue,
                },
            }));
        }
        Ok(None)
    }

    /// Reads the next frame's header. A frame that holds no data is passed over, and gives `None`.
    fn open_zstd(&self, input: &mut R) -> io::Result<Option<FrameDecoder>> {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(self.window);
        match decoder.init(&mut *input) {
            Ok(()) => Ok(Some(decoder)),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => io::copy(&mut input.take(length.into()), &mut io::sink()).map(|_| None),
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => Err(self.past_window()),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    fn past_window(&self) -> io::Error {
        io::Error::other(too_large("the memory that it takes to decompress", self.window))
    }
}

impl<R: BufRead> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = self.stream.as_mut().filter(|_| !buffer.is_empty()) {
            let read = match stream {
                Stream::Gzip(decoder) => decoder.read(buffer),
                Stream::Xz(decoder) => decoder.read(buffer),
                Stream::Zstd(decoder, input) => read_zstd(decoder, input, buffer),
                Stream::Bzip2(decoder) => decoder.read(buffer),
            };
            match read {
                Ok(0) => {}
                Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                    return Err(self.past_window());
                }
                read => return read.map_err(|error| self.format.at(error)),
            }
            let input = self.stream.take().map(Stream::finish).transpose()?;
            self.stream = input.map(|input| self.next_stream(input)).transpose()?.flatten();
        }
        Ok(0)
    }
}

impl<R: BufRead> Stream<R> {
    /// Gives back the file, just after this stream.
    fn finish(self) -> io::Result<R> {
        Ok(match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Zstd(frame, input) => {
                // The other decoders check their checksums themselves.
                if frame
                    .get_checksum_from_data()
                    .is_some_and(|sum| Some(sum) != frame.get_calculated_checksum())
                {
                    return Err(io::Error::other("its zstd checksum is wrong"));
                }
                input
            }
        })
    }
}

/// Reads from one frame. ruzstd's own reader would have to read the header itself, and keeps its input if that fails.
fn read_zstd(
    frame: &mut FrameDecoder,
    input: &mut impl Read,
    buffer: &mut [u8],
) -> io::Result<usize> {
    while frame.can_collect() == 0 && !frame.is_finished() {
        let one_block = BlockDecodingStrategy::UptoBlocks(1);
        frame.decode_blocks(&mut *input, one_block).map_err(io::Error::other)?;
    }
    frame.read(buffer)
}

/// Passes over zeros, and says whether anything follows them.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ahead = input.fill_buf()?;
        let (zeros, length) = (ahead.iter().take_while(|&&byte| byte == 0).count(), ahead.len());
        input.consume(zeros);
        if zeros < length || length == 0 {
            return Ok(length > 0);
        }
    }
}
