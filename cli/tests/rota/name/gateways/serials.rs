//! A serial rises whenever a transfer would differ, also where nothing in the context has changed.

use std::fs;
use std::net::SocketAddr;

use super::dig::{dig, serial};
use super::{FLAGS, Served, addresses};
use crate::name::group::Group;
use crate::process::until;
use crate::relay::Relay;

fn served_serial(server: SocketAddr) -> u32 {
    until(|| serial(server, "test").is_some());
    serial(server, "test").unwrap()
}

#[test]
#[ignore = "needs dig"]
fn it_rises_when_the_target_of_an_alias_changes_in_another_publication() {
    let served = Served::start("");
    served.script(
        "bind /other/db old.example.net:1 --parents
         alias /p/db /other/db --parents
         publish /other --dns other
         publish /p --dns test",
    );
    for (words, services) in [
        ("bind /other/db new.example.net:2 --replace", &["0 1 2 new.example.net."][..]),
        ("unbind /other/db", &[]),
    ] {
        let before = served_serial(served.dns);
        served.output(words);
        assert_eq!(
            served
                .short("_db._tcp.test SRV")
                .into_iter()
                .filter(|it| it.starts_with('0'))
                .collect::<Vec<_>>(),
            services
        );
        until(|| served_serial(served.dns) > before);
    }
}

#[test]
#[ignore = "needs dig"]
fn it_rises_when_the_members_change() {
    let mut group = Group::planned(2);
    group.members[1].relay = Relay::at("127.0.0.2");
    let listed = group.list();
    group.members.iter_mut().for_each(|it| it.listed.clone_from(&listed));
    group.start_all(FLAGS);
    let [dns, _] = addresses(&mut group, 0);
    group.output("set /p kind=zone --parents --timeout 30s");
    group.output("publish /p --dns test");
    let (before, servers) = (served_serial(dns), || dig(dns, "+short test NS").lines().count());
    assert_eq!(servers(), 2);
    group.output(&format!("member remove {} --timeout 30s", group.address(1)));
    until(|| servers() == 1 && served_serial(dns) > before);
}

#[test]
#[ignore = "needs dig"]
fn it_goes_on_when_a_symmetric_member_has_lost_its_disk() {
    let mut group = Group::start(2, &format!("{FLAGS} --mode symmetric"));
    let ([dns, _], server) = (addresses(&mut group, 0), group.address(0));
    let at_first = |group: &Group, words: &str| {
        group.output(&format!("{words} --server {server} --timeout 30s"))
    };
    at_first(&group, "bind /p/a 192.0.2.1 --parents");
    at_first(&group, "publish /p --dns test");
    for number in 0..20 {
        at_first(&group, &format!("set /p/a count={number}"));
    }
    let peer = group.address(1);
    until(|| group.output(&format!("search /p (count=19) --server {peer}")) == "/p/a\n");
    let before = served_serial(dns);
    group.kill(0);
    fs::remove_dir_all(group.data(0)).unwrap();
    group.run(0);
    let [dns, _] = addresses(&mut group, 0);
    assert!(served_serial(dns) > before);
}

#[test]
#[ignore = "needs dig"]
fn it_rises_when_the_ttl_of_a_delegation_to_a_zone_below_changes() {
    let served = Served::start("");
    served.script("set /p a=1 --parents\nset /q a=1 --parents\npublish /q --dns sub.test\npublish /p --dns test");
    for ttl in [77, 78] {
        let before = served_serial(served.dns);
        served.output(&format!("set /q dns-ttl={ttl}"));
        until(|| served_serial(served.dns) > before);
    }
}
