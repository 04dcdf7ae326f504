//! Standard input and named pipes. They cannot be read twice, so memory keeps what a roll-back needs.

use std::collections::VecDeque;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::Waker;

use pampero_core::{Error, Next, Result, Split, Splits, SpoutCollector};
use parking_lot::{Condvar, Mutex};

use super::gzip::{self, Gunzip};
use super::lines::Lines;
use super::position::{Bookmark, Place};
use super::{FilePosition, FileSpout};

const ID_PREFIX: &str = "pipe-";
const CHUNK_BYTES: usize = 256 << 10;

/// The most that is kept. It is well above the longest line.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// A checkpoint is asked for when it would free this much.
const CHECKPOINT_BYTES: u64 = 24 << 20;

/// What has been taken from a pipe but not emitted is lost at a stop, so it is kept small.
const READ_AHEAD_BYTES: u64 = 1 << 20;

pub(super) fn is_pipe(source: &Path) -> bool {
    source == Path::new("-") || source.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// A spout's pipes. They outlive its attempts, and their threads end after it.
#[derive(Default)]
pub(super) struct Pipes(Mutex<Vec<Arc<Pipe>>>);

struct Pipe {
    source: PathBuf,
    /// Random, so that piping again is new input.
    id: String,
    kept: Mutex<Kept>,
    has_room: Condvar,
}

#[derive(Default)]
struct Kept {
    bytes: VecDeque<u8>,
    /// The offset of the first of them.
    base: u64,
    /// How far the reader has taken them.
    taken_to: u64,
    end: Option<Result<(), Arc<io::Error>>>,
    waker: Option<Waker>,
    has_thread: bool,
    is_abandoned: bool,
}

impl Pipes {
    /// Hands out a split for each source, and forgets those of earlier processes.
    pub(super) fn assign(
        &self,
        sources: &[&Path],
        splits: &mut Splits<'_, FilePosition>,
    ) -> Result {
        let mut pipes = self.0.lock();
        for &source in sources {
            if !pipes.iter().any(|pipe| pipe.source == source) {
                let id = format!("{ID_PREFIX}{:016x}", RandomState::new().hash_one(source));
                let (kept, has_room) = Default::default();
                pipes.push(Arc::new(Pipe { source: source.into(), id, kept, has_room }));
            }
        }
        for (id, _) in splits.all()? {
            if id.starts_with(ID_PREFIX) && !pipes.iter().any(|pipe| pipe.id == id) {
                splits.forget(&id)?;
            }
        }
        for pipe in pipes.iter().filter(|pipe| sources.contains(&&*pipe.source)) {
            let start = Bookmark { offset: pipe.kept.lock().base, ..Bookmark::default() };
            let position = splits.get(&pipe.id)?.unwrap_or(FilePosition(Place::Pipe(start)));
            splits.read(&pipe.id, &pipe.label(), &position)?;
        }
        Ok(())
    }

    fn get(&self, split: &Split) -> Result<Arc<Pipe>> {
        let pipe = self.0.lock().iter().find(|pipe| pipe.id == split.id()).cloned();
        pipe.ok_or_else(|| Error::unrecoverable("a pipe can only be read by a single process"))
    }

    /// Frees what will not be read again.
    pub(super) fn release(&self, split: &Split, bookmark: Bookmark) -> Result {
        let pipe = self.get(split)?;
        let mut kept = pipe.kept.lock();
        let freed = bookmark.offset.saturating_sub(kept.base);
        kept.bytes.drain(..freed as usize);
        kept.base += freed;
        pipe.has_room.notify_one();
        Ok(())
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        for pipe in self.0.get_mut() {
            let mut kept = pipe.kept.lock();
            *kept = Kept { is_abandoned: true, ..Kept::default() };
            pipe.has_room.notify_one();
        }
    }
}

impl Pipe {
    fn label(&self) -> String {
        match self.source.to_string_lossy() {
            name if name == "-" => "standard input".into(),
            name => name.into(),
        }
    }

    fn open(&self) -> io::Result<Box<dyn Read>> {
        let mut input: Box<dyn Read> = match self.source.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(&self.source)?),
        };
        // A byte at a time, so that a first line of one newline does not wait for a second.
        let mut start = Vec::new();
        input.by_ref().take(1).read_to_end(&mut start)?;
        if start == gzip::MAGIC[..1] {
            input.by_ref().take(1).read_to_end(&mut start)?;
        }
        let is_gzip = start == gzip::MAGIC;
        let input = io::Cursor::new(start).chain(input);
        Ok(if is_gzip { Box::new(Gunzip::new(input)) } else { Box::new(input) })
    }

    /// The thread's work: moves the input into memory as room allows.
    fn pump(&self) -> io::Result<()> {
        let (mut input, mut chunk) = (self.open()?, vec![0; CHUNK_BYTES]);
        loop {
            let read = match input.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read?,
            };
            let mut kept = self.kept.lock();
            kept.bytes.extend(&chunk[..read]);
            kept.waker.take().into_iter().for_each(Waker::wake);
            self.has_room.wait_while(&mut kept, |kept| !kept.is_abandoned && kept.is_full());
            if kept.is_abandoned {
                return Ok(());
            }
        }
    }
}

impl Kept {
    fn is_full(&self) -> bool {
        self.bytes.len() + CHUNK_BYTES > MAX_KEPT_BYTES
            || self.base + self.bytes.len() as u64 >= self.taken_to + READ_AHEAD_BYTES
    }

    fn copy(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (front, back) = self.bytes.as_slices();
        let skipped = offset.checked_sub(self.base).ok_or(ErrorKind::NotSeekable)? as usize;
        match skipped.checked_sub(front.len()) {
            Some(skipped) => (&back[skipped..]).read(buffer),
            None => (&front[skipped..]).read(buffer),
        }
    }
}

/// A reader's place in a pipe.
pub(super) struct PipeCursor {
    pub(super) split: Split,
    pipe: Arc<Pipe>,
    lines: Lines,
    /// The start of the kept bytes when a checkpoint was last asked for.
    asked_at: Option<u64>,
}

impl PipeCursor {
    pub(super) fn open(spout: &FileSpout, split: Split, bookmark: Bookmark) -> Result<Self> {
        let pipe = spout.pipes.get(&split)?;
        if !pipe.kept.lock().has_thread {
            let pipe = Arc::clone(&pipe);
            std::thread::Builder::new().name(pipe.label()).spawn(move || {
                let end = pipe.pump().map_err(Arc::new);
                let mut kept = pipe.kept.lock();
                kept.end = Some(end);
                kept.waker.take().into_iter().for_each(Waker::wake);
            })?;
        }
        pipe.kept.lock().has_thread = true;
        let lines = Lines::new(bookmark, 0, spout.max_line_bytes);
        Ok(Self { split, pipe, lines, asked_at: None })
    }

    pub(super) fn position(&self) -> FilePosition {
        FilePosition(Place::Pipe(self.lines.bookmark()))
    }

    pub(super) fn step(
        &mut self,
        spout: &FileSpout,
        waker: &Waker,
        out: &mut SpoutCollector,
    ) -> Result<Next> {
        if self.lines.needs_bytes() {
            let failure = |why| Error::unrecoverable(why).context(self.pipe.label());
            let mut kept = self.pipe.kept.lock();
            let read = kept.copy(self.lines.read_to(), self.lines.space())?;
            self.lines.accept(read);
            kept.taken_to = self.lines.read_to();
            self.pipe.has_room.notify_one();
            spout.progress.add_total(read as u64);
            spout.progress.add_read(read as u64);
            if self.lines.bookmark().offset - kept.base >= CHECKPOINT_BYTES
                && self.asked_at.replace(kept.base) != Some(kept.base)
            {
                out.request_checkpoint();
            }
            if let Some(problem) = self.lines.wrong_format() {
                return Err(failure(problem.to_owned()));
            }
            if read == 0 {
                match &kept.end {
                    None => {
                        kept.waker = Some(waker.clone());
                        return Ok(Next::Idle);
                    }
                    Some(Ok(())) => self.lines.finish(&self.split, out),
                    Some(Err(error)) if gzip::is_bad_data(error) => {
                        self.lines.reject_rest(error, &self.split, out);
                    }
                    Some(Err(error)) => return Err(failure(error.to_string())),
                }
                out.finish(&self.split, &self.position());
                return Ok(Next::Done);
            }
        }
        self.lines.emit(&self.split, out);
        Ok(Next::More)
    }
}
