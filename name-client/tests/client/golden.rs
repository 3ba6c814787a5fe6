//! Pins the wire format between clients and servers. If a line of a golden file has to change, the
//! version in the protocol's name must change too.
//!
//! The service's messages are private to it, so the values are written in JSON. JSON matches fields
//! by name and postcard by position, so a change of order shows. Fields of one type have different
//! values, so that a swap shows.

use std::fmt::Display;
use std::time::Duration;

use naming_core::{Binding, Delegate, Protection, Revision, Rights};
use protocol_net::endpoint::Wire;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use name_client::Update;
use name_client::wire::{Call, Envelope, NameProtocol, Refusal, Reply};

const REVISION: Revision = Revision { number: 300, branch: u64::MAX };
const EARLIER: Revision = Revision { number: 299, branch: 1 };
const TIME: Duration = Duration::new(30, 1);
const OTHER_TIME: Duration = Duration::new(5, 2);
const SERVER: &str = "ns.example:7353";

/// A golden file has a label and the bytes in hexadecimal on each line. The values must encode to
/// those bytes, and so must what is decoded from them.
#[track_caller]
fn assert_golden<T: Serialize + DeserializeOwned>(
    file: &str,
    values: impl IntoIterator<Item = (impl Display, T)>,
) {
    let mut lines = file.lines();
    for (label, value) in values {
        let bytes = postcard::to_stdvec(&value).unwrap();
        let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(lines.next(), Some(&*format!("{label} {}", hex.concat())));
        let (decoded, rest) = postcard::take_from_bytes::<T>(&bytes).unwrap();
        assert_eq!((&postcard::to_stdvec(&decoded).unwrap(), rest), (&bytes, &[][..]), "{label}");
    }
    assert_eq!(lines.next(), None, "a released value is no longer tested");
}

#[track_caller]
fn assert_json<T: Serialize + DeserializeOwned>(
    file: &str,
    values: impl IntoIterator<Item = (impl Display, Value)>,
) {
    let typed = |(label, value): (_, Value)| match T::deserialize(&value) {
        Ok(typed) => (label, typed),
        Err(error) => panic!("{value}: {error}"),
    };
    assert_golden(file, values.into_iter().map(typed));
}

/// Labels each value of an enum by its variant, and wraps it.
fn label_variants(
    family: &str,
    values: &Value,
    wrap: impl Fn(&Value) -> Value,
) -> Vec<(String, Value)> {
    let labelled = |value: &Value| {
        let variant =
            value.as_str().unwrap_or_else(|| value.as_object().unwrap().keys().next().unwrap());
        (format!("{family}/{variant}"), wrap(value))
    };
    values.as_array().unwrap().iter().map(labelled).collect()
}

/// Builds one enum value for each of `variants`, all with the same `fields`.
fn with_same_fields(variants: &str, fields: &Value) -> Value {
    variants.split_whitespace().map(|variant| json!({variant: fields})).collect()
}

fn protection() -> Protection {
    Protection::owned_by("ann").with_group("ops", Rights::BIND).with_others(Rights::RESOLVE)
}

fn record() -> Value {
    json!({
        "name": "/é/a\\/b", "binding": {"object": ["db:1", "db:2"]},
        "attributes": [["Key", ["text", [0, 255]]]],
        "protection": protection(), "expires": TIME, "version": REVISION,
    })
}

fn cursor() -> Value {
    json!({"base": "/a", "name": "/a/b", "past": true})
}

fn page() -> Value {
    json!({"entries": [record()], "next": cursor()})
}

fn changes() -> Value {
    let changes = json!([{"put": record()}, {"removed": "/a"}, {"renewed": ["/b", TIME]}]);
    let commit = json!({"previous": EARLIER, "revision": REVISION, "changes": changes});
    json!({"name": "/", "revision": REVISION, "commits": [commit], "has_delegations": true})
}

fn referral() -> Value {
    json!({"zone": "/eu", "servers": [1, 2], "lifetime": OTHER_TIME})
}

/// One update for each operation, and for each kind of binding.
fn updates() -> Result<Vec<(&'static str, Update)>, naming_core::Error> {
    let (new, at) = (Update::new, || "db:1".parse().unwrap());
    Ok(vec![
        ("expect", new().expect("/a", Some(REVISION))?),
        ("bind-object", new().bind("/a", at())?),
        ("bind-context", new().bind_to("/a", Binding::Context(vec![at()]))?),
        ("bind-alias", new().bind_alias("/a", "b")?),
        ("bind-reference", new().bind_to("/a", Binding::Reference("/b".parse()?))?),
        (
            "bind-delegation",
            new().bind_to("/a", Binding::Delegation(vec![Delegate::new(300, SERVER)]))?,
        ),
        ("rebind", new().rebind("/a", at())?),
        ("create-context-all", new().create_context_all("/a")?),
        ("unbind", new().unbind("/a")?),
        ("unbind-recursive", new().unbind_recursive("/a")?),
        ("rename", new().rename("/a", "/b")?),
        ("add-address", new().add_address("/a", at())?),
        ("remove-address", new().remove_address("/a", at())?),
        ("set-attribute", new().set_attribute_values("/a", "Key", [&b"\0\xff"[..], b"text"])?),
        ("add-attribute-values", new().add_attribute_value("/a", "k", "v")?),
        ("lease", new().lease("/a", TIME)?),
        ("lease-until", new().lease_until("/a", TIME)?),
        ("protect", new().protect("/a", Some(protection()))?),
        ("overwrite", new().overwrite("/a", Binding::Object(vec![at()]))?),
        ("create-attribute", new().create_attribute("/a", "k", ["v"])?),
        ("ensure-context", new().ensure_context("/a")?),
        ("expect-attribute", new().expect_attribute("/a", "k", "v")?),
    ])
}

fn asks() -> Vec<(String, Value)> {
    let ask = |mode: &Value, request: &Value| {
        json!({"Ask": {
            "id": {"task": 1, "leg": 2}, "mode": mode, "request": request, "credential": [0, 255],
            "zone": "/eu", "steps": 3, "consistency": "Current", "patience": OTHER_TIME,
        }})
    };
    let modes = json!(["Refer", "KeepQuiet", "Iterate", "Recurse", {"Hold": TIME}, {"Apply": 4}, {"Propose": 4}]);
    let requests = json!([
        {"resolve": "/a"}, {"bad_address": ["/a", "db:1"]}, {"lookup": "/a"}, {"entry": "/a"},
        {"synonyms": "/a"}, {"changes": ["/a", REVISION]},
    ]);
    let refer = |request: &Value| ask(&json!("Refer"), request);
    let search = |scope: &Value| {
        refer(&json!({"search": ["/a", {
            "filter": "(&(a=b*c)(|(d>=1)(e<=2))(!(f=*))(g=\\00\\ff))", "scope": scope,
            "page_size": 300, "stays_in_zone": false, "cursor": cursor(),
        }]}))
    };
    let update = |(label, update)| (format!("update/{label}"), refer(&json!({"update": update})));
    [
        label_variants("mode", &modes, |mode| ask(mode, &requests[0])),
        label_variants("request", &requests, refer),
        label_variants("search", &json!(["base", "children", "subtree"]), search),
        updates().unwrap().into_iter().map(update).collect(),
    ]
    .concat()
}

fn replies() -> Vec<(String, Value)> {
    let reply = |reply: &Value| json!({"Reply": [{"task": 1, "leg": 2}, reply]});
    let done = |result: Value, hit: &Value| {
        let outcome = json!({"result": result, "path": [3, 4], "hit": hit, "revision": EARLIER});
        json!({"Done": {"outcome": outcome, "lifetime": TIME, "holder": referral(), "is_out_of_touch": true}})
    };
    let replies = json!([
        "Here", done(json!({"Err": "unavailable"}), &Value::Null),
        {"Onward": {"rewritten": {"resolve": "/a"}, "lifetime": TIME, "steps": 3, "referral": referral()}},
        {"Ticket": 300}, {"SharedTicket": [300, referral()]}, "NotMine", {"NotNow": [3, 4]},
        "Working", "NotAdmitted",
    ]);
    let answers = json!([
        {"record": record()}, {"synonyms": ["/a", "/b"]}, {"page": page()}, {"changes": changes()},
        {"updated": REVISION},
    ]);
    [
        label_variants("reply", &replies, reply),
        label_variants("answer", &answers, |answer| {
            reply(&done(json!({"Ok": answer}), &Value::Null))
        }),
        label_variants("hit", &json!(["server", "address"]), |hit| {
            reply(&done(json!({"Ok": answers[1]}), hit))
        }),
    ]
    .concat()
}

fn syncs() -> Vec<(String, Value)> {
    let sync = |sync: &Value| json!({"Sync": ["/eu", sync]});
    let stamp = |counter: u64| json!({"counter": counter, "node": 9});
    let term = json!({"epoch": 7, "primary": 8});
    let (log, seen) = (json!({"Log": [term, REVISION]}), json!({"Seen": [stamp(300)]}));
    let part = |item: &Value| {
        sync(&json!({"Part": {
            "id": 3, "index": 4, "is_last": true, "run": 5, "asked_at": TIME,
            "shipment": {"from": log, "to": seen, "items": [item]},
        }}))
    };
    let register = json!({
        "bound": stamp(1), "cleared": stamp(2), "needed": stamp(3), "knew": [stamp(4)], "stands": true,
    });
    let items = json!([
        {"Entry": record()}, {"Change": {"removed": "/a"}}, {"Commit": REVISION},
        {"Write": {"key": "/a", "register": register, "record": record()}},
    ]);
    let pull = json!({"position": log, "written_in": term, "received": [3, 4], "run": 5, "asked_at": TIME});
    [
        label_variants("sync", &json!([{"Nudge": term}, {"Pull": pull}]), sync),
        label_variants("part", &items, part),
    ]
    .concat()
}

fn service_errors() -> Vec<(String, Value)> {
    let service = |error: &Value| json!({"Service": error});
    let refused = |error: &Value| service(&json!({"refused": error}));
    let name = |error: &Value| refused(&json!({"invalid_name": error}));
    let filter = |error: &Value| refused(&json!({"invalid_filter": error}));
    let own = json!([
        "unavailable", "outcome_unknown", "unauthenticated", "too_many_steps", "too_large",
        "clock_overflow", {"broken_delegation": "/a"}, {"no_server": "/a"}, {"spans_zones": "/a"},
    ]);
    let not_symmetric = json!(["condition", "move", "protection", "long_name", "fresh_read"]);
    let at_a_name = "not_found already_bound not_a_context no_address is_a_context not_empty \
        move_into_itself alias_loop too_many_aliases too_long too_deep invalid_attribute_key \
        attributes_too_large too_many_attributes too_many_addresses delegate_too_long empty_binding \
        holds_no_addresses delegated outside denied changed invalid_protection cannot_be_leased";
    let others = json!([
        "is_root", "full", "too_many_moves", "start_again", "out_of_sequence", {"zone_full": {"limit": 300}},
        {"dangling_alias": {"at": "/a", "target": "/b/c", "missing": "/b"}},
        {"attribute_taken": {"at": "/a", "key": "k"}}, {"repeated_attribute": {"at": "/a", "key": "k"}},
    ]);
    let in_a_name = "empty_label label_too_long bad_escape control_character parent_step";
    let in_a_filter = "expected_opening expected_closing expected_key expected_operator \
        unsupported_operator infix_operator bad_escape unsupported_rule unmatched_closing \
        trailing_text too_deep";
    let offset = json!({"offset": 300});
    [
        label_variants("service", &own, service),
        label_variants("not_symmetric", &not_symmetric, |it| {
            service(&json!({"not_symmetric": it}))
        }),
        label_variants("refused", &with_same_fields(at_a_name, &json!({"at": "/a"})), refused),
        label_variants("refused", &others, refused),
        label_variants("name", &with_same_fields(in_a_name, &offset), name),
        label_variants("name", &json!(["empty", "too_long", "too_deep"]), name),
        label_variants("filter", &with_same_fields(in_a_filter, &offset), filter),
        label_variants(
            "filter",
            &json!(["too_long", {"unescaped": {"offset": 300, "byte": 200}}]),
            filter,
        ),
    ]
    .concat()
}

#[test]
fn the_name_of_the_protocol_stays_as_it_is() {
    assert_eq!(NameProtocol::NAME, "rota-names/4");
}

#[test]
fn every_message_stays_as_it_is() {
    let who_serves = ("who-serves".into(), json!({"WhoServes": {"task": 1, "leg": 2}}));
    let messages = [vec![who_serves], asks(), replies(), syncs()].concat().into_iter();
    let envelope = |(label, message)| {
        (label, json!({"message": message, "servers": [[1, SERVER]], "data_id": 7}))
    };
    assert_json::<Envelope>(include_str!("golden/messages.txt"), messages.map(envelope));
}

#[test]
fn every_call_stays_as_it_is() {
    let client_calls = json!([
        "Status", "Delegations", {"Export": {"context": "/eu", "resume": [REVISION, cursor()]}},
        {"Import": {"number": 1, "size": 300, "offset": 2, "parts": [[3, 255]]}},
        {"AddMember": SERVER}, {"RemoveMember": "[::1]:7353"}, "Revocations",
    ]);
    let mut calls =
        label_variants("client", &client_calls, |call| json!({"Client": [[0, 255], call]}));
    calls.push(("member".into(), json!({"Member": [0, 255]})));
    calls.push(("inherit".into(), json!({"RevocationsIfChanged": vec![9; 32]})));
    calls.push(("gateway".into(), json!({"Gateway": [0, 255]})));
    assert_json::<Call>(include_str!("golden/calls.txt"), calls);
}

#[test]
fn every_reply_stays_as_it_is() {
    let replies = json!(["Done", {"Delegations": ["/", ["/eu"]]}, {"Export": [REVISION, page()]}, {"Member": [0, 255]}, {"Revocations": [vec![9; 16]]}]);
    let status = |role: &Value| {
        json!({"Ok": {"Status": {
            "address": SERVER, "zone": "/eu", "role": role, "members": ["192.0.2.1:7353"],
            "revision": REVISION, "names": 3, "lag": TIME, "log_entries": 4, "size": 5, "max_size": 6,
        }}})
    };
    let roles = json!(["primary", "secondary", "isolated", "waiting", "symmetric"]);
    let replies = [
        label_variants("reply", &replies, |reply| json!({"Ok": reply})),
        label_variants("status", &roles, status),
    ];
    assert_json::<Result<Reply, Refusal>>(include_str!("golden/replies.txt"), replies.concat());
}

#[test]
fn every_refusal_stays_as_it_is() {
    let own = json!([{"NotLeader": SERVER}, {"ImportTooLarge": {"size": 301, "limit": 300}}, "TooManyImports", "UnknownCaller"]);
    let membership = |error: &Value| json!({"Membership": error});
    let of_a_server = "alone not_waiting has_data catching_up not_a_member no_majority";
    let refusals = [
        label_variants("refusal", &own, Value::clone),
        label_variants("membership", &with_same_fields(of_a_server, &json!(SERVER)), membership),
        label_variants(
            "membership",
            &json!(["fixed", "busy", {"unreachable": [SERVER, "why"]}]),
            membership,
        ),
        service_errors(),
    ];
    let replies = refusals.concat().into_iter().map(|(label, it)| (label, json!({"Err": it})));
    assert_json::<Result<Reply, Refusal>>(include_str!("golden/refusals.txt"), replies);
}
