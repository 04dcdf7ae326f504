//! Choosing the supervisor whose files give a topology's paths their meaning. It is a pure function.

use std::collections::BTreeSet;

use super::world::hosts_of;
use crate::error::{Error, Result};
use crate::paths::{Paths, View};
use crate::records::Sites;

/// What one supervisor finds at a topology's paths.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) supervisor: String,
    pub(super) host: String,
    pub(super) address: String,
    pub(super) is_drained: bool,
    pub(super) workers: usize,
    pub(super) view: View,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Leanings<'a> {
    /// The host or supervisor that the user named.
    pub(super) host: Option<&'a str>,
    /// Where this state folder was used before.
    pub(super) recorded: Option<&'a Sites>,
    pub(super) submitter: Option<&'a View>,
}

impl Sighting {
    pub(super) fn answers_to(&self, host: Option<&str>) -> bool {
        host.is_none_or(|name| name == self.host || name == self.supervisor)
    }
}

pub(super) fn choose_home<'a>(
    sightings: &'a [Sighting],
    paths: &Paths,
    leanings: Leanings<'_>,
) -> Result<&'a Sighting> {
    let mut fit: Vec<_> = sightings.iter().filter(|it| it.answers_to(leanings.host)).collect();
    if fit.is_empty() {
        let place = leanings.host.map_or_else(String::new, |host| format!(" at `{host}`"));
        return Err(Error::unavailable(format_args!("no supervisor{place} is up")));
    }
    keep_to_state(&mut fit, paths, leanings)?;

    if !narrow(&mut fit, |it| it.view.inputs.iter().all(Option::is_some)) {
        let is_unseen = |&at: &usize| fit.iter().all(|it| it.view.inputs[at].is_none());
        let asked = hosts(&fit);
        return Err(Error::invalid(match (0..paths.inputs.len()).find(is_unseen) {
            Some(at) => format!("no host sees {}; {asked} looked", paths.inputs[at].display()),
            None => format!("none of the hosts {asked} sees all of the inputs"),
        }));
    }

    // A path such as /var/log/nginx is on every host, and means something else on each.
    if let Some(submitter) = leanings.submitter {
        narrow(&mut fit, |it| it.view.inputs == submitter.inputs);
        narrow(&mut fit, |it| it.view.state == submitter.state);
    }
    let meaning = |it: &'a Sighting| (&it.view.inputs, it.view.has_state.then_some(&it.view.state));
    let is_clear = fit.iter().all(|it| meaning(it) == meaning(fit[0]));
    let home = fit.iter().min_by_key(|it| (it.is_drained, it.workers)).filter(|_| is_clear);
    home.copied().ok_or_else(|| {
        Error::invalid(format_args!(
            "the hosts {} have different files at the topology's paths; choose one with --host",
            hosts(&fit)
        ))
    })
}

/// Starting anywhere else would start afresh in silence.
fn keep_to_state(fit: &mut Vec<&Sighting>, paths: &Paths, leanings: Leanings<'_>) -> Result<()> {
    let is_recorded = |it: &Sighting| {
        leanings.recorded.is_none_or(|sites| sites.get(&it.supervisor) == Some(&it.host))
    };
    let is_at_home = narrow(fit, is_recorded);
    let finds_state = narrow(fit, |it| it.view.has_state);
    if is_at_home || (finds_state && leanings.host.is_some()) {
        return Ok(());
    }
    Err(Error::unavailable(format_args!(
        "the state {} is on `{}`, which is not to be had; bring that back, \
         or start afresh after `purge --keep-state`",
        paths.outputs[0].display(),
        leanings.recorded.map(hosts_of).unwrap_or_default().join("`, `"),
    )))
}

/// Keeps those that pass a test, if any does.
fn narrow(fit: &mut Vec<&Sighting>, passes: impl Fn(&Sighting) -> bool) -> bool {
    let any_passes = fit.iter().any(|it| passes(it));
    fit.retain(|it| !any_passes || passes(it));
    any_passes
}

fn hosts(sightings: &[&Sighting]) -> String {
    let hosts: BTreeSet<_> = sightings.iter().map(|it| &*it.host).collect();
    format!("`{}`", Vec::from_iter(hosts).join("`, `"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(input: Option<&str>, disk: &str, has_state: bool) -> View {
        View {
            inputs: vec![input.map(str::to_owned)],
            state: Some(disk.to_owned()),
            has_state,
            ..View::default()
        }
    }

    /// The hosts are `a`, `b` and so on.
    fn choose(views: &[View], leanings: Leanings<'_>) -> String {
        let sighting = |(name, view): (char, &View)| Sighting {
            supervisor: name.into(),
            host: name.into(),
            address: String::new(),
            is_drained: false,
            workers: 0,
            view: view.clone(),
        };
        let sightings: Vec<_> = ('a'..).zip(views).map(sighting).collect();
        let paths = Paths { inputs: vec!["/in.log".into()], outputs: vec!["/state".into()] };
        let home = choose_home(&sightings, &paths, leanings);
        home.map_or_else(|error| error.to_string(), |home| home.host.clone())
    }

    #[test]
    fn a_topology_goes_to_its_input_and_one_that_nobody_sees_is_named() {
        let (blind, seeing) = (view(None, "1", false), view(Some("x"), "2", false));
        assert_eq!(choose(&[blind.clone(), seeing], Leanings::default()), "b");
        assert_eq!(choose(&[blind], Leanings::default()), "no host sees /in.log; `a` looked");
        assert_eq!(choose(&[], Leanings::default()), "no supervisor is up");
    }

    #[test]
    fn different_files_under_one_path_are_told_apart_by_the_submitter_or_the_user() {
        let views = [view(Some("x"), "1", false), view(Some("y"), "2", false)];
        assert!(choose(&views, Leanings::default()).ends_with("choose one with --host"));
        assert_eq!(
            choose(&views, Leanings { submitter: Some(&views[1]), ..Default::default() }),
            "b"
        );
        assert_eq!(choose(&views, Leanings { host: Some("b"), ..Default::default() }), "b");
    }

    #[test]
    fn a_topology_never_leaves_its_state_behind() {
        let views = [view(Some("x"), "1", false), view(Some("x"), "2", true)];
        assert_eq!(
            choose(&views, Leanings { submitter: Some(&views[0]), ..Default::default() }),
            "b"
        );

        let lost = Sites::from([("c".to_owned(), "c".to_owned())]);
        let on = |host| choose(&views, Leanings { recorded: Some(&lost), host, submitter: None });
        assert!(on(None).starts_with("the state /state is on `c`"));
        assert!(on(Some("a")).starts_with("the state /state is on `c`"));
        assert_eq!(on(Some("b")), "b");
    }
}
