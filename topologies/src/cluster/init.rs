//! `pampero init`: a new cluster's config and key.

use std::fs;
use std::path::PathBuf;

use pampero::cluster::command_line::ClusterFlags;
use pampero::cluster::security::Credentials;
use pampero::cluster::{AnyError, Config};

const DEFAULT_ZOOKEEPER: &str = "127.0.0.1:2181";

/// Make a new cluster's key, and its config file if there is none
#[derive(clap::Args)]
#[group(id = "init")]
pub(crate) struct Args {
    /// ZooKeeper's servers, for a new config file [default: 127.0.0.1:2181]
    #[arg(long, value_name = "HOST:PORT,...")]
    zookeeper: Option<String>,
    /// The folder for the config file, unless --cluster is absolute
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    flags: ClusterFlags,
}

pub(super) fn run(args: &Args) -> Result<(), AnyError> {
    let file = std::path::absolute(args.dir.join(&args.flags.cluster))?;
    let (name, folder) = (file.display(), file.parent().unwrap_or(&file));
    if !file.exists() {
        let text = config_text(args.zookeeper.as_deref().unwrap_or(DEFAULT_ZOOKEEPER));
        Config::parse(&text, folder)?;
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, text));
        written.map_err(|error| format!("cannot write {name}: {error}"))?;
    } else if args.zookeeper.is_some() {
        return Err(format!("{name} exists already; set `zookeeper` there").into());
    }
    let credentials = Config::load(&file)?.credentials;
    Credentials::create(&credentials)?;
    let made = serde_json::json!({ "config": file, "credentials": credentials });
    let text = format!(
        "The config is {name}, and the key is in {}.\n\
         Copy both to every host, and start `pampero nimbus` and `pampero supervisor`.",
        credentials.display()
    );
    Ok(args.flags.print(&made, text)?)
}

/// The least that a config file holds.
pub(super) fn config_text(zookeeper: &str) -> String {
    format!(
        "# Relative paths in this file are relative to its folder.\nzookeeper = {zookeeper:?}\n"
    )
}
