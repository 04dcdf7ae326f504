use std::collections::HashMap;

use fastrand::Rng;
use pampero_core::{Next, Topology};

use super::*;

/// Each component's parallelism, its MiB for each task, and whether it asks to be chained.
fn outline(components: &[(usize, u32, bool)]) -> Outline {
    let mut topology = Topology::builder("test");
    for (index, &(tasks, memory, near)) in components.iter().enumerate() {
        let name = format!("c{index}");
        let Some(source) = index.checked_sub(1).map(|it| format!("c{it}")) else {
            let spout = topology.spout_fn(&name, |_| Ok(Next::Done));
            spout.emits(["x"]).parallelism(tasks).memory(memory);
            continue;
        };
        let bolt = topology.bolt_fn(&name, |_, _| Ok(())).emits(["x"]);
        let bolt = if near { bolt.local_or_shuffle(&*source) } else { bolt.shuffle(&*source) };
        bolt.parallelism(tasks).memory(memory);
    }
    topology.build().unwrap().outline()
}

fn offer(supervisor: &str, host: &str, slots: usize, memory_mib: u64) -> Offer {
    let free = Resources { millicores: 2000, memory_mib };
    let availability = Availability::Open;
    Offer { supervisor: supervisor.into(), host: host.into(), slots, free, availability }
}

fn request<'a>(outline: &'a Outline, workers: usize, offers: &'a [Offer]) -> Request<'a> {
    Request { outline, workers, offers, hosts: None, previous: None }
}

fn supervisors(request: Request<'_>) -> Vec<String> {
    schedule(&request).unwrap().workers.into_iter().map(|seat| seat.supervisor).collect()
}

fn random_case(rng: &mut Rng, memory: u32) -> (Outline, usize, Vec<Offer>) {
    let components: Vec<_> =
        (0..rng.usize(1..7)).map(|_| (rng.usize(1..6), rng.u32(0..=memory), rng.bool())).collect();
    let offers = (0..rng.usize(1..8)).map(|index| Offer {
        availability: [Availability::Avoided, Availability::Draining]
            .get(rng.usize(..8))
            .copied()
            .unwrap_or_default(),
        ..offer(&format!("s{index}"), &format!("h{}", rng.u8(..4)), rng.usize(..5), rng.u64(..900))
    });
    let offers = offers.collect();
    (outline(&components), rng.usize(..8), offers)
}

fn count(workers: &[usize], worker: usize) -> usize {
    workers.iter().filter(|&&it| it == worker).count()
}

fn check(seed: u64, request: &Request<'_>, plan: &Schedule) {
    let components = &request.outline.components;
    let mut memory = vec![0; plan.workers.len()];
    for (index, (component, tasks)) in components.iter().zip(&plan.placement).enumerate() {
        assert_eq!(tasks.len(), component.parallelism, "seed {seed}");
        let share = tasks.len() / plan.workers.len();
        let is_even = |worker| (share..=share + 1).contains(&count(tasks, worker));
        assert!((0..plan.workers.len()).all(is_even), "seed {seed}");
        assert!(
            component.chained_to.is_none() || *tasks == plan.placement[index - 1],
            "seed {seed}"
        );
        tasks.iter().for_each(|&worker| memory[worker] += u64::from(component.needs.memory_mib));
    }
    for (worker, seat) in plan.workers.iter().enumerate() {
        assert!(count(&plan.placement.concat(), worker) > 0, "seed {seed}: an empty worker");
        assert_eq!(seat.reserved.memory_mib, memory[worker], "seed {seed}");
    }
    for offer in request.offers {
        let seats = plan.workers.iter().filter(|seat| seat.supervisor == offer.supervisor);
        let slots = if offer.availability == Availability::Draining { 0 } else { offer.slots };
        assert!(seats.clone().count() <= slots, "seed {seed}");
        assert!(offer.free.covers(Resources::total(seats.map(|it| it.reserved))), "seed {seed}");
    }
}

#[test]
fn every_schedule_is_whole_even_and_within_the_offers_whatever_came_before() {
    let mut previous = None;
    let mut scheduled = 0;
    for seed in 0..3000 {
        let (outline, workers, offers) = random_case(&mut Rng::with_seed(seed), 100);
        let request =
            Request { previous: previous.as_ref(), ..request(&outline, workers, &offers) };
        let Ok(plan) = schedule(&request) else { continue };
        check(seed, &request, &plan);
        let again = schedule(&Request { previous: Some(&plan), ..request }).unwrap();
        assert_eq!(again.placement, plan.placement, "seed {seed}");
        if offers.iter().all(|offer| offer.availability != Availability::Avoided) {
            assert_eq!(again, plan, "seed {seed}");
        }
        previous = Some(plan);
        scheduled += 1;
    }
    assert!(scheduled > 1000);
}

#[test]
fn enough_slots_always_do_and_a_lost_supervisor_moves_only_its_own_workers() {
    for seed in 0..3000 {
        let (outline, workers, mut offers) = random_case(&mut Rng::with_seed(seed), 0);
        let heads = outline.components.iter().filter(|it| it.chained_to.is_none());
        let needed = workers.clamp(1, heads.map(|it| it.parallelism).sum());
        let usable = offers.iter().filter(|it| it.availability != Availability::Draining);
        let fits = usable.map(|it| it.slots).sum::<usize>() >= needed;
        let before = schedule(&request(&outline, workers, &offers));
        assert_eq!(
            before.as_ref().ok().map(|it| it.workers.len()),
            fits.then_some(needed),
            "seed {seed}"
        );

        let Ok(before) = before else { continue };
        let lost = &before.workers[0].supervisor;
        offers.retain(|offer| offer.supervisor != *lost);
        let request = Request { previous: Some(&before), ..request(&outline, workers, &offers) };
        let Ok(after) = schedule(&request) else { continue };
        assert_eq!(after.placement, before.placement, "seed {seed}");
        for (old, new) in before.workers.iter().zip(&after.workers) {
            assert!(old == new || old.supervisor == *lost, "seed {seed}");
        }
    }
}

#[test]
fn workers_spread_over_hosts_before_supervisors() {
    let offers = [offer("a1", "a", 9, 0), offer("a2", "a", 9, 0), offer("b1", "b", 2, 0)];
    let outline = outline(&[(8, 0, false)]);
    assert_eq!(supervisors(request(&outline, 4, &offers)), ["a1", "b1", "a2", "b1"]);
}

#[test]
fn another_worker_takes_only_its_share_of_the_tasks() {
    let (outline, offers) = (outline(&[(12, 0, false)]), [offer("a", "a", 9, 0)]);
    let before = schedule(&request(&outline, 3, &offers)).unwrap();
    let after = schedule(&Request { previous: Some(&before), ..request(&outline, 4, &offers) });
    let pairs = before.placement[0].iter().zip(after.unwrap().placement.remove(0));
    assert_eq!(pairs.filter(|(old, new)| *old != new).count(), 3);
}

#[test]
fn an_avoided_supervisor_is_left_when_another_has_room_and_used_when_none_has() {
    let outline = outline(&[(2, 0, false)]);
    let mut offers = [offer("a", "a", 2, 0), offer("b", "b", 2, 0)];
    let before = schedule(&request(&outline, 2, &offers)).unwrap();
    offers[0].availability = Availability::Avoided;
    for (slots, expected) in [(2, ["b", "b"]), (1, ["a", "b"])] {
        offers[1].slots = slots;
        let request = Request { previous: Some(&before), ..request(&outline, 2, &offers) };
        assert_eq!(supervisors(request), expected);
    }
}

#[test]
fn workers_are_packed_when_spreading_them_would_not_fit() {
    let outline = outline(&[(1, 60, false), (2, 50, false)]);
    let offers = [offer("large", "a", 3, 100), offer("small", "b", 1, 60)];
    assert_eq!(supervisors(request(&outline, 3, &offers)), ["small", "large", "large"]);
}

#[test]
fn a_topology_for_one_host_takes_one_with_room_and_stays_there() {
    let mut outline = outline(&[(2, 0, false)]);
    outline.components[0].needs.one_host = true;
    let mut offers = [offer("a", "a", 1, 0), offer("b1", "b", 1, 0), offer("b2", "b", 1, 0)];
    let before = schedule(&request(&outline, 2, &offers)).unwrap();
    offers[0].slots = 9;
    let request = Request { previous: Some(&before), ..request(&outline, 2, &offers) };
    assert_eq!(supervisors(request), ["b1", "b2"]);
}

#[test]
fn a_topology_that_does_not_fit_is_told_what_it_lacks() {
    let lack = |request: Request<'_>| schedule(&request).unwrap_err().to_string();
    let mut outline = outline(&[(3, 100, false)]);
    let mut offers = [offer("a", "a", 1, 200), offer("b", "b", 1, 150)];
    assert_eq!(lack(request(&outline, 1, &[])), "no supervisor is running");
    assert_eq!(lack(request(&outline, 3, &offers)), "it needs 3 worker slots, and 2 are free");
    assert_eq!(
        lack(request(&outline, 1, &offers)),
        "one of its workers needs 300 MiB of memory, and the roomiest supervisor with a free slot \
         has 200 MiB of memory left; more workers would each need less"
    );
    outline.components[0].needs.millicores = 1500;
    assert_eq!(
        lack(request(&outline, 2, &offers)),
        "it needs 4.5 CPU, and the supervisors with a free slot have 4 CPU"
    );
    outline.components[0].needs.one_host = true;
    assert_eq!(
        lack(request(&outline, 2, &offers)),
        "it needs 2 worker slots on one host, and 1 is free"
    );
    offers[0].availability = Availability::Draining;
    let only =
        |host: &str| lack(Request { hosts: Some(&[host.into()]), ..request(&outline, 1, &offers) });
    assert_eq!(only("a"), "every supervisor on host `a` is draining");
    assert_eq!(only("c"), "no supervisor is running on host `c`");
}

#[test]
fn ten_thousand_tasks_spread_evenly_over_a_thousand_supervisors() {
    let outline = outline(&[(100, 1, false); 100]);
    let offers: Vec<_> =
        (0..1000).map(|it| offer(&format!("s{it}"), &format!("h{it}"), 4, 99)).collect();
    let mut memory_by_host = HashMap::<_, u64>::new();
    for seat in schedule(&request(&outline, 2000, &offers)).unwrap().workers {
        *memory_by_host.entry(seat.host).or_default() += seat.reserved.memory_mib;
    }
    assert_eq!(memory_by_host.into_values().collect::<Vec<_>>(), [10; 1000]);
}
