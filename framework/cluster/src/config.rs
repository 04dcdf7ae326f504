//! The one config file, which daemons and commands share.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::name::check_name;

/// The contents of `cluster.toml`. Only `zookeeper` is required, and unknown keys are refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// ZooKeeper's servers: `HOST:PORT,HOST:PORT`.
    pub zookeeper: String,
    /// The ZooKeeper node under which this cluster keeps everything.
    #[serde(default = "default_root")]
    pub root: String,
    /// How long a process may be silent before it counts as lost.
    #[serde(default = "default_session_timeout")]
    pub session_timeout_seconds: u32,
    /// The folder that `pampero init` made.
    #[serde(default = "default_credentials")]
    pub credentials: PathBuf,
    /// The address that daemons and workers listen on. By default it is loopback when ZooKeeper is on
    /// loopback, and otherwise every interface.
    pub listen: Option<IpAddr>,
    /// The name or address by which other hosts reach this one. By default it is `listen`, or the
    /// host's name when that is every interface.
    pub advertise: Option<String>,
    /// The `[nimbus]` table.
    #[serde(default)]
    pub nimbus: NimbusConfig,
    /// The `[supervisor]` table.
    #[serde(default)]
    pub supervisor: SupervisorConfig,
}

/// What only nimbus reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NimbusConfig {
    /// Its control port. With 0 the system picks one.
    pub port: u16,
    /// The folder for uploaded programs and their arguments. Standbys must share it.
    pub storage: PathBuf,
    /// The folder, on supervisors' hosts, under which each topology's state is kept by default.
    pub state: PathBuf,
}

/// What only a supervisor reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SupervisorConfig {
    /// The name of its machine. By default it is the system's host name.
    pub host: Option<String>,
    /// Its own name, by default the host's. Supervisors that share a machine need one each.
    pub name: Option<String>,
    /// Its control port. With 0 the system picks one.
    pub port: u16,
    /// The first and last port for its workers. By default the system picks them.
    pub worker_ports: Option<(u16, u16)>,
    /// The folder for fetched programs, work folders and workers' logs.
    pub dir: PathBuf,
    /// The most workers that it runs.
    pub slots: u32,
    /// The cores that it offers, by default all.
    pub cpus: Option<f64>,
    /// The memory that it offers, by default all.
    pub memory_mib: Option<u64>,
    /// How long a worker may show no sign of life before it is restarted.
    pub frozen_worker_seconds: u32,
    /// How long a task may stay inside one call of a component before its worker is restarted.
    pub stuck_task_seconds: u32,
    /// The size at which a worker's log is rotated.
    pub log_kib: u64,
    /// How many rotated logs are kept for each worker.
    pub logs_kept: u32,
}

fn default_root() -> String {
    "/pampero".to_owned()
}

fn default_session_timeout() -> u32 {
    6
}

fn default_credentials() -> PathBuf {
    "credentials".into()
}

impl Default for NimbusConfig {
    fn default() -> Self {
        Self { port: 6627, storage: "nimbus".into(), state: "state".into() }
    }
}

impl Default for SupervisorConfig {
    fn default() -> Self {
        Self {
            host: None,
            name: None,
            port: 6628,
            worker_ports: None,
            dir: "supervisor".into(),
            slots: 4,
            cpus: None,
            memory_mib: None,
            frozen_worker_seconds: 10,
            stuck_task_seconds: 300,
            log_kib: 10 * 1024,
            logs_kept: 4,
        }
    }
}

impl Config {
    /// Reads a config file. Relative paths in it are relative to its folder.
    ///
    /// # Errors
    /// When it cannot be read, or has an unknown key or a value that cannot be right.
    pub fn load(file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        let load = || {
            let text = std::fs::read_to_string(file)?;
            Self::parse(&text, file.canonicalize()?.parent().unwrap_or(Path::new("/")))
        };
        load().context(format_args!("the cluster's config {}", file.display()))
    }

    /// Reads the text of a config file that lies in `folder`.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let mut config: Self = toml::from_str(text).map_err(Error::invalid)?;
        config.check()?;
        let Self { credentials, nimbus, supervisor, .. } = &mut config;
        for path in [credentials, &mut nimbus.storage, &mut nimbus.state, &mut supervisor.dir] {
            *path = folder.join(&path);
        }
        Ok(config)
    }

    /// The text of a config file with these settings.
    ///
    /// # Errors
    /// When a path is not UTF-8.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(Error::invalid)
    }

    fn check(&self) -> Result<()> {
        let require =
            |holds: bool, rule: &str| holds.then_some(()).ok_or_else(|| Error::invalid(rule));
        let has_port = |server: &str| {
            server.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        };
        let supervisor = &self.supervisor;
        require(self.zookeeper.split(',').all(has_port), "`zookeeper` must be HOST:PORT,...")?;
        require(self.root.starts_with('/'), "`root` must begin with `/`")?;
        self.root[1..].split('/').try_for_each(check_name).context("`root`")?;
        require(self.session_timeout_seconds >= 1, "`session_timeout_seconds` must be 1 or more")?;
        require(supervisor.slots >= 1, "`slots` must be 1 or more")?;
        let has_cpus = supervisor.cpus.is_none_or(|cpus| cpus > 0.0 && cpus.is_finite());
        require(has_cpus, "`cpus` must be more than 0")?;
        let has_ports = supervisor.worker_ports.is_none_or(|(low, high)| 0 < low && low <= high);
        require(has_ports, "`worker_ports` must be [FIRST, LAST]")?;
        require(
            supervisor.frozen_worker_seconds >= 3,
            "`frozen_worker_seconds` must be 3 or more",
        )?;
        require(supervisor.stuck_task_seconds >= 1, "`stuck_task_seconds` must be 1 or more")?;
        require(supervisor.log_kib >= 1, "`log_kib` must be 1 or more")?;
        require((1..=100).contains(&supervisor.logs_kept), "`logs_kept` must be 1 to 100")?;
        supervisor.host.iter().chain(&supervisor.name).try_for_each(|name| check_name(name))
    }

    pub(crate) fn session_timeout(&self) -> Duration {
        Duration::from_secs(self.session_timeout_seconds.into())
    }

    /// A cluster whose ZooKeeper is on loopback has no other hosts, so it opens no port to them.
    pub(crate) fn listen_address(&self) -> IpAddr {
        let is_local = |server: &str| {
            ["localhost:", "127.", "[::1]:"].iter().any(|start| server.starts_with(start))
        };
        let is_one_host = self.zookeeper.split(',').all(is_local);
        let default = if is_one_host { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        self.listen.unwrap_or(default.into())
    }

    /// The `HOST` of the `HOST:PORT` that others connect to.
    pub(crate) fn advertised_host(&self) -> String {
        let host = self.advertise.clone().unwrap_or_else(|| match self.listen_address() {
            address if address.is_unspecified() => system_host_name(),
            address => address.to_string(),
        });
        if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host }
    }
}

pub(crate) fn system_host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text, Path::new("/etc/pampero"))
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let config = parse("zookeeper = 'a:1'\r\n[supervisor]\r\ndir = '/var/work'\r\n").unwrap();
        assert_eq!(config.credentials, Path::new("/etc/pampero/credentials"));
        assert_eq!(config.supervisor.dir, Path::new("/var/work"));
        assert_eq!(parse(&config.to_toml().unwrap()).unwrap(), config);
    }

    #[test]
    fn a_wrong_key_or_value_is_named() {
        for (text, named) in [
            ("zookeeper = 'a:1'\n[supervisor]\nslot = 2", "unknown field `slot`"),
            ("zookeeper = 'a:1'\n[nimbuss]", "unknown field `nimbuss`"),
            ("zookeeper = 'a:1'\n[supervisor]\nslots = 0", "`slots`"),
            ("zookeeper = 'a:1'\nroot = '/a/../b'", "`root`"),
            ("zookeeper = 'a'", "HOST:PORT"),
            ("", "missing field `zookeeper`"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn only_a_cluster_of_several_hosts_listens_beyond_loopback() {
        let local = parse("zookeeper = 'localhost:2181'").unwrap();
        assert!(local.listen_address().is_loopback());
        assert_eq!(local.advertised_host(), "127.0.0.1");

        let spread = parse("zookeeper = 'zk1:2181'\nadvertise = 'fd00::7'").unwrap();
        assert!(spread.listen_address().is_unspecified());
        assert_eq!(spread.advertised_host(), "[fd00::7]");
    }
}
