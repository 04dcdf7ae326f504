//! Which of the files that are there now are the known ones, and which are new.
//!
//! A known file is looked for first by its inode, and then by its content: a rotated, compressed or
//! moved copy has the same start, and the same bytes before the position. Content never joins two
//! files that are both there, so identical files are both read.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::Range;
use std::time::Duration;

use pampero_core::Error;

use super::content::Content;
use super::inputs::{Found, naming};
use super::known::Known;
use super::position::{Fingerprint, HEAD_BYTES, LIVE_FOR, Version};
use super::watch::Watch;

/// Time for a reader to notice a truncation and hand its file back.
const NOTICE: Duration = Duration::from_millis(300);

/// How long a finished copy waits for its original to be truncated or removed.
const SETTLE: Duration = Duration::from_secs(5);

/// The most files with the same start that a new one is compared with, as its possible originals.
const MAX_ORIGINALS: usize = 64;

/// Why files could not be told apart.
pub(super) enum Interruption {
    /// A file was renamed or removed since the listing, which has to be made again.
    Moved,
    Failed(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Result<T = ()> = std::result::Result<T, Interruption>;

/// A file that is none of the known ones.
pub(super) struct NewFile {
    pub(super) index: usize,
    pub(super) head: Vec<u8>,
    pub(super) is_gzip: bool,
}

/// The pairing of known files with listed ones, as it is being worked out.
pub(super) struct Pairing<'a> {
    /// Those that have been read furthest come first, as the strongest evidence.
    pub(super) known: Vec<Known>,
    /// For each known file, its index in the listing.
    pub(super) places: Vec<Option<usize>>,
    taken: BTreeSet<usize>,
    /// Present when following, which allows a decision to wait.
    watch: Option<&'a mut Watch>,
}

fn open(found: &Found) -> Result<Content> {
    let content = Content::open(&found.path, found.version.inode).map_err(naming(&found.path))?;
    content.ok_or(Interruption::Moved)
}

impl<'a> Pairing<'a> {
    pub(super) fn new(mut known: Vec<Known>, watch: Option<&'a mut Watch>) -> Self {
        known.sort_by_key(|it| std::cmp::Reverse((it.is_busy, it.last().tail.end)));
        Self { places: vec![None; known.len()], known, taken: BTreeSet::new(), watch }
    }

    fn pair(&mut self, known: usize, index: usize) {
        self.places[known] = Some(index);
        self.taken.insert(index);
    }

    /// When following, a gzip file is left alone while it grows: each look would decode it all.
    fn puts_off_gzip(&mut self, found: &Found) -> bool {
        let watch = self.watch.as_deref_mut().filter(|it| it.age(found).unchanged.is_zero());
        watch.map(|watch| watch.put_off(found)).is_some()
    }

    /// Pairs the files of one part of the listing by inode. Only changed ones are opened.
    pub(super) fn by_inode(&mut self, files: &[Found], part: Range<usize>) -> Result {
        let inodes: HashMap<_, _> = part.map(|index| (files[index].version.inode, index)).collect();
        for at in 0..self.known.len() {
            let last = self.known[at].last();
            let Some(&index) = inodes.get(&last.version.inode) else { continue };
            let (found, mut is_gzip) = (&files[index], last.is_gzip);
            if last.was_truncated || self.taken.contains(&index) {
                continue;
            }
            if !self.known[at].is_busy && !self.known[at].has_seen(found.version) {
                let mut content = open(found)?;
                is_gzip = content.is_gzip();
                if is_gzip && self.puts_off_gzip(found) {
                    self.known[at].is_busy = true;
                } else if !self.known[at].is_in(&mut content).map_err(naming(&found.path))? {
                    tracing::info!("{} was truncated or overwritten", found.path.display());
                    self.known[at].note_truncation();
                    continue;
                }
            }
            if !self.known[at].is_busy {
                self.known[at].move_to(found, is_gzip)?;
            }
            self.pair(at, index);
        }
        Ok(())
    }

    pub(super) fn missing(&self) -> impl Iterator<Item = &Known> {
        self.known.iter().zip(&self.places).filter(|it| it.1.is_none()).map(|it| it.0)
    }

    /// Pairs the remaining files by content, and returns those that are new.
    pub(super) fn by_content(&mut self, files: &[Found]) -> Result<Vec<NewFile>> {
        let is_free =
            |index: &usize| files[*index].version.length > 0 && !self.taken.contains(index);
        let may_matter = |index: &usize| {
            let found = &files[*index];
            found.is_input || self.missing().any(|it| it.may_be_rotated_to(&found.path))
        };
        let free: Vec<_> = (0..files.len()).filter(is_free).filter(may_matter).collect();
        let mut heads = HashMap::<Fingerprint, Vec<usize>>::new();
        for (at, known) in self.known.iter().enumerate().filter(|_| !free.is_empty()) {
            heads.entry(known.last().head).or_default().push(at);
        }
        let lengths: BTreeSet<_> = heads.keys().map(|head| head.end as usize).collect();

        let mut new = Vec::new();
        for index in free {
            let found = &files[index];
            let mut content = match open(found) {
                Err(Interruption::Failed(error))
                    if !found.is_input || self.bears(found, &error) =>
                {
                    continue;
                }
                content => content?,
            };
            let head = content.bytes(0, HEAD_BYTES).map_err(naming(&found.path))?;
            if content.is_gzip() && self.puts_off_gzip(found)
                || head.is_empty() && !content.is_gzip()
            {
                continue;
            }
            let starts = lengths.range(..=head.len()).map(|&end| Fingerprint::of(&head[..end], 0));
            let mut alike: Vec<_> =
                starts.filter_map(|it| heads.get(&it)).flatten().copied().collect();
            alike.sort_unstable();
            if let Some(at) =
                self.find_missing(found, &mut content, &alike).map_err(naming(&found.path))?
            {
                self.known[at].move_to(found, content.is_gzip())?;
                self.pair(at, index);
            } else if self.may_be_replacing(found, &mut content, alike, files)? {
                self.watch.iter_mut().for_each(|watch| watch.put_off(found));
            } else if found.is_input {
                new.push(NewFile { index, head, is_gzip: content.is_gzip() });
            }
        }
        Ok(new)
    }

    /// Whether to try an unreadable file again. Rotation often sets a new file's owner a moment late.
    fn bears(&mut self, found: &Found, error: &Error) -> bool {
        let Some(watch) = self.watch.as_deref_mut().filter(|it| it.has_looked()) else {
            return false;
        };
        if watch.age(found).known.is_zero() {
            tracing::warn!("waiting until it can be read: {error}");
        }
        watch.put_off(found);
        true
    }

    /// The missing file, among those that start alike, of which `found` is a copy.
    fn find_missing(
        &mut self,
        found: &Found,
        content: &mut Content,
        alike: &[usize],
    ) -> io::Result<Option<usize>> {
        let is_missing = |&at: &usize| self.places[at].is_none() && !self.known[at].is_busy;
        let missing: Vec<_> = alike.iter().copied().filter(is_missing).collect();
        // In a copied folder this finds each file at the first try, however many share a header.
        for &at in &missing {
            let last = self.known[at].last();
            if last.version.length == found.version.length
                && last.path().file_name() == found.path.file_name()
                && may_succeed(&self.known[at], found)
                && self.known[at].is_in(content)?
            {
                return Ok(Some(at));
            }
        }
        // From the shortest up, so that gzip is mostly decoded forwards. The longest match wins.
        let mut longest = None;
        for &at in missing.iter().rev() {
            let known = &self.known[at];
            let may_fit = content.is_gzip() || known.last().tail.end <= found.version.length;
            if may_fit && known.is_in(content)? && may_succeed(known, found) {
                longest = Some(at);
            }
        }
        for &at in &missing {
            if longest.is_none()
                && found.is_input
                && self.known[at].adopt_short_copy(found, content)?
            {
                longest = Some(at);
            }
        }
        Ok(longest)
    }

    /// Whether `found` may be a copy that rotation is making of a file that it will then truncate or
    /// remove. Reading it now would count those lines twice.
    fn may_be_replacing(
        &self,
        found: &Found,
        content: &mut Content,
        mut alike: Vec<usize>,
        files: &[Found],
    ) -> Result<bool> {
        let age = self.watch.as_deref().map(|watch| watch.age(found));
        let Some(age) = age.filter(|age| age.known < LIVE_FOR) else { return Ok(false) };
        let is_settling = age.unchanged < SETTLE;
        // Too little of it may be there to tell what it is like.
        if content.is_gzip() && is_settling && content.read_at(HEAD_BYTES as u64, &mut [0]).is_err()
        {
            return Ok(true);
        }
        alike.retain(|&at| self.places[at].is_some() || self.known[at].is_busy);
        alike.sort_by_cached_key(|&at| !self.known[at].may_be_rotated_to(&found.path));
        for at in alike.into_iter().take(MAX_ORIGINALS) {
            let (Some(index), true) = (self.places[at], age.known >= NOTICE) else {
                return Ok(true);
            };
            let mut original = open(&files[index])?;
            let mut compare = || {
                let may_be_copy = original.is_gzip()
                    || content.is_gzip()
                    || original.has(content.fingerprint_before(found.version.length)?)?;
                // This comes second, since a truncation also makes the two differ.
                let is_intact = original.is_gzip() || self.known[at].is_in(&mut original)?;
                Ok(may_be_copy && is_settling || !is_intact)
            };
            if compare().map_err(naming(&found.path))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a file with the right content can stand for a known one that is missing from the inputs.
fn may_succeed(known: &Known, found: &Found) -> bool {
    let last = known.last();
    if !found.is_input {
        // An older rotation may have the same header. Compressing can round the time down.
        return known.may_be_rotated_to(&found.path)
            && found.version.modified.0 >= last.version.modified.0;
    }
    if last.was_truncated {
        return found.version.inode != last.version.inode;
    }
    // Where the original is still there, only its name tells a copied folder from a second input.
    last.path().file_name() == found.path.file_name()
        || Version::at(last.path()).is_none_or(|it| it.inode != last.version.inode)
}
