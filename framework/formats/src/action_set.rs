//! The actions that a job looks for.

use std::fmt;
use std::str::FromStr;

/// The actions that the shop logs, in their canonical spelling.
pub const SHOP_ACTIONS: [&str; 12] = [
    "Register",
    "Login",
    "View",
    "Click",
    "Double_Click",
    "Buy",
    "Shopping_Car",
    "Add",
    "Edit",
    "Delete",
    "Comment",
    "Logout",
];

/// A set of action names, matched in any ASCII letter case. The default is Buy and Shopping_Car.
///
/// One of the [`SHOP_ACTIONS`] takes the shop's spelling; any other name keeps the one given. Names
/// are kept sorted, so sets with the same members are equal and display alike: `Buy,Shopping_Car`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionSet(Vec<Box<str>>);

/// A list of actions that names none.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no action is named; give a list such as Buy,Shopping_Car")]
pub struct ActionSetError;

impl ActionSet {
    /// The set of these names. Blank and repeated ones are dropped.
    ///
    /// # Errors
    ///
    /// If no name is left.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, ActionSetError> {
        let canonical = |name: &str| Box::from(shop_spelling(name.as_bytes()).unwrap_or(name));
        let mut names: Vec<Box<str>> =
            names.into_iter().map(|name| canonical(name.as_ref().trim())).collect();
        names.retain(|name| !name.is_empty());
        names.sort_by_cached_key(|name| name.to_ascii_lowercase());
        names.dedup_by(|one, other| one.eq_ignore_ascii_case(other));
        if names.is_empty() { Err(ActionSetError) } else { Ok(Self(names)) }
    }

    /// The canonical spelling of `action`, if it is in the set.
    #[inline]
    pub fn find(&self, action: &[u8]) -> Option<&str> {
        self.position(action).map(|index| &*self.0[index])
    }

    /// The place of `action` among [`ActionSet::names`], if it is in the set.
    #[inline]
    pub fn position(&self, action: &[u8]) -> Option<usize> {
        self.0.iter().position(|name| name.as_bytes().eq_ignore_ascii_case(action))
    }

    /// The canonical names, in alphabetical order.
    pub fn names(&self) -> &[Box<str>] {
        &self.0
    }
}

pub(crate) fn shop_spelling(action: &[u8]) -> Option<&'static str> {
    SHOP_ACTIONS.into_iter().find(|name| name.as_bytes().eq_ignore_ascii_case(action))
}

impl Default for ActionSet {
    fn default() -> Self {
        Self(vec!["Buy".into(), "Shopping_Car".into()])
    }
}

impl FromStr for ActionSet {
    type Err = ActionSetError;

    fn from_str(list: &str) -> Result<Self, ActionSetError> {
        Self::new(list.split(','))
    }
}

impl fmt::Display for ActionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join(","))
    }
}
