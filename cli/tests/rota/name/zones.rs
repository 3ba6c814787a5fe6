//! Delegation from one group to another.

use crate::name::group::Group;

/// The root, `/eu` and `/eu/de`.
pub(crate) fn three_zones(flags: &str, client_flags: &str) -> [Group; 3] {
    let root = Group::start(1, flags);
    let eu = Group::start(1, &format!("{flags} --zone /eu --parent-servers {}", root.list()));
    let de = Group::start(1, &format!("{flags} --zone /eu/de --parent-servers {}", eu.list()));
    root.output(&format!("delegate /eu {} {client_flags}", eu.list()));
    root.output(&format!("delegate /eu/de {} {client_flags}", de.list()));
    root.output(&format!("bind /eu/de/db db:1 --attr role=primary {client_flags}"));
    [root, eu, de]
}

#[test]
fn the_trace_shows_the_path_of_each_navigation() {
    for navigation in ["iterative", "server-controlled", "recursive"] {
        let [root, eu, de] = three_zones("", "");
        let found = root.command(&format!("resolve /eu/de/db --trace --navigation {navigation}"));
        let path = format!(
            "1. {} passed it on\n2. {} passed it on\n3. {} answered\n",
            root.list(),
            eu.list(),
            de.list()
        );
        assert_eq!(
            (found.0, &*found.1, &*found.2.replace("rota: ", "")),
            (0, "db:1\n", &*path),
            "{navigation}"
        );
    }
}

#[test]
fn a_multicast_is_answered_by_the_server_that_holds_the_name() {
    let [root, eu, de] = three_zones("", "");
    let servers = [&root, &eu, &de].map(Group::list).join(",");
    let (_, output, path) = root
        .command(&format!("resolve /eu/de/db --trace --navigation multicast --server {servers}"));
    assert!(
        output == "db:1\n" && path.ends_with(&format!("1. {} answered\n", de.list())),
        "{path}"
    );
}

#[test]
fn a_server_that_navigates_for_its_clients_caches_the_answer() {
    let [root, _eu, mut de] = three_zones("", "");
    let words = "resolve /eu/de/db --trace --navigation recursive --stale";
    root.output(words);
    de.kill(0);
    let (_, output, path) = root.command(words);
    assert!(output == "db:1\n" && path.contains("answered from its cache"), "{path}");
    assert_eq!(root.command(&words.replace("--stale", "--timeout 1s")).0, 3);
}

#[test]
fn aliases_searches_and_requests_from_below_cross_zones() {
    let [root, _eu, de] = three_zones("", "");
    de.output("bind /us/db db:2 --parents --attr role=primary");
    de.output("alias /eu/de/far /us/db");
    assert_eq!(root.output("resolve /eu/de/far"), "db:2\n");
    assert_eq!(de.output("search / (role=primary)"), "/eu/de/db\n/us/db\n");
    assert!(root.command("export /").2.contains("/eu is delegated"));
}

#[test]
fn a_zone_that_is_down_is_never_taken_for_a_missing_name() {
    let [root, _eu, mut de] = three_zones("", "");
    de.kill(0);
    let (status, _, messages) = root.command("resolve /eu/de/db --timeout 1s");
    assert!(status == 3 && messages.contains(&de.list()), "{messages}");
    assert_eq!(root.command("resolve /eu/fr").0, 1);
}

#[test]
fn a_delegation_to_a_group_outlives_its_primary() {
    let root = Group::start(1, "");
    let mut eu = Group::start(3, &format!("--zone /eu --parent-servers {}", root.list()));
    root.output(&format!("delegate /eu {}", eu.list()));
    for index in 0..3 {
        root.output(&format!("bind /eu/n{index} db:1 --timeout 30s"));
        eu.kill(index);
        assert_eq!(root.output(&format!("resolve /eu/n{index} --fresh --timeout 30s")), "db:1\n");
        eu.run(index);
    }
}
