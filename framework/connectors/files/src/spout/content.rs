//! A file's bytes by offset, whether it is plain or gzip.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::gzip::{self, Gunzip};
use super::inputs::unless_gone;
use super::position::{Fingerprint, Inode, TAIL_BYTES, Version};

pub(super) struct Content {
    pub(super) file: File,
    /// The decoder, and the offset that it has reached.
    gzip: Option<(Gunzip<File>, u64)>,
}

impl Content {
    /// `None` when that file is no longer at `path`.
    pub(super) fn open(path: &Path, inode: Inode) -> io::Result<Option<Self>> {
        let Some(file) = unless_gone(File::open(path))? else { return Ok(None) };
        if !Version::of(&file.metadata()?).inode.is_same_on_any_host(inode) {
            return Ok(None);
        }
        let mut content = Self { file, gzip: None };
        if content.bytes(0, gzip::MAGIC.len())? == gzip::MAGIC {
            content.restart_gzip()?;
        }
        Ok(Some(content))
    }

    fn restart_gzip(&mut self) -> io::Result<()> {
        self.file.rewind()?;
        self.gzip = Some((Gunzip::new(self.file.try_clone()?), 0));
        Ok(())
    }

    pub(super) fn is_gzip(&self) -> bool {
        self.gzip.is_some()
    }

    /// The offset that the decoder has reached, and the compressed bytes that this took.
    pub(super) fn decoded(&self) -> Option<(u64, u64)> {
        self.gzip.as_ref().map(|(decoder, offset)| (*offset, decoder.consumed))
    }

    /// Reads some bytes. In a gzip file, that takes decoding all before them.
    pub(super) fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded().is_some_and(|(reached, _)| reached > offset) {
            self.restart_gzip()?;
        }
        let Some((decoder, reached)) = &mut self.gzip else {
            return self.file.read_at(buffer, offset);
        };
        let mut skipped = vec![0; (offset - *reached).min(256 << 10) as usize];
        while *reached < offset {
            let wanted = (offset - *reached).min(skipped.len() as u64) as usize;
            match decoder.read(&mut skipped[..wanted])? {
                0 => return Ok(0),
                read => *reached += read as u64,
            }
        }
        decoder.read(buffer).inspect(|&read| *reached += read as u64)
    }

    /// Up to `length` bytes: fewer where the content ends or is damaged.
    pub(super) fn bytes(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; length], 0);
        while filled < length {
            match self.read_at(offset + filled as u64, &mut bytes[filled..]) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if gzip::is_bad_data(&error) => break,
                Err(error) => return Err(error),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// The length after any decompression.
    pub(super) fn length(&mut self) -> io::Result<u64> {
        if self.is_gzip() {
            self.bytes(u64::MAX, 1)?;
        }
        self.decoded().map_or_else(|| Ok(self.file.metadata()?.len()), |(reached, _)| Ok(reached))
    }

    pub(super) fn has(&mut self, print: Fingerprint) -> io::Result<bool> {
        let bytes = self.bytes(print.start, (print.end - print.start) as usize)?;
        Ok(bytes.is_empty() && print.end == 0 || Fingerprint::of(&bytes, print.start) == print)
    }

    pub(super) fn fingerprint_before(&mut self, end: u64) -> io::Result<Fingerprint> {
        let start = end.saturating_sub(TAIL_BYTES as u64);
        Ok(Fingerprint::of(&self.bytes(start, (end - start) as usize)?, start))
    }
}
