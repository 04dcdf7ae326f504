//! Operating a cluster from Rust.

use std::io::Read;
use std::path::{self, Path};

use serde::de::DeserializeOwned;

use crate::call::call_leader;
use crate::entry::one_state_dir;
use crate::error::{Context, Error, Result};
use crate::launch::{self, Launch, MARK, Order};
use crate::name::check_name;
use crate::paths::Paths;
use crate::programs::{MAX_PROGRAM_BYTES, ProgramId};
use crate::request::{Change, Request, Submission};
use crate::security::Credentials;
use crate::{
    Config, Description, Program, Rebalance, Savepoint, State, SubmitOptions, Submitted,
    SupervisorDescription, Update, runtime,
};

/// Submits and operates topologies. Each call blocks until the cluster has done what it asks.
/// It needs no async runtime, and works inside one.
///
/// # Errors
/// Every call fails with [`Denied`](crate::ErrorKind::Denied) for a wrong credential, and with
/// [`Unavailable`](crate::ErrorKind::Unavailable) when no nimbus has led for two session time-outs.
///
/// # Examples
/// ```no_run
/// use pampero_cluster::{Client, Program, SubmitOptions};
///
/// let client = Client::open("cluster.toml")?;
/// let program = Program::new("target/release/word-count", ["books/*.txt"]);
/// let options = SubmitOptions { workers: Some(3), ..Default::default() };
/// let name = client.submit(&program, options)?.topology.name;
/// println!("{}", client.wait(&name)?.state);
/// # Ok::<(), pampero_cluster::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Client {
    config: Config,
    credentials: Credentials,
}

impl Client {
    /// Reads a cluster's config file and its key. It connects to nothing yet.
    pub fn open(config: impl AsRef<Path>) -> Result<Self> {
        let config = Config::load(config)?;
        Ok(Self { credentials: Credentials::load(&config.credentials)?, config })
    }

    /// Submits a topology, or resumes one that has ended. Returns when it runs, has finished, or
    /// [waits](State::Waiting) for room. One that fails as it starts is an error.
    pub fn submit(&self, program: &Program, mut options: SubmitOptions) -> Result<Submitted> {
        options.name.iter().try_for_each(|name| check_name(name))?;
        for path in [&mut options.state, &mut options.from].into_iter().flatten() {
            *path = path::absolute(&path)?;
        }
        let (id, contents) = read_program(&program.executable)?;
        let (arguments, working_dir) = (program.arguments.clone(), std::env::current_dir()?);
        let launch =
            Launch { arguments, parallelism: Default::default(), order: Order::Inspect(None) };
        let executable = path::absolute(&program.executable)?;
        let inspection = on_own_thread(async || launch.inspect(&executable, &working_dir).await)?;
        let name = options.name.as_ref().unwrap_or(&inspection.outline.name);
        let state = one_state_dir(inspection.state.clone(), options.state.clone())?;
        let state = state.unwrap_or_else(|| self.config.nimbus.state.join(name));
        let view = Paths::of(&inspection.outline, &working_dir, &state)
            .reading(options.from.clone())
            .view();

        let arguments = launch.arguments;
        let submission =
            Submission { program: id, arguments, working_dir, options, inspection, view };
        let submitted: Submitted =
            self.call(&Request::Submit(Box::new(submission)), Some(&contents))?;
        unless_failed(&submitted.topology).map(|()| submitted)
    }

    /// All topologies, with those that have ended and are not yet purged.
    pub fn list(&self) -> Result<Vec<Description>> {
        self.call(&Request::List, None)
    }

    /// One topology, with its counts as of its last checkpoint.
    pub fn describe(&self, name: &str) -> Result<Description> {
        self.call(&Request::Describe { name: name.to_owned() }, None)
    }

    /// Waits until a topology has ended, however long that takes and whichever nimbus then leads.
    pub fn wait(&self, name: &str) -> Result<Description> {
        self.call(&Request::AwaitEnd { name: name.to_owned() }, None)
    }

    /// Lets a topology's paused spouts go on.
    pub fn activate(&self, name: &str) -> Result<Description> {
        self.call(&Request::SetActive { name: name.to_owned(), active: true }, None)
    }

    /// Pauses a topology's spouts. What is in flight is still processed and checkpointed.
    pub fn deactivate(&self, name: &str) -> Result<Description> {
        self.call(&Request::SetActive { name: name.to_owned(), active: false }, None)
    }

    /// Stops a topology at a checkpoint, and starts it with other numbers of workers or tasks.
    /// It is refused, and the topology runs on, when the cluster has no room for that.
    pub fn rebalance(&self, name: &str, rebalance: Rebalance) -> Result<Description> {
        let Rebalance { workers, parallelism } = rebalance;
        self.redeploy(name, Change { workers, parallelism, ..Change::default() }, None)
    }

    /// Stops a topology at a checkpoint, and starts another executable or other arguments from there.
    /// It is refused, and the topology runs on, when the new graph does not fit the state.
    pub fn update(&self, name: &str, update: Update) -> Result<Description> {
        let (program, contents) =
            update.executable.map(|it| read_program(&it)).transpose()?.unzip();
        let arguments = update.arguments.zip(Some(std::env::current_dir()?));
        let change =
            Change { program, arguments, dropped_state: update.drop_state, ..Change::default() };
        self.redeploy(name, change, contents.as_deref())
    }

    fn redeploy(&self, name: &str, change: Change, program: Option<&[u8]>) -> Result<Description> {
        let description =
            self.call(&Request::Redeploy { name: name.to_owned(), change }, program)?;
        unless_failed(&description).map(|()| description)
    }

    /// Takes a checkpoint and copies it to a folder on the topology's host, by default beside its state.
    pub fn savepoint(&self, name: &str, to: Option<&Path>) -> Result<Savepoint> {
        let to = to.map(path::absolute).transpose()?;
        self.call(&Request::Savepoint { name: name.to_owned(), to }, None)
    }

    /// Stops a topology at a checkpoint, or without one after `patience_seconds`, and returns when its
    /// workers have gone. Its state stays.
    pub fn kill(&self, name: &str, patience_seconds: u32) -> Result<Description> {
        self.call(&Request::Kill { name: name.to_owned(), patience_seconds }, None)
    }

    /// Deletes the state of a topology that has ended, and takes it off the list.
    /// It is refused while the last checkpoint covers output that may not be committed.
    pub fn purge(&self, name: &str) -> Result<Description> {
        self.call(&Request::Purge { name: name.to_owned(), keep_state: false, force: false }, None)
    }

    /// As [`purge`](Self::purge), even if output that is not yet committed is lost by it.
    pub fn force_purge(&self, name: &str) -> Result<Description> {
        self.call(&Request::Purge { name: name.to_owned(), keep_state: false, force: true }, None)
    }

    /// Takes a topology that has ended off the list, and leaves its state alone.
    pub fn forget(&self, name: &str) -> Result<Description> {
        self.call(&Request::Purge { name: name.to_owned(), keep_state: true, force: false }, None)
    }

    /// The live supervisors.
    pub fn supervisors(&self) -> Result<Vec<SupervisorDescription>> {
        self.call(&Request::Supervisors, None)
    }

    /// Moves a supervisor's workers elsewhere, and gives it no more until [`undrain`](Self::undrain).
    pub fn drain(&self, supervisor: &str) -> Result<Vec<SupervisorDescription>> {
        self.call(&Request::Drain { supervisor: supervisor.to_owned(), drained: true }, None)
    }

    /// Lets a drained supervisor take workers again.
    pub fn undrain(&self, supervisor: &str) -> Result<Vec<SupervisorDescription>> {
        self.call(&Request::Drain { supervisor: supervisor.to_owned(), drained: false }, None)
    }

    fn call<T: DeserializeOwned + Send>(
        &self,
        request: &Request,
        program: Option<&[u8]>,
    ) -> Result<T> {
        on_own_thread(async || call_leader(&self.config, &self.credentials, request, program).await)
    }
}

fn read_program(executable: &Path) -> Result<(ProgramId, Vec<u8>)> {
    if launch::was_launched() {
        return Err(Error::invalid(
            "a program that is being submitted cannot submit; call `serve_launch` first",
        ));
    }
    let mut contents = Vec::new();
    let read = std::fs::File::open(executable)
        .and_then(|it| it.take(MAX_PROGRAM_BYTES + 1).read_to_end(&mut contents));
    let file = executable.display();
    if read.context(&file)? as u64 > MAX_PROGRAM_BYTES {
        return Err(Error::invalid(format_args!(
            "{file} is over the limit of 1 GiB for a program"
        )));
    }
    if memchr::memmem::find(&contents, MARK.as_bytes()).is_none() {
        return Err(Error::invalid(format_args!(
            "{file} is no Pampero program: its `main` must call `pampero::cluster::main`"
        )));
    }
    Ok((ProgramId::of(&contents), contents))
}

fn unless_failed(topology: &Description) -> Result<()> {
    let Description { name, state: State::Failed, reason, .. } = topology else { return Ok(()) };
    Err(Error::failed(format_args!(
        "`{name}` has failed: {}",
        reason.as_deref().unwrap_or_default()
    )))
}

/// A runtime cannot be started on a thread that is in another.
fn on_own_thread<T: Send>(work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| scope.spawn(|| runtime::block_on(work())).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
