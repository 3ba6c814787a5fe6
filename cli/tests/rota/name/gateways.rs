//! The gateways, asked by stock clients, and set beside stock servers.

mod connections;
mod dig;
mod discovery;
mod dns;
mod knot;
mod ldap;
mod ldap_access;
mod ldif;
mod pools;
mod publish;
mod rpc;
mod secondaries;
mod serials;
mod slapd;
mod zone_checks;
mod zone_files;

use std::net::{SocketAddr, TcpListener};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::name::group::Group;
use crate::process::finish;

const FLAGS: &str = "--dns 127.0.0.1:0 --ldap 127.0.0.1:0";

/// One server with both gateways.
struct Served {
    group: Group,
    dns: SocketAddr,
    ldap: SocketAddr,
}

impl Served {
    fn start(flags: &str) -> Self {
        let mut group = Group::start(1, &format!("{FLAGS} {flags}"));
        let [dns, ldap] = addresses(&mut group, 0);
        Self { group, dns, ldap }
    }

    fn restart(&mut self) {
        self.group.kill(0);
        self.group.run(0);
        [self.dns, self.ldap] = addresses(&mut self.group, 0);
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(file), content).unwrap();
    }

    /// Runs each line as a command.
    #[track_caller]
    fn script(&self, lines: &str) {
        lines.lines().for_each(|line| drop(self.output(line)));
    }

    /// Imports a zone file to `/DOMAIN`, and publishes it.
    #[track_caller]
    fn serve_zone(&self, domain: &str, zone: &str) {
        self.write(&format!("{domain}.zone"), zone);
        self.output(&format!("import {domain}.zone /{domain} --origin {domain}"));
        assert_eq!(self.output(&format!("publish /{domain} --dns {domain}")), "");
    }

    /// A stock program, in the folder where commands run.
    fn tool(&self, words: &str) -> Command {
        let mut command = tool(words);
        command.current_dir(self.path(""));
        command
    }
}

impl Deref for Served {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

/// Those of DNS and LDAP, of a member that has just started.
fn addresses(group: &mut Group, index: usize) -> [SocketAddr; 2] {
    let process = group.members[index].process.as_mut().unwrap();
    ["dns on ", "ldap on "]
        .map(|start| process.line().strip_prefix(start).unwrap().parse().unwrap())
}

fn tool(words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).env("PATH", env::var("PATH").unwrap() + ":/usr/sbin");
    command
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let (status, output, messages) = finish(command);
    assert_eq!(status, 0, "{command:?}: {output}{messages}");
    output
}

/// For a stock server, which cannot say what port it was given.
fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn shared(file: &str) -> PathBuf {
    input(&format!("../directories/{file}"))
}

fn input(file: &str) -> PathBuf {
    let data = env::var_os("ROTA_TEST_DATA").expect("ROTA_TEST_DATA names the data folder");
    Path::new(&data).join("inputs").join(file)
}

/// The public zone files, each with its origin.
fn shared_zones() -> [(&'static str, String); 3] {
    let zones = [
        ("example.org", "dnscontrol-example.org.zone"),
        ("simple.com", "dnscontrol-simple.com.zone"),
        ("localhost", "hickory-localhost.zone"),
    ];
    zones.map(|(origin, file)| (origin, fs::read_to_string(shared(file)).unwrap()))
}
