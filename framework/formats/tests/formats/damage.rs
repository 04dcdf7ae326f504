use pampero_formats::{AccessLine, ActionLine, DayRule};

fn damaged(sample: &str, seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut line = sample.lines().nth(random.usize(..30)).unwrap_or(sample).as_bytes().to_vec();
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=line.len());
        let end = line.len().min(start + random.usize(..8).pow(2) / 4);
        let byte = random
            .choice(*b"\t \"\\[],;:/?#+-09")
            .filter(|_| random.bool())
            .unwrap_or(random.u8(..));
        line.splice(start..end, std::iter::repeat_n(byte, random.usize(..3)));
    }
    line
}

#[test]
fn damaged_lines_are_read_or_refused_without_a_panic() {
    let mut accepted = 0;
    let rule = DayRule::new(Some("Europe/Berlin".parse().unwrap()));
    for seed in 0..100_000 {
        let action = damaged(include_str!("../../../../samples/user-actions.log"), seed);
        let access = damaged(include_str!("../../../../samples/forum-access.log"), seed);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut rule = rule.clone();
            let action = ActionLine::parse(&action)
                .map(|line| rule.day(line.date(), line.second()).dashed());
            let access = AccessLine::parse(&access).map(|line| {
                let parts =
                    line.request.map(|request| (request.file_name(), request.parameters().count()));
                (rule.local(line.time).compact(), parts)
            });
            u32::from(action.is_ok()) + u32::from(access.is_ok())
        }));
        accepted += outcome.unwrap_or_else(|_| panic!("seed {seed}"));
    }
    assert!((20_000..180_000).contains(&accepted), "{accepted}");
}
