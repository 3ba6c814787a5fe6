//! A server of one, with no sockets.

use std::net::IpAddr;
use std::time::Duration;

use gateway_consul::{
    Access, Answer, Contexts, Error, INDEXES, Networks, Origin, Plan, Probe, Read, Replication,
    Request, Timers, Verdict, View, Write,
};
use name_model::{Address, CASE, Update};
use naming_core::{Directory, Name, Rights};
use serde_json::Value;

pub(crate) struct Zone {
    pub(crate) directory: Directory<Address>,
    pub(crate) contexts: Contexts,
    pub(crate) access: Access,
    pub(crate) replication: Replication,
    pub(crate) networks: Networks,
    pub(crate) host: IpAddr,
    pub(crate) timers: Timers,
    pub(crate) now: Duration,
    pub(crate) nonce: u128,
}

pub(crate) fn read(path: &str) -> Read {
    let Ok(Request::Read(read)) = Request::parse("GET", &format!("/v1/{path}"), b"") else {
        panic!()
    };
    read
}

pub(crate) fn write(line: &str, body: &str) -> Result<Write, Error> {
    let (method, path) = line.split_once(' ').unwrap();
    let Request::Write(write) = Request::parse(method, &format!("/v1/{path}"), body.as_bytes())?
    else {
        panic!()
    };
    Ok(write)
}

/// One field of each item of a list.
pub(crate) fn each(list: &Value, pointer: &str) -> Value {
    list.as_array()
        .into_iter()
        .flatten()
        .map(|it| it.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

impl Zone {
    pub(crate) fn new() -> Self {
        let mut directory = Directory::with_top("/", CASE).unwrap();
        for key in INDEXES {
            directory.add_index(key).unwrap();
        }
        Self::of(directory)
    }

    pub(crate) fn of(directory: Directory<Address>) -> Self {
        Self {
            directory,
            contexts: Contexts::new(&Name::root(), None, None).unwrap(),
            access: Access::everything(),
            replication: Replication::Leader,
            networks: Networks::default(),
            host: [10, 0, 0, 1].into(),
            timers: Timers::default(),
            now: Duration::ZERO,
            nonce: 0,
        }
    }

    pub(crate) fn view(&self) -> View<'_> {
        let Self { directory, contexts, access, replication, .. } = self;
        View { directory, contexts, access, replication: *replication }
    }

    pub(crate) fn limit_to(&mut self, subtree: &str, rights: Rights) {
        self.access = Access { subtree: subtree.parse().unwrap(), rights };
    }

    pub(crate) fn plan(&self, write: &Write) -> Result<Plan, Error> {
        let Self { host, nonce, now, .. } = *self;
        write.plan(self.view(), Origin { host, nonce, now, networks: &self.networks })
    }

    /// `line` is a method and a path.
    pub(crate) fn send(&mut self, line: &str, body: &str) -> Result<String, Error> {
        self.nonce += 1;
        let write = write(line, body)?;
        let plan = self.plan(&write)?;
        assert!(plan.renewal.is_none_or(|it| self.timers.renew(&it, self.now)));
        self.directory.apply(self.now, &plan.update).unwrap();
        Ok(String::from_utf8(plan.reply.unwrap_or_else(|| write.confirmation(self.nonce))).unwrap())
    }

    #[track_caller]
    pub(crate) fn put(&mut self, path: &str, body: &str) -> String {
        self.send(&format!("PUT {path}"), body).unwrap()
    }

    #[track_caller]
    pub(crate) fn delete(&mut self, path: &str) -> String {
        self.send(&format!("DELETE {path}"), "").unwrap()
    }

    #[track_caller]
    pub(crate) fn register(&mut self, body: &str) {
        self.put("agent/service/register", body);
    }

    #[track_caller]
    pub(crate) fn session(&mut self, terms: &str) -> String {
        serde_json::from_str::<Value>(&self.put("session/create", terms)).unwrap()["ID"]
            .as_str()
            .unwrap()
            .into()
    }

    pub(crate) fn answer(&self, path: &str) -> Result<Answer, Error> {
        read(path).answer(self.view(), false)
    }

    /// `null` for 404.
    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        let answer = self.answer(path).unwrap();
        if answer.status == 404 {
            Value::Null
        } else {
            serde_json::from_slice(&answer.body).unwrap()
        }
    }

    /// An update from a client of the native protocol.
    #[track_caller]
    pub(crate) fn update(
        &mut self,
        update: impl FnOnce(Update) -> Result<Update, naming_core::Error>,
    ) {
        self.directory.apply(self.now, &update(Update::new()).unwrap()).unwrap();
    }

    pub(crate) fn names(&self, below: &str) -> Vec<String> {
        let entries =
            self.directory.names().lookup(below).into_iter().flat_map(|it| it.descendants());
        entries.map(|it| it.name().to_string()).collect()
    }

    pub(crate) fn follow(&mut self) {
        if !self.timers.follow(&self.directory, &self.contexts, self.now) {
            self.timers.rescan(&self.directory, &self.contexts, self.now);
        }
    }

    pub(crate) fn wait(&mut self, seconds: u64) {
        self.wait_and_probe(seconds, |_| panic!("nothing is to be dialled"));
    }

    pub(crate) fn wait_and_probe(
        &mut self,
        seconds: u64,
        mut probe: impl FnMut(&Probe) -> Verdict,
    ) {
        self.follow();
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            for due in self.timers.take_due(self.now) {
                let plan = due.plan(self.view(), due.probe().map(&mut probe).as_ref()).unwrap();
                self.directory.apply(self.now, &plan.update).unwrap();
                self.timers.finish(&due, self.now);
            }
            self.follow();
        }
    }
}

pub(crate) fn at(address: &str) -> Address {
    address.parse().unwrap()
}
