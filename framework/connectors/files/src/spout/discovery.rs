//! One look at the inputs: list them, pair them with the known files, and hand out what is unread.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pampero_core::{Discovery, Error, Result, Splits};

use super::identity::{Interruption, Pairing};
use super::inputs::{Listing, Source};
use super::known::Known;
use super::watch::Watch;
use super::{FilePosition, FileSpout, pipe};

/// How often a look is begun again because files moved in the middle of it.
const TRIES: usize = 8;

/// How long the position of a missing file is kept: usually, and while its copy may be undecided.
const FORGET_AFTER: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(600));

pub(super) fn discover(
    spout: &FileSpout,
    splits: &mut Splits<'_, FilePosition>,
) -> Result<Discovery> {
    let (pipes, paths): (Vec<_>, Vec<_>) =
        spout.sources.iter().map(PathBuf::as_path).partition(|source| pipe::is_pipe(source));
    let watch = &mut *spout.watch.lock();
    if splits.is_first_look() {
        *watch = Watch::default();
        spout.progress.reset();
        spout.pipes.assign(&pipes, splits)?;
    }
    if paths.is_empty() {
        return Ok(Discovery::Complete);
    }
    for _ in 0..TRIES {
        let outcome =
            if watch.is_look_due(splits) { look(spout, &paths, watch, splits) } else { Ok(()) };
        match outcome {
            Ok(()) if spout.follow => break,
            Ok(()) => return Ok(Discovery::Complete),
            Err(Interruption::Moved) => {}
            Err(Interruption::Failed(error)) => return Err(error),
        }
    }
    if spout.follow {
        Ok(Discovery::AgainIn(watch.pause()))
    } else {
        Err(Error::fail("the input files keep being renamed or removed while they are listed"))
    }
}

fn look(
    spout: &FileSpout,
    paths: &[&Path],
    watch: &mut Watch,
    splits: &mut Splits<'_, FilePosition>,
) -> Result<(), Interruption> {
    let sources = paths.iter().map(|path| Source::new(path)).collect::<Result<Vec<_>>>()?;
    let known = Known::all(splits)?;
    let mut listing = list(spout, &sources, &known, splits.is_first_look())?;
    let source_of = |known: &Known| sources.iter().find(|it| it.covers(known.last().input_path()));

    let mut pairing = Pairing::new(known, spout.follow.then_some(&mut *watch));
    let inputs = listing.files.len();
    pairing.by_inode(&listing.files, 0..inputs)?;
    // Rotation may have given a file a name that no source matches, with lines still unread.
    let left_behind = pairing.missing().filter(|known| source_of(known).is_some());
    let folders: BTreeSet<_> = left_behind.filter_map(|it| it.last().path().parent()).collect();
    folders.into_iter().try_for_each(|folder| listing.add_neighbours(folder))?;
    pairing.by_inode(&listing.files, inputs..listing.files.len())?;
    let new = pairing.by_content(&listing.files)?;

    let mut files: Vec<_> = pairing.known.into_iter().zip(pairing.places).collect();
    for file in new {
        let known = Known::new(&listing.files[file.index], &file.head, file.is_gzip, splits)?;
        files.push((known, Some(file.index)));
    }
    // The rest of a rotated file comes before its successor, and otherwise names give the order.
    files.sort_by_key(|(known, place)| (known.last().bookmark.offset == 0, *place));
    let patience = if watch.has_put_off_any() { FORGET_AFTER.1 } else { FORGET_AFTER.0 };
    for (known, place) in files.iter().filter(|(known, _)| !known.is_busy) {
        // The files of a source that has been unmounted or moved away are not gone.
        let is_gone =
            spout.follow && place.is_none() && source_of(known).is_some_and(Source::is_there);
        if is_gone && watch.miss(known.id()) >= patience {
            forget(known, splits)?;
        } else {
            known.save(place.map(|index| &*listing.files[index].path), spout, splits)?;
        }
    }
    let ids = files.iter().flat_map(|(known, _)| known.split_ids());
    let held = ids.filter(|id| splits.is_being_read(id)).cloned().collect();
    watch.note_look(listing.files.len().max(files.len()), listing.folders.into_iter(), held);
    Ok(())
}

/// Lists the sources. One without files is an error, unless files can be waited for.
fn list(
    spout: &FileSpout,
    sources: &[Source<'_>],
    known: &[Known],
    is_first_look: bool,
) -> Result<Listing> {
    let mut listing = Listing::new(&spout.excluded);
    for source in sources {
        if let Some(no_files) = listing.add(source)?.filter(|_| is_first_look) {
            let has_had_files = known.iter().any(|it| source.covers(it.last().input_path()));
            if !spout.follow || !(source.is_there() || has_had_files) {
                return Err(no_files);
            }
            tracing::info!("waiting, since {no_files}");
        }
    }
    Ok(listing)
}

fn forget(known: &Known, splits: &mut Splits<'_, FilePosition>) -> Result {
    if known.has_unread_lines() {
        let path = known.last().path().display();
        tracing::warn!("{path} was removed or truncated before all of it had been read");
    }
    known.split_ids().try_for_each(|id| splits.forget(id))
}
