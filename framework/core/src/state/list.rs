//! State that belongs to a task rather than to a key.

use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;

/// Managed state without a key, from [`Task::list`](crate::Task::list).
pub struct TaskList<T>(pub(super) Rc<RefCell<Vec<T>>>);

impl<T> TaskList<T> {
    /// The items.
    pub fn get(&self) -> Ref<'_, Vec<T>> {
        self.0.borrow()
    }

    /// The items, to change them.
    pub fn get_mut(&mut self) -> RefMut<'_, Vec<T>> {
        self.0.borrow_mut()
    }
}
