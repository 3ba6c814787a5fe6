//! What the clients do: reads and updates of a few names, leases, and changes of the members.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use name_server::naming_core::service::Caching;
use name_server::naming_core::{self, Binding};
use name_server::{Address, Client, ClientConfig, Error, Record, Role, Update};
use porcupine_rs::Operation;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::sleep;

use crate::history::{Action, Registers, Step};
use crate::run::{FAULTS_END, Failure, WORKERS};
use crate::world::{MACHINES, SERVERS, address, count, elapsed};

const KEYS: usize = 4;
const LEASE: Duration = Duration::from_secs(2);

/// How long the group may take to work again, once the faults have ended.
const TIME_TO_RECOVER: Duration = Duration::from_secs(30);

/// What the clients share with the faults and the check.
#[derive(Default)]
pub(crate) struct Journal {
    pub(crate) history: RefCell<Vec<Operation<Registers>>>,
    /// Orders calls and returns, of which many fall into one step of virtual time.
    ticks: Cell<i64>,
    /// When each server was started.
    pub(crate) starts: RefCell<Vec<Duration>>,
    working_clients: Cell<usize>,
    is_traced: bool,
}

impl Journal {
    pub(crate) fn new(working_clients: usize, is_traced: bool) -> Self {
        Self { working_clients: working_clients.into(), is_traced, ..Self::default() }
    }

    fn tick(&self) -> i64 {
        self.ticks.replace(self.ticks.get() + 1)
    }

    pub(crate) fn trace(&self, what: std::fmt::Arguments<'_>) {
        if self.is_traced {
            eprintln!("{:7.3} {what}", elapsed().as_secs_f64());
        }
    }
}

/// Works on the names until the faults have ended, and then until a write and a read have succeeded.
pub(crate) async fn work(
    id: u32,
    mut rng: StdRng,
    is_stale: bool,
    journal: Rc<Journal>,
) -> Result<(), Failure> {
    // A stale reader keeps to its first server, which must not be the same for all.
    let rotated = client((0..SERVERS).map(|it| (it + id as usize - 1) % SERVERS))?;
    let client = client(0..SERVERS)?;
    let reader = if is_stale { rotated.stale() } else { client.clone() };
    let (mut has_written, mut has_read) = (false, false);
    for value in id * 1_000_000.. {
        sleep(Duration::from_millis(rng.random_range(0..60))).await;
        let (key, call_time, is_late) =
            (rng.random_range(0..KEYS), journal.tick(), elapsed() > FAULTS_END);
        let (name, address) = (format!("/key-{key}"), to_address(value));
        let update = Update::new();
        // The last one only reads, so no write keeps it from asking a primary that is cut off.
        let choices = if id as usize == WORKERS && !is_late { 0..50 } else { 0..100 };
        let (action, outcome) = match rng.random_range(choices) {
            0..50 => {
                let reader = if rng.random_ratio(1, 8) && !is_stale {
                    reader.fresh()
                } else {
                    reader.clone()
                };
                let outcome = refused_as_none(reader.resolve(&name).await);
                (
                    Action::Read(outcome.as_ref().ok().and_then(|it| value_of(it.as_ref()?))),
                    outcome.map(drop),
                )
            }
            50..75 => (
                Action::Write(value),
                client.update(update.rebind(&name, address)?).await.map(drop),
            ),
            75..77 => (
                Action::Write(value),
                client.import("/", long_update(id)?.rebind(&name, address)?).await,
            ),
            77..90 => {
                let outcome = refused_as_none(client.bind(&name, address).await);
                (Action::Bind(value, outcome.as_ref().ok().map(Option::is_some)), outcome.map(drop))
            }
            _ => {
                let outcome = refused_as_none(client.unbind(&name).await);
                (Action::Unbind(outcome.as_ref().ok().map(Option::is_some)), outcome.map(drop))
            }
        };
        journal.trace(format_args!("client {id}: {name} {action:?} {outcome:?}"));
        let (is_read, op) = (matches!(action, Action::Read(_)), Step { key, action });
        let (what, return_time) = match outcome {
            Ok(()) if is_read => ("reads", Some(journal.tick())),
            Ok(()) => ("updates", Some(journal.tick())),
            Err(Error::OutcomeUnknown) => ("updates with an unknown outcome", Some(i64::MAX)),
            // Nothing was changed, so a later read of its value is a violation.
            Err(Error::Unavailable(_)) => ("requests that found no server", None),
            Err(error) => return Err(error.into()),
        };
        count(what);
        let operation = |return_time| Operation {
            client_id: Some(id),
            call_time,
            return_time,
            op,
            metadata: None,
        };
        journal.history.borrow_mut().extend(return_time.map(operation));
        has_read |= is_late && what == "reads";
        has_written |= is_late && what == "updates";
        if has_read && has_written {
            break;
        } else if elapsed() > FAULTS_END + TIME_TO_RECOVER {
            return Err(Failure::NoRecovery("a client gets no answers"));
        }
    }
    journal.working_clients.set(journal.working_clients.get() - 1);
    Ok(())
}

/// Binds one name after another under a lease, and checks that each ends, but not early.
pub(crate) async fn lease(journal: Rc<Journal>) -> Result<(), Failure> {
    let client = client(0..SERVERS)?;
    for number in (0..).take_while(|_| elapsed() < FAULTS_END) {
        let (name, start) = (format!("/lease-{number}"), elapsed());
        if client
            .update(Update::new().bind(&name, to_address(0))?.lease(&name, LEASE)?)
            .await
            .is_err()
        {
            continue;
        }
        while !client.resolve(&name).await.is_err_and(|it| it.is_not_found()) {
            if elapsed() > FAULTS_END + TIME_TO_RECOVER {
                return Err(Failure::NoRecovery("a lease does not end"));
            }
            sleep(Duration::from_millis(100)).await;
        }
        // A majority that has all restarted has only its wall clocks to measure the gap with.
        let restarts = journal
            .starts
            .borrow()
            .iter()
            .filter(|&&at| at + LEASE > start && at > LEASE / 4)
            .count();
        let has_stepped = MACHINES.state().counts.contains_key("clock steps");
        if elapsed() < start + LEASE && !(restarts > 1 && has_stepped) {
            return Err(Failure::ShortLease(name, elapsed().saturating_sub(start)));
        }
        count("leases");
    }
    journal.working_clients.set(journal.working_clients.get() - 1);
    Ok(())
}

/// Adds and removes members at random. In the end it checks that all members hold the same.
pub(crate) async fn administer(
    mut rng: StdRng,
    changes_members: bool,
    journal: Rc<Journal>,
) -> Result<(), Failure> {
    let admin = client(0..SERVERS)?;
    while changes_members && elapsed() < FAULTS_END {
        sleep(Duration::from_millis(rng.random_range(200..2500))).await;
        let (server, all) = (address(rng.random_range(0..SERVERS)), admin.status().await);
        let Some(primary) =
            all.into_iter().filter_map(|it| it.1.ok()).find(|it| it.role == Role::Primary)
        else {
            continue;
        };
        let removes = primary.members.contains(&server) && primary.members.len() > 2;
        let outcome = if removes {
            admin.remove_member(server.clone()).await
        } else {
            admin.add_member(server.clone()).await
        };
        journal.trace(format_args!("{server}: removed {removes}: {outcome:?}"));
        if outcome.is_ok() && removes == primary.members.contains(&server) {
            count("changes of members");
        }
    }
    while journal.working_clients.get() > 0 || !agree(&admin).await? {
        if elapsed() > FAULTS_END + 2 * TIME_TO_RECOVER {
            return Err(Failure::NoRecovery("the members do not catch up"));
        }
        sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// Whether all members are at one revision. They must then have the same entries.
async fn agree(admin: &Client) -> Result<bool, Failure> {
    let all: Vec<_> = admin.status().await.into_iter().filter_map(|it| it.1.ok()).collect();
    let Some(primary) = all.iter().find(|it| it.role == Role::Primary) else { return Ok(false) };
    let mut copies = Vec::new();
    for server in (0..SERVERS).filter(|&it| primary.members.contains(&address(it))) {
        let is_level =
            all.iter().any(|it| it.address == address(server) && it.revision == primary.revision);
        match client([server])?.stale().list("/").await {
            Ok(copy) if is_level && copy.revision == primary.revision => copies.push(copy),
            _ => return Ok(false),
        }
    }
    if copies.windows(2).any(|pair| pair[0] != pair[1]) { Err(Failure::Diverged) } else { Ok(true) }
}

fn client(servers: impl IntoIterator<Item = usize>) -> Result<Client, Error> {
    let mut config = ClientConfig::new(servers.into_iter().map(address));
    (config.caching, config.timeout) = (Caching::None, Duration::from_secs(2));
    Client::new(config)
}

/// An update that an import stages in several parts.
fn long_update(client: u32) -> Result<Update, naming_core::Error> {
    let binding = Binding::Object((0..1100).map(to_address).collect());
    let name = |part| format!("/long-{client}-{part}");
    Update::new().rebind_to(name(0), binding.clone())?.rebind_to(name(1), binding)
}

fn refused_as_none<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    use naming_core::Error::{AlreadyBound, NotFound};
    match outcome {
        Err(Error::Refused(NotFound { .. } | AlreadyBound { .. })) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn to_address(value: u32) -> Address {
    value.to_string().parse().expect("a number is an address")
}

fn value_of(record: &Record) -> Option<u32> {
    record.addresses().first()?.as_str().parse().ok()
}
