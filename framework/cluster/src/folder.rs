//! A daemon's own folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use pampero_core::Storage;

use crate::error::{Context, Result};
use crate::name::unique_name;

/// Makes a daemon's folder, which holds arguments and so may hold passwords, its owner's alone.
pub(crate) fn make_private_folder(folder: &Path) -> Result<()> {
    let made = fs::create_dir_all(folder);
    let private = fs::Permissions::from_mode(0o700);
    made.and_then(|()| fs::set_permissions(folder, private)).context(folder.display())
}

/// The id of a daemon's storage, which is made up when it is first asked for.
pub(crate) fn identity_of(storage: &dyn Storage) -> Result<String> {
    const IDENTITY: &str = "identity";
    if storage.length(IDENTITY)?.is_none() {
        let identity = unique_name();
        let mut file = storage.create(&identity)?;
        file.write_all(identity.as_bytes()).and_then(|()| file.sync())?;
        // A standby that shares the storage may have been first.
        storage.rename(&identity, IDENTITY).or_else(|_| storage.remove(&identity))?;
    }
    Ok(std::io::read_to_string(storage.open(IDENTITY, 0)?)?)
}
