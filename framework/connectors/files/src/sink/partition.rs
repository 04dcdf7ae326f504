//! Making a safe folder of whatever a partitioner returns.

use pampero_core::{Error, Result};

const MAX_NAME_BYTES: usize = 255;
const MAX_FOLDER_BYTES: usize = 1024;

/// A folder under the root that Hive and Spark do not take for hidden. No two partitions share one.
pub(super) fn folder_for(partition: &str) -> Result<String> {
    if partition.is_empty() {
        return Ok(String::new());
    }
    let names: Vec<_> = partition.split('/').map(escape).collect();
    let folder = names.join("/");
    if folder.len() > MAX_FOLDER_BYTES || names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(Error::reject(format_args!(
            "its partition is too long: the limits are {MAX_NAME_BYTES} bytes for a folder's name \
             and {MAX_FOLDER_BYTES} for the path"
        )));
    }
    Ok(folder)
}

fn escape(name: &str) -> String {
    // No other name gives a bare percent sign.
    let mut escaped = String::from(if name.is_empty() { "%" } else { "" });
    for (at, letter) in name.char_indices() {
        let hides = at == 0 && matches!(letter, '.' | '_');
        if hides || letter.is_ascii_control() || matches!(letter, '%' | ':' | '\\') {
            escaped += &format!("%{:02X}", letter as u8);
        } else {
            escaped.push(letter);
        }
    }
    escaped
}
