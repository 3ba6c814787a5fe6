//! The flags of `rota lock run` for readers, permits, several locks and leaders, and `rota lock watch`.

use serde_json::{Value, json};

use crate::lock::group::Group;
use crate::process::{Process, finish, rota, until};

/// Holds until it is told a line. Returns the token and the slot that its command got.
fn hold(group: &Group, words: &str) -> (Process, String, String) {
    let script = "echo $ROTA_FENCING_TOKEN ${ROTA_SLOT-none}; read line";
    let mut holder = Process::start(&mut group.run(words, script));
    let line = holder.line();
    let (token, slot) = line.split_once(' ').unwrap();
    (holder, token.into(), slot.into())
}

fn try_run(group: &Group, words: &str) -> (i32, String) {
    let (status, _, message) = finish(&mut group.run(&format!("{words} --timeout 0"), "true"));
    (status, message)
}

#[test]
fn readers_run_together_and_keep_a_writer_out() {
    let group = Group::ready(3);
    let readers = ["one", "two"].map(|label| hold(&group, &format!("a --shared --label {label}")));
    assert_eq!((try_run(&group, "a").0, &*readers[0].2), (75, "none"));
    let holders = || group.status("a").1.pop().unwrap()["holders"].as_array().unwrap().clone();
    until(|| {
        holders().iter().filter(|it| it["shared"] == true && it["token"].is_string()).count() == 2
    });
    let (status, output, _) = group.lock("break a");
    assert_eq!((status, output.lines().count()), (0, 2));
    assert_eq!(readers.map(|(reader, ..)| reader.status()), [Some(75); 2]);
}

#[test]
fn permits_are_numbered_and_their_count_must_agree() {
    let group = Group::ready(3);
    let [(mut first, _, zero), (_second, _, one)] = [(); 2].map(|()| hold(&group, "a --permits 2"));
    assert_eq!([zero, one], ["0", "1"]);
    assert_eq!(try_run(&group, "a --permits 2").0, 75);
    for words in ["a --permits 3", "a"] {
        let (status, message) = try_run(&group, words);
        assert!(status == 2 && message.contains("a semaphore of 2 permits"), "{message}");
    }
    let shown = group.lock("status a").1;
    assert!(shown.contains("with 2 permits: held by") && shown.contains("in slot 1"), "{shown}");
    first.tell("go");
    assert_eq!(hold(&group, "a --permits 2").2, "0");
}

#[test]
fn also_takes_every_name_in_one_step() {
    let group = Group::ready(3);
    let _holder = hold(&group, "b --also a --also c --also b");
    assert!(try_run(&group, "d --also c").1.contains(r#""c" was not acquired"#));
    for (words, status) in [("a", 75), ("d --also c", 75), ("d", 0)] {
        assert_eq!(try_run(&group, words).0, status, "{words}");
    }
}

#[test]
fn watch_prints_each_leader_and_says_when_it_is_out_of_touch() {
    let mut group = Group::ready(3);
    let mut watch =
        Process::start(&mut rota(&format!("lock watch a --json --voters {}", group.list)));
    let mut row = || serde_json::from_str::<Value>(&watch.line()).unwrap();
    let none = json!({"lock": "a", "value": null, "token": null});
    assert_eq!(row(), none);
    for (flags, value) in [("--value db1:5432", "db1:5432"), ("--value= --also b", "")] {
        let (mut leader, token, _) = hold(&group, &format!("a {flags}"));
        assert_eq!(row(), json!({"lock": "a", "value": value, "token": token}));
        leader.tell("go");
        assert_eq!(row(), none);
    }
    group.voters[0].kill();
    group.voters[1].kill();
    assert_eq!(row(), json!({"lock": "a", "value": null, "token": null, "out_of_touch": true}));

    let (status, output, message) = group.lock("watch a --timeout 200ms");
    assert!(
        status == 3
            && output.is_empty()
            && message.contains(&group.voters[0].relay.address.to_string()),
        "{message}"
    );
}

/// No voter is up.
#[test]
fn flags_past_a_limit_or_in_conflict_are_refused_at_once() {
    let group = Group { list: "127.0.0.1:1".into(), voters: Vec::new() };
    for (words, cause) in [
        ("a --permits 0", "1 to 1,024 permits"),
        ("a --permits 1025", "1 to 1,024 permits"),
        (&format!("a --value {}", "v".repeat(4097)), "4,096 bytes"),
        (&format!("a {}", "--also b ".repeat(256)), "1 to 256 names"),
        ("a --shared --permits 2", "cannot be used with"),
        ("a --shared --value v", "cannot be used with"),
        ("a --permits 2 --also b", "cannot be used with"),
    ] {
        let (status, _, message) = finish(&mut group.run(words, "true"));
        assert!(status == 2 && message.contains(cause), "{message}");
    }
}
