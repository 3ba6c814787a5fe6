//! What a program may have stored through serde with the first release, in a format that identifies
//! fields by position and in one that uses their names.

use naming_core::service::Stored;
use naming_core::{
    Binding, CaseRule, Directory, Namespace, Protection, Record, Revision, Rights, Update,
};
use protocol_core::NodeId;
use serde::de::DeserializeOwned;

use super::faults::{self, heal};
use super::models::contents;
use super::tap::Address;
use super::world::{Built, Plan, name, secs, zone};

const SERVERS: [NodeId; 2] = [NodeId(0), NodeId(1)];

fn stored<T: DeserializeOwned>(stem: &str) -> [T; 2] {
    let read =
        |format| std::fs::read(format!("tests/naming/service/golden/{stem}.{format}")).unwrap();
    [
        postcard::from_bytes(&read("postcard")).unwrap(),
        serde_json::from_slice(&read("json")).unwrap(),
    ]
}

/// Only what a symmetric zone can hold too.
fn entries() -> Built {
    Update::new()
        .create_context_all("/Svc")?
        .bind("/Svc/é", 300)?
        .set_attribute_values("/Svc/é", "Key", [&b"text"[..], &[0, 255]])?
        .bind_alias("/db", "Svc/é")
}

fn directory(update: Built) -> Directory<Address> {
    let mut directory = Directory::new();
    directory.apply(secs(1), &update.unwrap()).unwrap();
    directory
}

#[test]
fn a_namespace_opens() -> Result<(), naming_core::Error> {
    let mut namespace = Namespace::<Address>::with_case_rule(CaseRule::Insensitive);
    namespace.add_address("/", 2)?;
    namespace.set_attribute("/", "owner", "ops")?;
    namespace.create_context("/Svc")?;
    namespace.bind("/svc/é", 300)?;
    namespace.set_attribute("/svc/é", "Key", [0, 255])?;
    namespace.bind_alias("/db", "svc/é")?;
    assert_eq!(stored::<Namespace<_>>("namespace"), [namespace.clone(), namespace]);
    Ok(())
}

#[test]
fn a_directory_opens() -> Result<(), naming_core::Error> {
    let update = entries()?
        .add_address("/Svc", 1)?
        .lease_until("/Svc/é", secs(1 << 33))?
        .protect("/Svc", Some(Protection::owned_by("ann").with_group("ops", Rights::READ)))?
        .bind_to("/far", Binding::Delegation(vec![7.into()]));
    let expected = directory(update);
    assert_eq!(stored::<Directory<_>>("directory"), [expected.clone(), expected]);
    Ok(())
}

#[test]
fn an_update_with_every_action_opens() -> Result<(), naming_core::Error> {
    let expected = entries()?
        .expect("/a", Some(Revision::default()))?
        .rebind_to("/a", Binding::Reference(name("/b")))?
        .overwrite("/a", Binding::Context(vec![1]))?
        .ensure_context("/a")?
        .unbind("/a")?
        .unbind_recursive("/a")?
        .rename("/a", "/b")?
        .add_address("/a", 2)?
        .remove_address("/a", 3)?
        .create_attribute("/a", "k", ["v"])?
        .add_attribute_value("/a", "k", "w")?
        .lease("/a", secs(4))?
        .lease_until("/a", secs(5))?
        .protect("/a", Some(Protection::owned_by("ann")))?;
    assert_eq!(stored::<Update<_>>("update"), [expected.clone(), expected]);
    Ok(())
}

/// The first record is a checkpoint, and the later ones bind `/later` and remove `/gone`.
#[test]
fn a_server_starts_from_its_records() {
    let expected = directory(entries().unwrap().bind("/later", 4));
    let primary = zone("/", &SERVERS);
    for (stem, zone) in [("primary", primary.clone()), ("symmetric", primary.symmetric())] {
        let plan = Plan::new(2, [zone]);
        for records in stored::<Vec<Stored<Address>>>(stem) {
            let node = plan.node(SERVERS[0], &records);
            assert_eq!(node.directory("/").unwrap().names(), expected.names(), "{stem}");
        }
    }
}

/// Each group has four servers that were stopped amid seeded writes and partitions. The file has
/// whether it ignores case, and for each server its records and the entries that it showed.
#[test]
fn a_symmetric_group_that_had_diverged_opens_whole_and_converges() {
    type Group = (bool, Vec<(Vec<Stored<Address>>, Vec<Record<Address>>)>);
    let bytes = std::fs::read("tests/naming/service/golden/diverged.postcard").unwrap();
    for (index, (ignores_case, servers)) in
        postcard::from_bytes::<Vec<Group>>(&bytes).unwrap().into_iter().enumerate()
    {
        let case = if ignores_case { CaseRule::Insensitive } else { CaseRule::Sensitive };
        let plan = || {
            Plan::new(4, [zone("/", &faults::SERVERS).symmetric()])
                .configure(move |_, it| it.case = case)
        };
        // After the short leases.
        let lasting = |mut directory: Directory<Address>| {
            directory.apply(secs(1_767_225_600 + 500), &Update::new()).unwrap();
            contents(&directory)
        };
        let mut world = plan().start();
        world.inject(faults::SERVERS.map(protocol_sim::Fault::Crash));
        for (server, (records, shown)) in faults::SERVERS.into_iter().zip(servers) {
            let shown = Directory::with_top("/", case)
                .unwrap()
                .restore(Revision::default(), shown)
                .unwrap();
            let opened = plan().node(server, &records).directory("/").unwrap().clone();
            assert_eq!(lasting(opened), lasting(shown), "group {index}");
            world.restart_from(server, records);
        }
        // The second time, each has old records and new ones.
        for _ in 0..2 {
            heal(&mut world);
            world.wait(secs(100));
            let all = faults::SERVERS.map(|server| contents(world.directory(server, "/")));
            assert!(all.iter().all(|it| *it == all[0]), "group {index}: {all:?}");
            world.inject(faults::SERVERS.map(protocol_sim::Fault::Restart));
        }
    }
}
