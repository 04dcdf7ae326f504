//! Fitting a stored checkpoint to the topology as it is now.

use std::ops::Range;

use super::manifest::{ComponentState, Manifest, Part, TableState, TaskState};
use super::pointer::Pointer;
use crate::topology::{Component, Role};
use crate::tuple::key::ranges_of;
use crate::{Guarantee, StateError, Storage, Topology};

/// The hash ranges whose keys a task holds.
pub(crate) fn owned_ranges(component: &Component, task: usize) -> Range<u16> {
    match component.key.as_deref() {
        Some([]) if task == 0 => ranges_of(0, 1),
        Some([]) | None => 0..0,
        Some(_) => ranges_of(task, component.parallelism),
    }
}

/// Rearranges `stored` so that its components and tasks line up with the topology's.
/// `dropped` names what may be lost: `component` or `component/state`.
pub(super) fn fit(
    pointer: &Pointer,
    stored: Manifest,
    storage: &dyn Storage,
    topology: &Topology,
    dropped: &[String],
) -> Result<Manifest, StateError> {
    let (owner, name) = (&pointer.topology, topology.name());
    let dropped: Vec<_> =
        dropped.iter().filter(|it| !stored.dropped.contains(it)).cloned().collect();
    let fitted = match owner == name {
        true => rearrange(stored, topology, &dropped),
        false => Err(format!("it belongs to `{owner}`, not to `{name}`")),
    };
    fitted.map_err(|problem| StateError::Incompatible { file: pointer.source(storage), problem })
}

fn rearrange(
    stored: Manifest,
    topology: &Topology,
    dropped: &[String],
) -> Result<Manifest, String> {
    let mut components: Vec<_> = topology.components().iter().map(empty).collect();
    for mut old in stored.components.into_iter().filter(|old| !dropped.contains(&old.name)) {
        for task in &mut old.tasks {
            let is_kept = |name: &String| !dropped.contains(&format!("{}/{name}", old.name));
            task.tables.retain(|name, _| is_kept(name));
            task.lists.retain(|name, _| is_kept(name));
        }
        let index = topology.find(&old.name);
        if let Some(problem) = loss(&old, index.map(|index| topology.component(index)), topology) {
            let name = &old.name;
            return Err(format!(
                "component `{name}` {problem}; to lose that, drop the state `{name}`"
            ));
        }
        if let Some(index) = index {
            deal(old, topology.component(index), &mut components[index]);
        }
    }
    Ok(Manifest { components, ..stored })
}

fn empty(component: &Component) -> ComponentState {
    ComponentState {
        name: component.name.clone(),
        key: component.key.clone(),
        watermark: i64::MIN,
        splits: Default::default(),
        tasks: vec![TaskState::default(); component.parallelism],
    }
}

/// What would be lost or misplaced by restoring `old` into `new`.
fn loss(old: &ComponentState, new: Option<&Component>, topology: &Topology) -> Option<String> {
    let role = new.map(|new| &new.role);
    let has_pending = old.tasks.iter().any(|task| !task.pending.is_empty());
    let has_splits = matches!(role, Some(Role::Spout(spout)) if spout.has_splits());
    let describe = |key: &Option<Vec<String>>| match key.as_deref() {
        Some([]) => "a global grouping".to_owned(),
        Some(fields) => format!("the fields {}", fields.join(", ")),
        None => "no key".to_owned(),
    };
    if !old.splits.is_empty() && !has_splits {
        Some("has stored positions, and is no longer a spout of the topology".into())
    } else if has_pending && !matches!(role, Some(Role::Sink(_))) {
        Some("has output to commit, and is no longer a sink of the topology".into())
    } else if !old.has_managed_state() {
        None
    } else if topology.guarantee() != Guarantee::ExactlyOnce {
        Some(format!("has stored state, which is not kept under {}", topology.guarantee()))
    } else if let Some(new) = new {
        (old.parts().next().is_some() && old.key != new.key).then(|| {
            format!("has state kept by {}, and now has {}", describe(&old.key), describe(&new.key))
        })
    } else {
        Some("has stored state, and is no longer in the topology".into())
    }
}

fn deal(old: ComponentState, component: &Component, new: &mut ComponentState) {
    (new.watermark, new.splits) = (old.watermark, old.splits);
    for (old_index, old_task) in old.tasks.into_iter().enumerate() {
        new.tasks[0].pending.extend(old_task.pending);
        for (name, items) in old_task.lists {
            let lists = &mut new.tasks[old_index % component.parallelism].lists;
            lists.entry(name).or_default().extend(items);
        }
        for (index, task) in new.tasks.iter_mut().enumerate() {
            for (name, table) in &old_task.tables {
                let Some(share) = share_of(table, &owned_ranges(component, index)) else {
                    continue;
                };
                let empty = TableState { kind: table.kind, keys: 0, parts: Vec::new() };
                let merged = task.tables.entry(name.clone()).or_insert(empty);
                merged.keys += share.keys;
                merged.parts.extend(share.parts);
            }
        }
    }
}

/// The parts of one task's table that have keys in `owned`, and about how many keys those are.
fn share_of(table: &TableState, owned: &Range<u16>) -> Option<TableState> {
    let clip = |ranges: &Range<u16>| ranges.start.max(owned.start)..ranges.end.min(owned.end);
    let parts = table.parts.iter().map(|part| Part { ranges: clip(&part.ranges), ..part.clone() });
    let parts: Vec<_> = parts.filter(|part| !part.ranges.is_empty()).collect();
    let span = |parts: &[Part]| {
        let ranges = parts.iter().map(|part| &part.ranges);
        Some(u64::from(ranges.clone().map(|it| it.end).max()? - ranges.map(|it| it.start).min()?))
    };
    let keys = table.keys * span(&parts)? / span(&table.parts)?;
    Some(TableState { kind: table.kind, keys, parts })
}
