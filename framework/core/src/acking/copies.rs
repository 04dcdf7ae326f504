//! Copies of a spout's unacked tuples. They are appended to chunks and hardly ever read, so keeping one
//! is a run of stores with no cache miss to wait for.

use crate::executor::Address;
use crate::tuple::Stamp;
use crate::tuple::encoding::{self, Writer, take, take_long};
use crate::{Origin, ValueRef};

/// Small, because one slow tuple keeps its whole chunk.
const CHUNK_BYTES: usize = 16 << 10;

/// The stamp, the address, and the length of the values.
const HEAD_BYTES: usize = 24 + 12 + 4;

const NOT_DIRECT: (u32, u32) = (u32::MAX, 0);

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    chunk: u32,
    offset: u32,
}

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    copies: u32,
}

#[derive(Default)]
pub(super) struct Copies {
    chunks: Vec<Chunk>,
    free: Vec<u32>,
    /// Where the next copy goes. That chunk counts one more than it has, so that it stays in use.
    end: Place,
    /// The size of the chunks in use.
    pub(super) bytes: usize,
}

impl Copies {
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        address: Address,
        stamp: Stamp,
        values: &[ValueRef<'_>],
    ) -> Place {
        let room = HEAD_BYTES + encoding::room_for(values);
        if self
            .chunks
            .get(self.end.chunk as usize)
            .is_none_or(|it| self.end.offset as usize + room > it.bytes.len())
        {
            self.start_chunk(room);
        }
        let (place, chunk) = (self.end, &mut self.chunks[self.end.chunk as usize]);
        let (head, rest) = chunk.bytes[place.offset as usize..].split_at_mut(HEAD_BYTES);
        let (available, mut body) = (rest.len(), Writer(rest));
        body.values(values);
        let length = (available - body.0.len()) as u32;

        let (mut head, direct) = (Writer(head), address.direct.unwrap_or(NOT_DIRECT));
        for word in [stamp.time.cast_unsigned(), stamp.origin.split, stamp.origin.position] {
            head.put(&word.to_le_bytes());
        }
        for half in [address.stream as u32, direct.0, direct.1, length] {
            head.put(&half.to_le_bytes());
        }
        chunk.copies += 1;
        self.end.offset += HEAD_BYTES as u32 + length;
        place
    }

    #[cold]
    fn start_chunk(&mut self, room: usize) {
        if !self.chunks.is_empty() {
            self.release(self.end);
        }
        let chunk = self.free.pop().unwrap_or_else(|| {
            self.chunks.push(Chunk::default());
            self.chunks.len() as u32 - 1
        });
        let new = &mut self.chunks[chunk as usize];
        new.bytes.resize(room.max(CHUNK_BYTES), 0);
        new.copies = 1;
        (self.end, self.bytes) = (Place { chunk, offset: 0 }, self.bytes + new.bytes.len());
    }

    /// A copy's address, stamp and encoded values.
    pub(super) fn get(&self, place: Place) -> Option<(Address, Stamp, &[u8])> {
        let bytes = &mut &self.chunks[place.chunk as usize].bytes[place.offset as usize..];
        let mut word = || take(bytes).map(u64::from_le_bytes);
        let stamp = Stamp {
            time: word()?.cast_signed(),
            origin: Origin { split: word()?, position: word()? },
        };
        let mut half = || take(bytes).map(u32::from_le_bytes);
        let (stream, direct) = (half()? as usize, (half()?, half()?));
        Some((
            Address { stream, direct: Some(direct).filter(|&it| it != NOT_DIRECT) },
            stamp,
            take_long(bytes)?,
        ))
    }

    #[inline]
    pub(super) fn release(&mut self, place: Place) {
        let chunk = &mut self.chunks[place.chunk as usize];
        chunk.copies -= 1;
        if chunk.copies == 0 {
            self.bytes -= chunk.bytes.len();
            if chunk.bytes.len() > CHUNK_BYTES {
                chunk.bytes = Vec::new();
            }
            self.free.push(place.chunk);
        }
    }
}
