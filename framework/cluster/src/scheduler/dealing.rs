//! Dealing chains of tasks to workers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter;

use pampero_core::Outline;

use super::{Resources, Schedule};

pub(super) struct Dealt {
    /// For each component, each task's worker.
    pub(super) placement: Vec<Vec<usize>>,
    /// What each worker's tasks reserve.
    pub(super) needs: Vec<Resources>,
}

/// A component and all that are chained behind it. Their tasks of one index make a chain.
#[derive(Default)]
struct Group {
    head: usize,
    members: Vec<usize>,
    chains: usize,
    each: Resources,
}

pub(super) fn deal(outline: &Outline, wanted: usize, previous: Option<&Schedule>) -> Dealt {
    let mut groups = groups(outline);
    let workers = wanted.min(groups.iter().map(|group| group.chains).sum()).max(1);
    let whole = Resources::total(groups.iter().flat_map(|it| iter::repeat_n(it.each, it.chains)));
    // The heaviest go first, so that the light ones can even things out.
    groups.sort_by_key(|group| Reverse(group.each.share_of(whole)));

    let earlier: HashMap<_, _> =
        previous.into_iter().flat_map(|it| it.components.iter().zip(&it.placement)).collect();
    let mut loads = Loads::new(workers);
    let mut placement = vec![Vec::new(); outline.components.len()];
    let mut needs = vec![Resources::default(); workers];
    for group in groups {
        let before = earlier.get(&outline.components[group.head].name).map_or(&[][..], |it| it);
        let before = &before[..before.len().min(group.chains)];
        let weight = (group.each.share_of(whole), group.members.len());
        let chosen = fill(loads.quotas(group.chains, weight, before), group.chains, before);
        for &worker in &chosen {
            needs[worker] = needs[worker].plus(group.each);
        }
        for member in group.members {
            placement[member] = chosen.clone();
        }
    }
    Dealt { placement, needs }
}

fn groups(outline: &Outline) -> Vec<Group> {
    let components = &outline.components;
    let mut followers: HashMap<Option<&String>, Vec<usize>> = HashMap::new();
    for (index, component) in components.iter().enumerate() {
        followers.entry(component.chained_to.as_ref()).or_default().push(index);
    }
    let heads = followers.remove(&None).unwrap_or_default();
    let gather = |head: usize| {
        let mut group = Group { head, chains: components[head].parallelism, ..Group::default() };
        let mut waiting = vec![head];
        while let Some(member) = waiting.pop() {
            let needs = &components[member].needs;
            let (millicores, memory_mib) = (needs.millicores.into(), needs.memory_mib.into());
            group.each = group.each.plus(Resources { millicores, memory_mib });
            group.members.push(member);
            waiting.extend(followers.remove(&Some(&components[member].name)).unwrap_or_default());
        }
        group
    };
    heads.into_iter().map(gather).collect()
}

/// Reserved resources, then tasks.
type Weight = (u128, usize);

/// What each worker carries beyond the share that all have.
struct Loads {
    by_worker: Vec<Weight>,
    lightest_first: BTreeSet<(Weight, usize)>,
}

impl Loads {
    fn new(workers: usize) -> Self {
        let by_worker = vec![Weight::default(); workers];
        Self { lightest_first: by_worker.iter().copied().zip(0..).collect(), by_worker }
    }

    /// How many of a group's chains each worker takes. The remainder of an even share goes to the
    /// lightest workers, and among equals to those that had it `before`.
    fn quotas(&mut self, chains: usize, each: Weight, before: &[usize]) -> BTreeMap<usize, usize> {
        let workers = self.by_worker.len();
        let (share, remainder) = (chains / workers, chains % workers);
        let mut held = BTreeMap::<usize, usize>::new();
        for &worker in before.iter().filter(|&&worker| worker < workers) {
            *held.entry(worker).or_default() += 1;
        }
        held.retain(|_, count| *count > share);

        let lightest = self.lightest_first.iter().take(remainder).map(|&(_, worker)| worker);
        let mut takers: Vec<_> = lightest.chain(held.keys().copied()).collect();
        takers.sort_by_key(|worker| (self.by_worker[*worker], !held.contains_key(worker), *worker));
        takers.dedup();

        let sharers = if share > 0 { 0..workers } else { 0..0 };
        let mut quotas: BTreeMap<_, _> = sharers.map(|worker| (worker, share)).collect();
        for &worker in &takers[..remainder] {
            *quotas.entry(worker).or_default() += 1;
            let load = &mut self.by_worker[worker];
            self.lightest_first.remove(&(*load, worker));
            *load = (load.0 + each.0, load.1 + each.1);
            self.lightest_first.insert((*load, worker));
        }
        quotas
    }
}

/// Each chain's worker: the one it had `before` while that worker's quota lasts.
fn fill(mut quotas: BTreeMap<usize, usize>, chains: usize, before: &[usize]) -> Vec<usize> {
    let keep = |chain: usize| {
        let worker = before.get(chain)?;
        let quota = quotas.get_mut(worker)?;
        *quota = quota.checked_sub(1)?;
        Some(*worker)
    };
    let kept: Vec<_> = (0..chains).map(keep).collect();
    // In rounds, so that chains with neighbouring indices are on different workers.
    let mut vacancies: Vec<_> = quotas
        .into_iter()
        .flat_map(|(worker, quota)| (0..quota).map(move |round| (round, worker)))
        .collect();
    vacancies.sort_unstable();
    let mut vacancies = vacancies.into_iter().map(|(_, worker)| worker);
    kept.into_iter().filter_map(|kept| kept.or_else(|| vacancies.next())).collect()
}
