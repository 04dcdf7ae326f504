//! The files that a topology uses, and what one host sees of them.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use pampero_core::{ComponentKind, Outline};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};

/// The `statfs` types of NFS, SMB, SMB2, CIFS, Ceph, Lustre, GPFS and FUSE, where a file has the same
/// inode on every host. On any other, equal inodes on two hosts may just mean a cloned disk.
const NETWORK_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0x517b, 0xfe53_4d42, 0xff53_4d42, 0x00c3_6400, 0x0bd0_0bd0, 0x4750_4653, 0x6573_5546];

/// As many as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// A topology's paths, all absolute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Paths {
    /// What must be there already.
    pub(crate) inputs: Vec<PathBuf>,
    /// What is made if it is missing. The first is the state folder.
    pub(crate) outputs: Vec<PathBuf>,
}

/// What one host finds at a topology's [`Paths`]. Equal names mean the very same file or folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct View {
    /// A name for each input that is there.
    pub(crate) inputs: Vec<Option<String>>,
    /// A name for the folder in which the state is, or would be made.
    pub(crate) state: Option<String>,
    pub(crate) has_state: bool,
    /// The state folder's path without links or `..`.
    pub(crate) real_state: PathBuf,
}

impl Paths {
    /// A spout's paths are inputs, and any other component's are outputs.
    pub(crate) fn of(outline: &Outline, working_dir: &Path, state: &Path) -> Self {
        let mut paths = Self { inputs: Vec::new(), outputs: vec![state.to_owned()] };
        for component in &outline.components {
            for path in &component.needs.paths {
                match component.kind {
                    ComponentKind::Spout => paths.inputs.push(working_dir.join(path)),
                    _ => paths.outputs.push(working_dir.join(path)),
                }
            }
        }
        let declared = outline.components.iter().flat_map(|component| &component.needs.paths);
        if declared.into_iter().any(|path| path.is_relative()) {
            paths.inputs.push(working_dir.to_owned());
        }
        paths
    }

    /// With one more input, if there is one.
    pub(crate) fn reading(mut self, input: Option<PathBuf>) -> Self {
        self.inputs.extend(input);
        self
    }

    pub(crate) fn view(&self) -> View {
        let state = &self.outputs[0];
        let checkpoints = pampero_core::StateInfo::read(&pampero_core::LocalStorage::new(state));
        View {
            inputs: self.inputs.iter().map(|path| identify(&before_wildcards(path))).collect(),
            state: identify(nearest_folder(state)),
            has_state: !matches!(checkpoints, Ok(None)),
            real_state: resolve(state, &mut { MAX_LINKS }),
        }
    }

    /// Leaves an empty file of this name at every output, for other hosts to find.
    pub(crate) fn mark(&self, name: &str) -> Result<()> {
        self.marks(name).try_for_each(|mark| {
            let folder = mark.parent().unwrap_or(&mark);
            File::create(&mark)
                .map(drop)
                .context(format_args!("cannot write in {}", folder.display()))
        })
    }

    pub(crate) fn finds_marks(&self, name: &str) -> bool {
        self.marks(name).all(|mark| mark.exists())
    }

    /// A running topology may have made folders since, so marks are looked for all the way up.
    pub(crate) fn remove_marks(&self, name: &str) {
        for folder in self.outputs.iter().flat_map(|path| path.ancestors()) {
            _ = fs::remove_file(folder.join(mark_name(name)));
        }
    }

    fn marks(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.outputs.iter().map(move |path| nearest_folder(path).join(mark_name(name)))
    }
}

fn mark_name(name: &str) -> String {
    format!(".pampero-probe-{name}")
}

fn nearest_folder(path: &Path) -> &Path {
    path.ancestors().find(|it| it.is_dir()).unwrap_or(path)
}

/// Like [`fs::canonicalize`], but neither the path nor a link's target has to be there yet.
fn resolve(path: &Path, links_left: &mut u32) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if let Some(target) = fs::read_link(&real).ok().filter(|_| *links_left > 0) {
            *links_left -= 1;
            real.pop();
            real = resolve(&real.join(target), links_left);
        }
    }
    real
}

/// The folder that a glob searches. A path that is there is no glob, whatever it is called.
fn before_wildcards(path: &Path) -> PathBuf {
    if path.exists() {
        return path.to_owned();
    }
    let is_literal = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[']);
    path.iter().take_while(is_literal).collect()
}

fn identify(path: &Path) -> Option<String> {
    let file = fs::metadata(path).ok()?;
    // The type's width differs between systems, and its values fit in 32 bits on all.
    let file_system = rustix::fs::statfs(path).ok()?.f_type as u32;
    if NETWORK_FILE_SYSTEMS.contains(&file_system) {
        // Two servers' roots often have the same inode, and hardly the same time of change.
        let changed = file.is_dir().then(|| (file.ctime(), file.ctime_nsec()));
        return Some(format!("{file_system:x} {} {changed:?}", file.ino()));
    }
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id");
    let machine = boot.unwrap_or_else(|_| crate::config::system_host_name());
    Some(format!("{} {} {}", machine.trim(), file.dev(), file.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_is_seen_where_its_folder_is_and_a_missing_file_is_not() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        fs::create_dir(at("logs")).unwrap();
        let inputs = ["logs", "logs/*/a.log", "logs/a.log", "other/*.log"].map(at).to_vec();
        let view = Paths { inputs, outputs: vec![at("logs/out/state")] }.view();
        let logs = view.inputs[0].clone();
        assert!(logs.is_some());
        assert_eq!(view.inputs[1..], [logs.clone(), None, None]);
        assert_eq!((view.state, view.has_state), (logs, false));
    }

    #[test]
    fn every_way_to_a_state_folder_that_is_not_yet_made_has_one_real_path() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().canonicalize().unwrap().join(path);
        fs::create_dir_all(at("here/deep")).unwrap();
        for (link, target) in [("here/link", "out"), ("down", "here/deep"), ("loop", "loop")] {
            std::os::unix::fs::symlink(target, at(link)).unwrap();
        }
        let real = |path| Paths { inputs: Vec::new(), outputs: vec![at(path)] }.view().real_state;
        for way in ["here/../here/out/state", "here/link/state", "down/../out/./state"] {
            assert_eq!(real(way), at("here/out/state"), "{way}");
        }
        assert_eq!(real("loop/state"), at("loop/state"));
    }

    #[test]
    fn marks_leave_nothing_behind() {
        let root = tempfile::tempdir().unwrap();
        let paths = Paths { inputs: Vec::new(), outputs: vec![root.path().join("out/state")] };
        paths.mark("one").unwrap();
        assert!(paths.finds_marks("one") && !paths.finds_marks("other"));
        paths.remove_marks("one");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
