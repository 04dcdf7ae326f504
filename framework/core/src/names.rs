//! Messages for names that do not exist.

/// The end of a message about an unknown name: the nearest valid one, or that there is none.
pub(crate) fn nearest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    match valid.into_iter().min_by_key(|name| strsim::damerau_levenshtein(wrong, name)) {
        Some(name) => format!("the nearest is `{name}`"),
        None => "none is declared".to_owned(),
    }
}

pub(crate) fn owned(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}
