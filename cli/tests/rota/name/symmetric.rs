//! A group in which every member takes updates.

use name_server::{Client, Role};

use crate::name::group::{Group, at, eventually, patient};
use crate::process::until;

fn formed() -> Group {
    let group = Group::start(3, "--mode symmetric");
    for index in 0..3 {
        group.output(&format!("list --server {} --timeout 30s", group.address(index)));
    }
    group
}

fn tree_at(group: &Group, index: usize) -> String {
    group.output(&format!("tree --server {}", group.address(index)))
}

#[test]
fn both_sides_of_a_partition_take_writes_and_then_agree() {
    let group = formed();
    group.output("bind /old db:0");
    until(|| (0..3).all(|index| tree_at(&group, index).contains("old")));
    group.cut_off(0);
    for (index, words) in
        [(0, "bind /left db:1"), (0, "bind /both db:2"), (1, "bind /both db:3"), (1, "unbind /old")]
    {
        group.output(&format!("{words} --server {}", group.address(index)));
    }
    assert_eq!(tree_at(&group, 0), "/\n  both  db:2\n  left  db:1\n  old  db:0\n");
    assert_eq!(tree_at(&group, 1), "/\n  both  db:3\n");
    group.heal();
    until(|| (0..3).all(|index| tree_at(&group, index) == "/\n  both  db:3\n  left  db:1\n"));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_only_one_member_has_acknowledged_outlives_the_death_of_all() {
    let mut group = Group::start(3, "--mode symmetric --history 10");
    let client = Client::new(patient([group.address(0)])).unwrap();
    client.bind("/first", at("db:1")).await.unwrap();
    group.cut_off(0);
    for number in 0..55 {
        client.bind(format!("/n{number}"), at("db:1")).await.unwrap();
    }
    (0..3).for_each(|index| group.kill(index));
    group.heal();
    (0..3).for_each(|index| group.run(index));
    eventually(async || {
        let all = group.statuses().await;
        (all.iter().filter(|(_, it)| it.role == Role::Symmetric && it.names == 56).count() == 3)
            .then_some(())
    })
    .await;
}

#[test]
fn a_member_that_has_lost_its_data_gets_it_back_and_its_new_writes_spread() {
    let mut group = formed();
    let server = group.address(0);
    group.output(&format!("bind /before db:1 --server {server}"));
    until(|| (0..3).all(|index| tree_at(&group, index).contains("before")));
    group.kill(0);
    std::fs::remove_dir_all(group.data(0)).unwrap();
    group.run(0);
    group.output(&format!("bind /after db:2 --server {server} --timeout 30s"));
    until(|| (0..3).all(|index| tree_at(&group, index) == "/\n  after  db:2\n  before  db:1\n"));
}

#[test]
fn a_member_that_is_rolled_back_in_place_and_cut_off_catches_up() {
    let mut group = formed();
    let run =
        |group: &Group, words| group.output(&format!("{words} --server {}", group.address(0)));
    let all_show = |group: &Group, tree| until(|| (0..3).all(|it| tree_at(group, it) == tree));
    run(&group, "bind /gone db:0");
    group.kill(0);
    let files = std::fs::read_dir(group.data(0)).unwrap().map(|file| file.unwrap().path());
    let copy: Vec<_> = files.map(|path| (std::fs::read(&path).unwrap(), path)).collect();
    group.run(0);
    run(&group, "bind /forgotten db:1");
    run(&group, "unbind /gone");
    all_show(&group, "/\n  forgotten  db:1\n");

    group.kill(0);
    for (bytes, path) in copy {
        std::fs::write(path, bytes).unwrap();
    }
    group.cut_off(0);
    group.run(0);
    run(&group, "bind /new db:2");
    assert_eq!(tree_at(&group, 0), "/\n  gone  db:0\n  new  db:2\n");
    group.heal();
    all_show(&group, "/\n  forgotten  db:1\n  new  db:2\n");
}

#[test]
fn a_copy_of_a_directory_serves_nothing_until_it_has_heard_from_every_member() {
    let mut group = formed();
    let (server, copy) = (group.address(0), group.path("copy"));
    group.kill(0);
    std::fs::create_dir(&copy).unwrap();
    for file in std::fs::read_dir(group.data(0)).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), copy.join(file.file_name())).unwrap();
    }
    group.kill(2);
    group.run(0);
    group.output(&format!("bind /forgotten db:1 --server {server}"));
    until(|| tree_at(&group, 1).contains("forgotten"));

    group.kill(0);
    group.kill(1);
    assert!(group.output("export / --data 1").contains("forgotten"));
    assert!(!group.output("export / --data copy").contains("forgotten"));
    std::fs::remove_dir_all(group.data(0)).unwrap();
    std::fs::rename(copy, group.data(0)).unwrap();
    group.run(0);
    group.run(2);
    assert_eq!(group.command(&format!("bind /new db:2 --server {server} --timeout 2s")).0, 3);
    group.run(1);
    group.output(&format!("bind /new db:2 --server {server} --timeout 30s"));
    until(|| (0..3).all(|it| tree_at(&group, it) == "/\n  forgotten  db:1\n  new  db:2\n"));
}

#[test]
fn what_needs_a_primary_is_refused_with_the_reason() {
    let group = formed();
    group.output("bind /a db:1");
    for words in
        ["resolve /a --fresh", "move /a /b", &format!("member remove {}", group.address(0))]
    {
        let (status, _, messages) = group.command(words);
        assert!(status != 0 && messages.contains("symmetric"), "{words}: {messages}");
    }
}

#[test]
fn a_conflict_is_listed_until_its_field_is_written_and_logged_without_the_values() {
    let group = formed();
    let run =
        |member, words: &str| group.output(&format!("{words} --server {}", group.address(member)));
    run(0, "bind /ann db:0");
    run(0, "bind /gone db:0");
    until(|| (0..3).all(|index| tree_at(&group, index).contains("gone")));
    group.cut_off(0);
    for words in ["bind /ann db:1 --replace", "set /ann Pin=sesame0", "unbind /gone"] {
        run(0, words);
    }
    for words in ["set /ann Pin=sesame1 note=x", "set /gone note=x"] {
        run(1, words);
    }
    group.heal();
    until(|| (0..3).all(|member| run(member, "conflicts --json").lines().count() == 2));
    assert_eq!(run(2, "list -l"), "ann  db:1\n    note=x\n    Pin=sesame1\n");

    let mut listed: serde_json::Value =
        serde_json::from_str(&run(2, "conflicts /ann --json")).unwrap();
    let (time, server) = (listed["time"].take(), group.address(0).to_string());
    let expected = serde_json::json!({
        "name": "/ann", "field": "attribute", "key": "Pin", "kept": ["sesame1"], "lost": ["sesame0"], "time": null, "server": server,
    });
    assert_eq!(listed, expected);
    let written = format!("(written {} at {server})", time.as_str().unwrap());
    assert_eq!(
        run(1, "conflicts /ann"),
        format!("/ann  attribute Pin\n    kept  sesame1\n    lost  sesame0  {written}\n")
    );
    assert!(
        run(0, "conflicts /gone")
            .starts_with("/gone  attribute note\n    kept  (not set)\n    lost  x  ")
    );
    assert!(group.log(2).contains("name=/ann") && !group.log(2).contains("sesame"));

    run(2, "set /ann pin=sesame1");
    until(|| run(0, "conflicts /ann").is_empty());
    let before = run(0, "resolve /ann");
    run(0, "conflicts /ann --keep");
    assert_eq!(run(0, "resolve /ann"), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_sets_of_different_attributes_all_stay() {
    let group = formed();
    let clients = [0, 1].map(|member| Client::new(patient([group.address(member)])).unwrap());
    clients[0].bind("/a", at("db:1")).await.unwrap();
    until(|| (0..3).all(|index| tree_at(&group, index).contains("db:1")));
    let set = |member: usize, round| {
        clients[member].update(
            name_server::Update::new()
                .set_attribute("/a", &format!("k{member}-{round}"), "v")
                .unwrap(),
        )
    };
    for round in 0..40 {
        tokio::try_join!(set(0, round), set(1, round)).unwrap();
    }
    until(|| {
        (0..3).all(|it| {
            group.output(&format!("show /a --server {}", group.address(it))).lines().count() == 81
        })
    });
    assert_eq!(clients[1].conflicts("/").await.unwrap(), []);
}
