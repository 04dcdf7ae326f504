//! Inner and left joins of the tuples that share a key and a window.

use super::cells::Firing;
use super::declaration::SPAN_FIELDS;
use super::function::Function;
use super::{Results, WindowDeclaration, Windows};
use crate::{
    Declaration, Error, Result, Schema, StreamId, Task, TopologyBuilder, Tuple, Value, ValueRef,
    kind, names,
};

impl TopologyBuilder {
    /// Begins a bolt that joins other inputs to `first`, wherever they agree with it in `key` and
    /// fall in the same window. A key with a null in it matches nothing.
    pub fn join(
        &mut self,
        name: &str,
        windows: Windows,
        first: impl Into<StreamId>,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> JoinDeclaration<'_> {
        let window = self.window(name, windows).fields(first, key);
        JoinDeclaration { window, is_optional: vec![false] }
    }
}

/// A join being declared, from [`TopologyBuilder::join`].
#[must_use = "nothing is declared until `select`"]
pub struct JoinDeclaration<'a> {
    window: WindowDeclaration<'a>,
    is_optional: Vec<bool>,
}

impl<'a> JoinDeclaration<'a> {
    /// Adds an input that has to match.
    pub fn inner(
        mut self,
        source: impl Into<StreamId>,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.is_optional.push(false);
        Self { window: self.window.fields(source, key), ..self }
    }

    /// Adds an input whose fields are null where it has no match.
    pub fn left(
        mut self,
        source: impl Into<StreamId>,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.is_optional.push(true);
        Self { window: self.window.fields(source, key), ..self }
    }

    /// Emits these columns, and then `window_start` and `window_end`.
    ///
    /// A column is `"field"`, or `"input:field"` when several inputs have the field, where the input
    /// is a component or a stream. `"input:field as name"` renames it.
    pub fn select(
        self,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Declaration<'a, kind::Bolt> {
        let columns: Vec<_> = names::owned(columns).iter().map(|it| Column::parse(it)).collect();
        let fields = columns.iter().map(|it| it.name.clone()).chain(names::owned(SPAN_FIELDS));
        let fields = fields.collect();
        let plan = Plan { columns, is_optional: self.is_optional };
        let checked = plan.clone();
        self.window.declare(
            fields,
            move |inputs| checked.resolve(inputs).map(drop),
            move |task: &Task| plan.resolve(&task.inputs().collect::<Vec<_>>()),
        )
    }
}

#[derive(Clone)]
struct Column {
    input: Option<String>,
    field: String,
    name: String,
}

impl Column {
    fn parse(column: &str) -> Self {
        let (source, name) =
            column.split_once(" as ").map_or((column, None), |it| (it.0, Some(it.1)));
        let (input, field) = source.split_once(':').map_or((None, source), |it| (Some(it.0), it.1));
        Self {
            input: input.map(Into::into),
            field: field.into(),
            name: name.unwrap_or(field).into(),
        }
    }

    /// The indices of its input and its field.
    fn find(&self, inputs: &[&Schema]) -> Result<(usize, usize)> {
        let (wanted, field) = (self.input.as_deref(), &*self.field);
        let named = inputs.iter().enumerate().filter(|(_, input)| {
            wanted.is_none_or(|name| name == input.component() || name == input.stream())
        });
        let mut found = named.clone().filter_map(|(at, it)| Some((at, it.index_of(field).ok()?)));
        let problem = match (found.next(), found.next(), wanted) {
            (Some(only), None, _) => return Ok(only),
            (Some((first, _)), Some(_), _) => format!(
                "several inputs have a field `{field}`; name one, as in `{}:{field}`",
                inputs[first].component()
            ),
            (None, _, Some(name)) if named.clone().next().is_none() => {
                let nearest = names::nearest(name, inputs.iter().map(|it| it.component()));
                format!("it has no input `{name}`; {nearest}")
            }
            (None, ..) => {
                let fields = named.flat_map(|(_, input)| input.fields()).map(String::as_str);
                format!("there is no field `{field}` to select; {}", names::nearest(field, fields))
            }
        };
        Err(Error::unrecoverable(problem))
    }
}

#[derive(Clone)]
struct Plan {
    columns: Vec<Column>,
    is_optional: Vec<bool>,
}

impl Plan {
    fn resolve(&self, inputs: &[&Schema]) -> Result<Join> {
        if inputs.len() < 2 || inputs.len() != self.is_optional.len() {
            return Err(Error::unrecoverable(
                "a join takes its other inputs from `inner` or `left`",
            ));
        }
        let side = |&is_optional| Side { is_optional, kept: Vec::new() };
        let mut sides: Vec<_> = self.is_optional.iter().map(side).collect();
        let (mut columns, mut sources) = (Vec::new(), Vec::new());
        for column in &self.columns {
            let (input, field) = column.find(inputs)?;
            columns.push((input, sides[input].kept.len()));
            sides[input].kept.push(field);
            sources.push(format!("{input}:{}", column.field));
        }
        let senders: Vec<_> = inputs.iter().map(|input| input.component()).collect();
        let description = format!("join of {} for {}", senders.join(" "), sources.join(" "));
        Ok(Join { sides, columns, description })
    }
}

struct Join {
    sides: Vec<Side>,
    /// Each column's side, and its place among what is kept of that side.
    columns: Vec<(usize, usize)>,
    description: String,
}

struct Side {
    is_optional: bool,
    /// The indices of the selected fields.
    kept: Vec<usize>,
}

impl Function for Join {
    type Item = (usize, Vec<Value>);
    type Memo = ();

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn read(
        &self,
        input: usize,
        key: &[ValueRef<'_>],
        tuple: Tuple<'_>,
    ) -> Result<Option<Self::Item>> {
        // The first input's rows then meet no other's, which leaves them to a left join.
        if input > 0 && key.contains(&ValueRef::Null) {
            return Ok(None);
        }
        let kept = self.sides[input].kept.iter().map(|&field| tuple.values()[field].into_owned());
        Ok(Some((input, kept.collect())))
    }

    fn fire(
        &mut self,
        window: Firing<'_, Self::Item>,
        (): &mut (),
        results: &mut Results<'_>,
    ) -> Result {
        let mut rows = vec![Vec::new(); self.sides.len()];
        window.items().for_each(|(_, (side, values))| rows[*side].push(values));
        if self.sides.iter().zip(&rows).any(|(side, rows)| rows.is_empty() && !side.is_optional) {
            return Ok(());
        }
        // Counts through all choices of one row from each side, the last side fastest.
        let (mut chosen, mut joined) = (vec![0; rows.len()], Vec::new());
        loop {
            joined.clear();
            joined.extend(self.columns.iter().map(|&(side, place)| {
                rows[side].get(chosen[side]).map_or(ValueRef::Null, |row| row[place].as_ref())
            }));
            results.emit_around_span(&joined, &[]);
            let Some(side) = (0..rows.len()).rfind(|&side| chosen[side] + 1 < rows[side].len())
            else {
                return Ok(());
            };
            chosen[side] += 1;
            chosen[side + 1..].fill(0);
        }
    }
}
