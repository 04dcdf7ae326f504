//! `pampero dev-cluster`: a whole cluster of real processes on this machine.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use pampero::cluster::security::{CredentialError, Credentials};
use pampero::cluster::{AnyError, Client, Config, ErrorKind, end_workers};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{dev_zookeeper, init};
use crate::terminal;

const START_LIMIT: Duration = Duration::from_secs(60);

/// Run ZooKeeper, nimbus and supervisors on this machine, until Ctrl-C
#[derive(clap::Args)]
#[group(id = "dev-cluster")]
pub(crate) struct Args {
    /// The folder for its config, state and logs; using it again resumes
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// How many supervisors to start
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=64))]
    supervisors: u8,
    /// Use this ZooKeeper, and start none
    #[arg(long, value_name = "HOST:PORT")]
    zookeeper: Option<String>,
    /// When it is ready, print its config file and its processes as JSON
    #[arg(long)]
    json: bool,
}

/// Each process ends when its standard input closes, so they all go with this one, however it goes.
struct Processes {
    dir: PathBuf,
    children: Vec<(String, Child)>,
    supervisors: Vec<Config>,
}

pub(super) fn run(args: &Args) -> Result<(), AnyError> {
    let open = || {
        fs::create_dir_all(&args.dir)
            .and_then(|()| Ok((args.dir.canonicalize()?, File::open(&args.dir)?)))
    };
    let (dir, lock) =
        open().map_err(|error| format!("cannot use {}: {error}", args.dir.display()))?;
    lock.try_lock().map_err(|_| format!("another dev-cluster is using {}", dir.display()))?;
    let ready = dir.join("cluster.toml");
    if ready.exists() && !dir.join("nimbus.toml").exists() {
        return Err(format!(
            "{} belongs to another cluster; choose another --dir",
            ready.display()
        )
        .into());
    }
    _ = fs::remove_file(&ready);

    let mut processes = Processes { dir, children: Vec::new(), supervisors: Vec::new() };
    let config = processes.start_all(args)?;
    processes.wait_until_ready(&Client::open(&config)?)?;
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    // A link appears whole, so whoever waits for the file never reads half of it.
    fs::hard_link(&config, &ready)?;
    if args.json {
        let pids = processes.children.iter().map(|(name, child)| (name.clone(), child.id().into()));
        terminal::print(
            serde_json::json!({ "config": ready, "processes": serde_json::Map::from_iter(pids) }),
        )?;
    } else {
        let (supervisors, config) = (args.supervisors, ready.display());
        terminal::print(format_args!(
            "Ready, with {supervisors} supervisors. Use --cluster {config}; Ctrl-C ends it."
        ))?;
    }
    signals.forever().next();
    Ok(fs::remove_file(ready)?)
}

impl Processes {
    /// Returns nimbus's config file.
    fn start_all(&mut self, args: &Args) -> Result<PathBuf, AnyError> {
        let zookeeper = match &args.zookeeper {
            Some(address) => address.clone(),
            None => {
                let (command, address) = dev_zookeeper::command(&self.dir.join("zookeeper"))?;
                self.start("zookeeper", command)?;
                address
            }
        };
        let mut config = Config::parse(&init::config_text(&zookeeper), &self.dir)?;
        let credentials = match Credentials::load(&config.credentials) {
            Err(CredentialError::Missing(_)) => Credentials::create(&config.credentials)?,
            loaded => loaded?,
        };
        // Several may share one ZooKeeper, so each has a root that follows from its key.
        let key_id = credentials.zookeeper().acl_id();
        let key_id: String =
            key_id.chars().rev().filter(char::is_ascii_alphanumeric).take(12).collect();
        config.root = format!("/pampero-dev-{key_id}");
        config.listen = Some(std::net::Ipv4Addr::LOCALHOST.into());
        (config.nimbus.port, config.supervisor.port) = (0, 0);

        for number in 1..=args.supervisors {
            let (mut config, name) = (config.clone(), format!("supervisor-{number}"));
            config.supervisor.dir = self.dir.join(&name);
            config.supervisor.name = Some(name.clone());
            self.start_daemon("supervisor", &name, &config)?;
            self.supervisors.push(config);
        }
        self.start_daemon("nimbus", "nimbus", &config)
    }

    fn start_daemon(
        &mut self,
        role: &str,
        name: &str,
        config: &Config,
    ) -> Result<PathBuf, AnyError> {
        let file = self.dir.join(format!("{name}.toml"));
        fs::write(&file, config.to_toml()?)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args([role, "--tethered", "--cluster"]).arg(&file);
        self.start(name, command).map(|()| file)
    }

    fn start(&mut self, name: &str, mut command: Command) -> Result<(), AnyError> {
        let log = File::create(log_of(&self.dir, name))?;
        command.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        self.children.push((name.to_owned(), command.spawn()?));
        Ok(())
    }

    fn wait_until_ready(&mut self, client: &Client) -> Result<(), AnyError> {
        let deadline = Instant::now() + START_LIMIT;
        loop {
            // Registrations of an earlier run may not have timed out yet.
            let is_ours = |pid: u32| self.children.iter().any(|(_, child)| child.id() == pid);
            let up =
                client.supervisors().map(|all| all.iter().filter(|it| is_ours(it.pid)).count());
            for (name, child) in &mut self.children {
                if child.try_wait()?.is_some() {
                    let log = fs::read_to_string(log_of(&self.dir, name))?;
                    return Err(format!(
                        "{name} has ended: {}",
                        log.lines().last().unwrap_or_default()
                    )
                    .into());
                }
            }
            let is_late = Instant::now() > deadline;
            let has_own_zookeeper = self.children.len() > self.supervisors.len() + 1;
            match up {
                Ok(up) if up == self.supervisors.len() => return Ok(()),
                Ok(_) if is_late => {
                    return Err(
                        format!("not all is up; see the logs in {}", self.dir.display()).into()
                    );
                }
                Err(error)
                    if is_late || !has_own_zookeeper || error.kind() != ErrorKind::Unavailable =>
                {
                    return Err(error.into());
                }
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}

impl Drop for Processes {
    /// ZooKeeper was first and goes last, so that the others can close their sessions.
    fn drop(&mut self) {
        for (_, child) in self.children.iter_mut().rev() {
            _ = child.wait();
        }
        // A supervisor that was killed has left its workers behind.
        self.supervisors.iter().for_each(|config| _ = end_workers(config));
    }
}

fn log_of(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("{name}.log"))
}
