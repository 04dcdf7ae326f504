//! Decompressing gzip up to the very byte where it is cut or damaged.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::{Decompress, FlushDecompress, Status};

pub(super) const MAGIC: [u8; 2] = [0x1f, 0x8b];

const WINDOW_BITS: u8 = 15;

/// Reads all members of a gzip stream. flate2's own readers drop what the failing call had decoded,
/// and with it good lines.
pub(super) struct Gunzip<R> {
    input: BufReader<R>,
    /// `None` between members.
    member: Option<Decompress>,
    is_damaged: bool,
    /// The compressed bytes used so far.
    pub(super) consumed: u64,
}

impl<R: Read> Gunzip<R> {
    pub(super) fn new(input: R) -> Self {
        let input = BufReader::with_capacity(64 << 10, input);
        Self { input, member: None, is_damaged: false, consumed: 0 }
    }

    fn consume(&mut self, bytes: usize) {
        self.input.consume(bytes);
        self.consumed += bytes as u64;
    }
}

/// Whether an error of [`Gunzip`] is the data's fault rather than the disk's.
pub(super) fn is_bad_data(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData)
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !self.is_damaged {
            let input = self.input.fill_buf()?;
            let is_at_end = input.is_empty();
            if output.is_empty() || (is_at_end && self.member.is_none()) {
                return Ok(0);
            }
            // Tapes and some uploaders pad with zeros.
            if self.member.is_none() && input[0] == 0 {
                self.consume(1);
                continue;
            }
            let member = self.member.get_or_insert_with(|| Decompress::new_gzip(WINDOW_BITS));
            let before = (member.total_in(), member.total_out());
            let status = member.decompress(input, output, FlushDecompress::None);
            let (used, made) = (member.total_in() - before.0, member.total_out() - before.1);
            self.consume(used as usize);
            self.is_damaged = status.is_err();
            self.member.take_if(|_| matches!(status, Ok(Status::StreamEnd)));
            if made > 0 {
                return Ok(made as usize);
            }
            if is_at_end && self.member.is_some() {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "the gzip data is cut short"));
            }
        }
        let message = "the gzip data is damaged, and nothing after this can be read";
        Err(io::Error::new(ErrorKind::InvalidData, message))
    }
}
