//! Turning declarations into a topology, or into a message about what is wrong with them.

use std::sync::Arc;
use std::time::Duration;

use super::declaration::Draft;
use super::settings::{MAX_DURATION, MAX_PENDING, MAX_TASKS};
use super::{
    Component, DEAD_LETTER_FIELDS, DEAD_LETTERS, Graph, Grouping, Guarantee, Input, Settings,
    StreamId, Topology, TopologyBuilder,
};
use crate::flow::MAX_INPUTS;
use crate::names;

/// What is wrong with a topology's graph.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct BuildError {
    place: String,
    problem: String,
}

/// The message alone, because this is what a `main` that returns the error prints.
impl std::fmt::Debug for BuildError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

/// A problem, before it is given its place.
type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

fn in_component(component: &Component) -> impl FnOnce(String) -> BuildError {
    |problem| BuildError { place: format!("component `{}`", component.name), problem }
}

fn in_topology(name: &str) -> impl Fn(String) -> BuildError + Copy {
    move |problem| BuildError { place: format!("topology `{name}`"), problem }
}

pub(super) fn build(builder: TopologyBuilder) -> Result<Topology, BuildError> {
    let TopologyBuilder { name, settings, mut drafts, dead_letters } = builder;
    let in_topology = in_topology(&name);
    check_name(&name).and_then(|()| check_settings(&settings)).map_err(in_topology)?;

    for draft in &mut drafts {
        draft.add_stream(DEAD_LETTERS, names::owned(DEAD_LETTER_FIELDS));
    }
    if let Some(mut sink) = dead_letters {
        let stream = |draft: &Draft| StreamId::from((&*draft.component.name, DEAD_LETTERS));
        sink.subscriptions = drafts.iter().map(|draft| (stream(draft), Grouping::Global)).collect();
        drafts.push(sink);
    }
    check_size(drafts.iter().map(|draft| &draft.component)).map_err(in_topology)?;

    let mut all_inputs = Vec::new();
    for draft in &drafts {
        let inputs = check_component(draft, &drafts).and_then(|()| resolve_inputs(draft, &drafts));
        all_inputs.push(inputs.map_err(in_component(&draft.component))?);
    }
    let mut components: Vec<_> = drafts.into_iter().map(|draft| draft.component).collect();
    for (index, inputs) in all_inputs.into_iter().enumerate() {
        components[index].key = key_of(&inputs);
        components[index].inputs = inputs;
    }
    chain(&mut components);
    check_no_cycle(&components)?;
    for component in &components {
        let checked = component.check.as_ref().map_or(Ok(()), |it| it(&components, component));
        checked.map_err(|error| in_component(component)(error.to_string()))?;
    }
    let guarantee = choose_guarantee(&components, settings.guarantee)?;
    Ok(Topology(Arc::new(Graph { name: name.clone(), settings, guarantee, components })))
}

pub(super) fn find_component(topology: &Topology, name: &str) -> Result<usize, BuildError> {
    topology.find(name).ok_or_else(|| {
        let nearest = names::nearest(name, topology.components().iter().map(|it| &*it.name));
        in_topology(topology.name())(format!("there is no component `{name}`; {nearest}"))
    })
}

/// Rebuilds `topology` from its own components, whose parallelism has changed.
pub(super) fn rescale(
    topology: &Topology,
    mut components: Vec<Component>,
) -> Result<Topology, BuildError> {
    check_size(components.iter()).map_err(in_topology(topology.name()))?;
    components.iter().try_for_each(|it| check_parallelism(it).map_err(in_component(it)))?;
    chain(&mut components);
    let (name, settings) = (topology.name().to_owned(), topology.settings().clone());
    Ok(Topology(Arc::new(Graph { name, settings, components, ..*topology.0 })))
}

fn chain(components: &mut [Component]) {
    for index in 0..components.len() {
        components[index].chained = matches!(
            &components[index].inputs[..],
            [Input { grouping: Grouping::LocalOrShuffle, component, .. }]
                if components[*component].parallelism == components[index].parallelism
        );
    }
}

fn check_parallelism(component: &Component) -> Checked {
    require(component.parallelism > 0, || "its parallelism must be at least 1".into())
}

/// Names become parts of paths, so they are kept plain.
fn check_name(name: &str) -> Checked {
    let plain = name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    require(plain && name.len() <= 100 && name.starts_with(char::is_alphanumeric), || {
        format!(
            "the name `{}` must be 1 to 100 letters, digits, `-`, `_` or `.`, \
             and start with a letter or digit",
            name.escape_debug()
        )
    })
}

fn check_duration(what: &str, duration: Duration) -> Checked {
    require((Duration::from_millis(1)..=MAX_DURATION).contains(&duration), || {
        format!("{what} must be between 1 ms and a year, not {duration:?}")
    })
}

fn check_settings(settings: &Settings) -> Checked {
    check_duration("checkpoint_interval", settings.checkpoint_interval)?;
    check_duration("message_timeout", settings.message_timeout)?;
    require(settings.max_tries > 0, || "max_tries must be at least 1".into())?;
    require((1..=MAX_PENDING).contains(&settings.max_pending), || {
        format!("max_pending must be between 1 and {MAX_PENDING}")
    })
}

fn check_size<'a>(components: impl Iterator<Item = &'a Component> + Clone) -> Checked {
    let has_spout = components.clone().any(|component| component.spout().is_some());
    require(has_spout, || "it has no spout".into())?;
    let tasks = components.map(|component| component.parallelism).fold(0, usize::saturating_add);
    require(tasks <= MAX_TASKS, || format!("it has {tasks} tasks, and the limit is {MAX_TASKS}"))
}

fn first_repeat<T: PartialEq>(items: impl Iterator<Item = T> + Clone) -> Option<T> {
    let earlier = items.clone();
    let mut numbered = items.enumerate();
    numbered.find(|(at, item)| earlier.clone().take(*at).any(|it| it == *item)).map(|found| found.1)
}

fn check_component(draft: &Draft, drafts: &[Draft]) -> Checked {
    let component = &draft.component;
    check_name(&component.name)?;
    let namesakes = drafts.iter().filter(|other| other.component.name == component.name);
    require(namesakes.count() == 1, || "the name is used twice".into())?;
    check_parallelism(component)?;
    component.tick.map_or(Ok(()), |interval| check_duration("tick_every", interval))?;
    if let Some(name) = draft.not_a_struct {
        return Err(format!("`{name}` is not a struct with named fields"));
    }
    if let Some(stream) = first_repeat(component.streams.iter().map(|schema| schema.stream())) {
        return Err(format!("stream `{stream}` is declared twice"));
    }
    for schema in &component.streams {
        check_name(schema.stream())?;
        if let Some(field) = first_repeat(schema.fields().iter()) {
            return Err(format!("stream `{}` has two fields named `{field}`", schema.stream()));
        }
    }
    require(component.spout().is_some() || !draft.subscriptions.is_empty(), || {
        "it has no input; give it a grouping such as `shuffle` or `fields`".into()
    })
}

fn resolve_inputs(draft: &Draft, drafts: &[Draft]) -> Checked<Vec<Input>> {
    let subscriptions = &draft.subscriptions;
    require(subscriptions.len() <= MAX_INPUTS, || format!("it has over {MAX_INPUTS} inputs"))?;
    if let Some(StreamId { component, stream }) = first_repeat(subscriptions.iter().map(|it| &it.0))
    {
        return Err(format!("it subscribes twice to stream `{stream}` of `{component}`"));
    }
    subscriptions.iter().map(|(source, grouping)| resolve(source, grouping, drafts)).collect()
}

fn resolve(source: &StreamId, grouping: &Grouping, drafts: &[Draft]) -> Checked<Input> {
    let StreamId { component: sender, stream: name } = source;
    let (component, stream) = source.find_in(drafts.iter().map(|draft| &draft.component))?;
    let streams = &drafts[component].component.streams;

    require(grouping.fields() != Some(&[]), || format!("its grouping of `{sender}` has no field"))?;
    let fields = grouping.fields().unwrap_or_default().iter();
    let fields = fields.map(|field| streams[stream].index_of(field).map_err(|it| it.to_string()));
    let fields = fields.collect::<Checked<_>>()?;

    let is_direct = |grouping: &Grouping| matches!(grouping, Grouping::Direct);
    let mut subscribers =
        drafts.iter().flat_map(|it| &it.subscriptions).filter(|it| it.0 == *source);
    require(subscribers.all(|other| is_direct(&other.1) == is_direct(grouping)), || {
        format!("stream `{name}` of `{sender}` has both direct and other subscribers")
    })?;
    Ok(Input { component, stream, grouping: grouping.clone(), fields })
}

/// Keyed state needs every input to bring a key to the same task. One that reaches all tasks does.
fn key_of(inputs: &[Input]) -> Option<Vec<String>> {
    let routed = inputs.iter().filter(|input| !matches!(input.grouping, Grouping::All));
    let keys = routed.map(|input| match &input.grouping {
        Grouping::Fields(fields) => Some(&fields[..]),
        Grouping::Global => Some(&[][..]),
        _ => None,
    });
    let keys: Vec<_> = keys.collect::<Option<_>>()?;
    let first = keys.first()?;
    keys.iter().all(|key| key.len() == first.len()).then(|| first.to_vec())
}

fn check_no_cycle(components: &[Component]) -> Result<(), BuildError> {
    let mut ordered = vec![false; components.len()];
    let waits_for = |index: usize, ordered: &[bool]| {
        components[index].inputs.iter().map(|input| input.component).find(|&from| !ordered[from])
    };
    while let Some(next) =
        (0..components.len()).find(|&it| !ordered[it] && waits_for(it, &ordered).is_none())
    {
        ordered[next] = true;
    }
    // Each component left waits for another one left, so walking upstream must come round.
    let mut path = Vec::new();
    let mut at = ordered.iter().position(|&ordered| !ordered);
    while let Some(index) = at {
        if let Some(start) = path.iter().position(|&seen| seen == index) {
            let cycle = path[start..].iter().chain([&index]).rev();
            let cycle: Vec<_> = cycle.map(|&it: &usize| &*components[it].name).collect();
            let problem = format!("it is part of a cycle: {}", cycle.join(" -> "));
            return Err(in_component(&components[index])(problem));
        }
        path.push(index);
        at = waits_for(index, &ordered);
    }
    Ok(())
}

fn choose_guarantee(
    components: &[Component],
    chosen: Option<Guarantee>,
) -> Result<Guarantee, BuildError> {
    let best = components.iter().map(|component| component.best_guarantee).min();
    let guarantee = chosen.or(best).unwrap_or(Guarantee::ExactlyOnce);
    for component in components {
        let best = component.best_guarantee;
        require(best >= guarantee, || format!("it cannot keep {guarantee}, only {best}"))
            .map_err(in_component(component))?;
    }
    Ok(guarantee)
}
