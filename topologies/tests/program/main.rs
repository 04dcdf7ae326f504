//! The real `pampero` program, driven as a user would.

mod access;
mod actions;
mod arguments;
mod crashes;
mod directory;
mod following;
mod keep_days;
mod logs;
mod sandbox;
mod stores;
