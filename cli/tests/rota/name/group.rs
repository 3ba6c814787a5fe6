//! Servers, each a process behind a relay, so that it keeps its address and can be cut off.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use name_server::{Address, Client, ClientConfig, Role, ServerAddress, Status};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::process::{Process, finish, rota};
use crate::relay::Relay;

pub(crate) struct Group {
    pub(crate) members: Vec<Member>,
    pub(crate) flags: String,
    folder: TempDir,
}

pub(crate) struct Member {
    pub(crate) process: Option<Process>,
    pub(crate) relay: Relay,
    /// The group, as it is told at each start, unless this is empty.
    pub(crate) listed: String,
}

pub(crate) fn at(text: impl AsRef<str>) -> Address {
    text.as_ref().parse().unwrap()
}

/// Tries until `attempt` gives something.
pub(crate) async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(start.elapsed() < Duration::from_mins(1), "it never came true");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// One that keeps no cache, and outwaits an election on a busy machine.
pub(crate) fn patient(servers: impl IntoIterator<Item = ServerAddress>) -> ClientConfig {
    let mut config = ClientConfig::new(servers);
    config.caching = name_server::naming_core::service::Caching::None;
    config.timeout = Duration::from_secs(30);
    config
}

impl Group {
    pub(crate) fn start(size: usize, flags: &str) -> Self {
        let mut group = Self::planned(size);
        group.start_all(flags);
        group
    }

    /// It has addresses, and does not run yet.
    pub(crate) fn planned(size: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut group = Self { members: Vec::new(), flags: String::new(), folder };
        group.plan(size);
        group
    }

    /// Adds members that do not run yet.
    pub(crate) fn plan(&mut self, count: usize) {
        let first = self.members.len();
        let member = |_| Member { process: None, relay: Relay::new(), listed: String::new() };
        self.members.extend((0..count).map(member));
        let listed = self.list();
        self.members[first..].iter_mut().for_each(|member| member.listed.clone_from(&listed));
    }

    pub(crate) fn start_all(&mut self, flags: &str) {
        flags.clone_into(&mut self.flags);
        (0..self.members.len()).for_each(|index| self.run(index));
    }

    pub(crate) fn run(&mut self, index: usize) {
        let (data, log) = (self.data(index), self.data(index).with_extension("log"));
        let Member { process, relay, listed } = &mut self.members[index];
        let mut command = rota(&format!(
            "name serve --listen 127.0.0.1:0 --advertise {} {}",
            relay.address, self.flags
        ));
        command.env("ROTA_NAME_HEARTBEAT", "50ms");
        command.args(["--group", listed].into_iter().filter(|_| !listed.is_empty()));
        let log = File::options().create(true).append(true).open(log).unwrap();
        let started = Process::start_with_messages_to(command.arg("--data").arg(data), log);
        let line = process.insert(started).line();
        let Some(address) = line.strip_prefix("listening on ") else {
            panic!("{}", self.log(index));
        };
        relay.lead_to(Some(address.parse().unwrap()));
    }

    /// With SIGKILL.
    pub(crate) fn kill(&mut self, index: usize) {
        self.members[index].process = None;
        self.members[index].relay.lead_to(None);
    }

    pub(crate) fn signal(&self, index: usize, signal: Signal) {
        self.members[index].process.as_ref().unwrap().signal(signal);
    }

    /// Parts one member from the others. Clients still reach all.
    pub(crate) fn cut_off(&self, index: usize) {
        let relays = || self.members.iter().map(|member| &member.relay);
        let lonely = self.members[index].relay.address;
        for relay in relays() {
            let others = relays().map(|it| it.address);
            relay.bar(&if relay.address == lonely { others.collect() } else { vec![lonely] });
        }
    }

    pub(crate) fn heal(&self) {
        self.members.iter().for_each(|member| member.relay.bar(&[]));
    }

    /// In the folder where commands run.
    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub(crate) fn data(&self, index: usize) -> PathBuf {
        self.path(&index.to_string())
    }

    pub(crate) fn log(&self, index: usize) -> String {
        fs::read_to_string(self.data(index).with_extension("log")).unwrap()
    }

    pub(crate) fn address(&self, index: usize) -> ServerAddress {
        self.members[index].relay.address.into()
    }

    pub(crate) fn addresses(&self) -> Vec<ServerAddress> {
        (0..self.members.len()).map(|index| self.address(index)).collect()
    }

    pub(crate) fn list(&self) -> String {
        self.addresses().iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
    }

    pub(crate) fn client(&self) -> Client {
        Client::new(patient(self.addresses())).unwrap()
    }

    /// Runs `rota name` against the group.
    pub(crate) fn command(&self, words: &str) -> (i32, String, String) {
        let mut command = rota(&format!("name {words}"));
        finish(command.env("ROTA_SERVER", self.list()).current_dir(self.folder.path()))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn output(&self, words: &str) -> String {
        let (status, output, messages) = self.command(words);
        assert_eq!(status, 0, "{words}: {messages}");
        output
    }

    /// Of each member that answers, by its index.
    pub(crate) async fn statuses(&self) -> Vec<(usize, Status)> {
        let mut config = ClientConfig::new(self.addresses());
        config.timeout = Duration::from_secs(1);
        let (addresses, all) = (self.addresses(), Client::new(config).unwrap().status().await);
        let index = |server| addresses.iter().position(|it| *it == server);
        all.into_iter().filter_map(|(server, it)| Some((index(server)?, it.ok()?))).collect()
    }

    pub(crate) async fn primary(&self) -> usize {
        eventually(async || {
            let mut statuses = self.statuses().await;
            statuses.retain(|(_, status)| status.role == Role::Primary);
            (statuses.len() == 1).then(|| statuses[0].0)
        })
        .await
    }

    /// Waits until all that run are in touch and hold the same.
    pub(crate) async fn settled(&self) -> Vec<(usize, Status)> {
        let running = self.members.iter().filter(|member| member.process.is_some()).count();
        eventually(async || {
            let all = self.statuses().await;
            let is_level = |(_, it): &(usize, Status)| {
                matches!(it.role, Role::Primary | Role::Secondary)
                    && it.revision == all[0].1.revision
            };
            (all.len() == running && all.iter().all(is_level)).then_some(all)
        })
        .await
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for index in (0..self.members.len()).filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.data(index).with_extension("log"));
            eprintln!("--- {}\n{}", self.address(index), log.unwrap_or_default());
        }
    }
}
