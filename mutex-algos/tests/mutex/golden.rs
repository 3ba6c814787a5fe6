//! Messages as they are released. A line of the golden file changes only with its protocol's version.
//!
//! Many fields are private, so the values are written in JSON. That goes by names, where postcard
//! goes by order.

use mutex_algos::classic::{
    central, lamport, maekawa, naimi_trehel, raymond, ricart_agrawala, roucairol_carvalho,
    suzuki_kasami, token_ring,
};
use mutex_algos::named::Name;
use mutex_algos::protocol_core::{Either, Protocol, Reliable};
use mutex_algos::{Central, Envelope, Mutex, lease_quorum};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Each line has a label, and the bytes in hexadecimal.
const MESSAGES: &str = include_str!("golden/messages.txt");

/// The values must encode to the lines of `family`, and so must what is decoded from those.
#[track_caller]
fn assert_golden<T: Serialize + DeserializeOwned>(
    family: &str,
    values: impl IntoIterator<Item = (String, Value)>,
) {
    let mut lines =
        MESSAGES.lines().filter_map(|line| line.strip_prefix(family)?.strip_prefix('/'));
    for (label, value) in values {
        let bytes = postcard::to_stdvec(&T::deserialize(&value).unwrap()).unwrap();
        let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(lines.next(), Some(&*format!("{label} {}", hex.concat())), "{family}");
        let (decoded, rest) = postcard::take_from_bytes::<T>(&bytes).unwrap();
        assert_eq!((&postcard::to_stdvec(&decoded).unwrap(), rest), (&bytes, &[][..]), "{label}");
    }
    assert_eq!(lines.next(), None, "a released message of {family} is no longer tested");
}

fn variant(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| value.as_object().unwrap().keys().next().unwrap())
        .to_lowercase()
}

#[track_caller]
fn assert_classic<M: Serialize + DeserializeOwned>(algorithm: &str, messages: &Value) {
    let messages = messages.as_array().unwrap().iter();
    assert_golden::<Envelope<M>>(
        algorithm,
        messages.map(|it| (variant(it), json!({"Algorithm": it}))),
    );
}

fn labelled<const N: usize>(values: [(&str, Value); N]) -> [(String, Value); N] {
    values.map(|(label, value)| (label.to_owned(), value))
}

#[test]
fn every_message_of_the_classic_algorithms_stays_as_it_is() {
    assert_classic::<central::Message>("central", &json!(["Request", {"Grant": 300}, "Release"]));
    assert_classic::<lamport::Message>(
        "lamport",
        &json!([{"Request": 300}, {"Ack": 301}, {"Release": 302}]),
    );
    assert_classic::<ricart_agrawala::Message>(
        "ricart-agrawala",
        &json!([{"Request": 300}, "Reply"]),
    );
    assert_classic::<roucairol_carvalho::Message>(
        "roucairol-carvalho",
        &json!([{"Request": 300}, {"Permit": 301}]),
    );
    assert_classic::<maekawa::Message>(
        "maekawa",
        &json!([{"Request": 300}, {"Locked": [301, 302]}, "Failed", "Inquire", "Relinquish", {"Release": 303}]),
    );
    assert_classic::<suzuki_kasami::Message>(
        "suzuki-kasami",
        &json!([{"Request": 300}, {"Privilege": [301, {"queue": [2, 1], "queued": [3, 4, 5]}]}]),
    );
    assert_classic::<raymond::Message>("raymond", &json!(["Request", {"Privilege": 300}]));
    assert_classic::<naimi_trehel::Message>(
        "naimi-trehel",
        &json!([{"Request": 2}, {"Token": 300}]),
    );
    assert_classic::<token_ring::Message>("token-ring", &json!([{"Token": [2, 300]}, "Wake"]));
}

#[test]
fn what_is_wrapped_around_a_message_stays_as_it_is() {
    let named = [
        ("algorithm", json!({"Algorithm": ["lock é", {"Grant": 300}]})),
        ("restarted", json!({"Failed": {"Restarted": 1}})),
        ("lost", json!({"Failed": {"Lost": 2}})),
        ("faulty", json!({"Failed": {"Faulty": 3}})),
    ];
    assert_golden::<Envelope<(Name, central::Message)>>("named", labelled(named));
    let segments = [
        (
            "numbered",
            json!({"received": 1, "oldest": 2, "numbered": [3, {"Algorithm": "Release"}]}),
        ),
        ("bare", json!({"received": 300, "oldest": 2, "numbered": null})),
    ];
    assert_golden::<<Reliable<Mutex<Central>> as Protocol>::Message>(
        "reliable",
        labelled(segments),
    );
    let sides = [("left", json!({"Left": 7})), ("right", json!({"Right": "x"}))];
    assert_golden::<Either<u8, String>>("pair", labelled(sides));
}

#[test]
fn every_message_of_rota_locks_4_stays_as_it_is() {
    let (session, id) =
        (json!({"run": u64::MAX, "number": 3}), json!({"node": 1, "run": 2, "ticket": 300}));
    let (epoch, contact) = (json!({"group": 6, "number": 7}), json!({"address": "a:1", "node": 8}));
    let span = json!({"secs": 1, "nanos": 2});
    let request = |op: Value| {
        json!({"Request": {
            "session": session, "epoch": epoch, "lease": 9, "sent": 5, "opens": true, "is_heartbeat": false,
            "segment": {"received": 1, "first": 2, "ops": [op]},
        }})
    };
    let waiting = json!({"stamp": 300, "wanted": 7, "wish": 1, "yields": 2, "wants_position": true, "accepts_proxy": false});
    let claim = |target: Value| request(json!({"Claim": [4, target, waiting]}));
    let holder = json!({
        "request": id, "label": "h", "token": 2, "slot": 3, "is_reader": false, "held_for": span, "is_broken": true,
    });
    let lock = json!({"name": "a", "permits": 4, "holding": 2, "holders": [holder], "waiting": 3, "waiters": ["w"]});
    let answer = |body: Value| json!({"Answer": {"session": session, "echo": 5, "latest_stamp": 6, "recovering": 7, "body": body}});
    let decision = |decision: Value| {
        answer(json!({"Open": {
            "instance": {"run": 1, "opened_at": 2}, "seats": [true, false], "end": 3,
            "segment": {"received": 4, "first": 5, "ops": [[6, decision]]},
        }}))
    };
    let status = |not_ready: Value| {
        json!({"Status": [1, 2, {
            "voter": contact, "group": 6, "not_ready": not_ready, "max_lease": span, "locks": 5, "listed": [lock],
        }]})
    };
    let seat = json!({"contact": contact, "owner": 1, "is_durable": false, "max_lease": 2});
    let membership = json!({"epoch": epoch, "voters": [seat], "next": [], "floor": 3});
    let (ballot, asked) =
        (json!({"number": 1, "node": 2, "run": 3}), json!({"to": 4, "run": 5, "sent": 6}));
    let query = |step: Value| json!({"Query": {"id": asked, "label": "l", "membership": membership, "is_from_voter": true, "step": step}});
    let report = json!({
        "contact": contact, "id": 1, "has_disk": true, "max_lease": 2, "list": [contact], "has_pledged": false,
        "membership": membership, "is_in_group": true, "is_used": false, "has_recovered": true, "vouches": false, "not_ready": null,
        "acceptor": {"promised": ballot, "accepted": [ballot, membership]}, "highest": 3, "earlier_votes_left": 5, "latest_stamp": 4,
    });
    let holding = json!({"token": 7, "slot": 1, "held_for": 8, "version": 9});
    let vote = json!({"floor": 7, "ceiling": i64::MAX, "slot": 1, "needs_chair": true});
    let messages = [
        ("claim-lock", claim(json!({"Lock": "a"}))),
        ("claim-read", claim(json!({"Read": "a"}))),
        ("claim-permit", claim(json!({"Permit": ["a", 1024]}))),
        ("claim-time", claim(json!({"Time": "a"}))),
        ("claim-all", claim(json!({"All": ["a", "b"]}))),
        ("announce", request(json!({"Announce": [4, {"Leadership": [["a"], [1, 255]]}, holding]}))),
        ("release", request(json!({"Release": {"ticket": 4, "held": [7, 1]}}))),
        ("surrender", request(json!({"Surrender": {"name": "a", "serial": 3, "used": 7}}))),
        ("watch", request(json!({"Watch": [4, "a"]}))),
        ("unwatch", request(json!({"Unwatch": 4}))),
        ("synced", request(json!("Synced"))),
        ("vote", decision(json!({"Vote": {"yields": 2, "vote": vote}}))),
        ("inquiry", decision(json!({"Inquiry": {"yields": 2}}))),
        ("next", decision(json!("Next"))),
        ("queued", decision(json!({"Queued": lock}))),
        ("mismatch", decision(json!({"Mismatch": ["a", 4]}))),
        ("confirm", decision(json!("Confirm"))),
        ("dropped", decision(json!({"Dropped": {"yields": 2}}))),
        ("broken", decision(json!("Broken"))),
        ("leader", decision(json!({"Leader": {"token": 7, "value": [1], "version": 2}}))),
        ("proxy", decision(json!({"Proxy": ["a", {"floor": 7, "ceiling": 8, "serial": 3}]}))),
        ("recall", decision(json!({"Recall": "a"}))),
        ("closed", answer(json!("Closed"))),
        ("abstention", answer(json!({"Abstention": epoch}))),
        ("look", json!({"Inspect": [300, 1, {"Look": "a"}]})),
        ("end", json!({"Inspect": [300, 1, {"End": [[id], "Release"]}]})),
        ("status-recovering", status(json!({"Recovering": {"left": span, "cause": "OtherGroup"}}))),
        ("status-behind", status(json!({"ClockBehind": span}))),
        ("invite", query(json!("Invite"))),
        ("prepare", query(json!({"Prepare": ballot}))),
        ("accept", query(json!({"Accept": [ballot, membership]}))),
        ("report", json!({"Report": [asked, report]})),
    ];
    assert_golden::<lease_quorum::Message>("rota-locks-5", labelled(messages));
}
