//! The names of the files in a state folder. All but the pointer's carry the attempt that wrote them,
//! so a file that a crash left half-written is never in the way.

pub(super) const POINTER: &str = "current";

const NEXT_POINTER: &str = "current.next-";

pub(super) fn next_pointer(attempt: u64) -> String {
    format!("{NEXT_POINTER}{attempt}")
}

pub(super) fn attempt_of_next_pointer(name: &str) -> Option<u64> {
    name.strip_prefix(NEXT_POINTER)?.parse().ok()
}

pub(super) fn manifest(checkpoint: u64, attempt: u64) -> String {
    format!("checkpoint-{checkpoint:010}-{attempt}")
}

pub(super) fn number_of_manifest(name: &str) -> Option<u64> {
    name.strip_prefix("checkpoint-")?.split('-').next()?.parse().ok()
}

pub(super) fn keyed(checkpoint: u64, attempt: u64, component: &str) -> String {
    format!("keyed-{checkpoint:010}-{attempt}-{component}")
}

/// `None` for any file that is not a manifest or keyed state.
pub(super) fn attempt_of_checkpoint_file(name: &str) -> Option<u64> {
    let rest = name.strip_prefix("checkpoint-").or_else(|| name.strip_prefix("keyed-"))?;
    rest.split('-').nth(1)?.parse().ok()
}
