//! The entries that the API makes are a stored format.

use gateway_consul::Networks;

use crate::zone::Zone;

#[test]
fn entries_are_stored_as_they_were() {
    let mut zone = Zone::new();
    zone.networks = Networks(vec!["10.0.0.0/8".parse().unwrap()]);
    zone.register(
        r#"{"Name": "web", "ID": "One", "Port": 80, "Tags": ["b", "a"], "Meta": {"K": "1", "k": "2"},
            "Weights": {"Passing": 2}, "EnableTagOverride": true, "TaggedAddresses": {"wan": {"Address": "w", "Port": 1}},
            "Checks": [{"TTL": "5s", "Name": "n", "Notes": "m", "DeregisterCriticalServiceAfter": "1m"},
                       {"HTTP": "https://h/up", "Header": {"A": ["b"]}, "Interval": "2s"}, {"TCP": "h:1", "Interval": "3s"}]}"#,
    );
    zone.put("agent/check/warn/service:One:1?note=slow", "");
    let (ended, id) =
        (zone.session(""), zone.session(r#"{"Name": "s", "TTL": "10s", "Behavior": "delete"}"#));
    zone.put(&format!("kv/App/?acquire={id}&flags=7"), "1");
    zone.put(&format!("kv/b?acquire={ended}"), "2");
    zone.put(&format!("session/destroy/{ended}"), "");
    let mut lines = Vec::new();
    for record in zone.directory.records() {
        lines.push(format!("{} {:?}", record.name, record.binding));
        for attribute in &record.attributes {
            lines.extend(attribute.texts().map(|text| format!("    {}={text}", attribute.key())));
        }
    }
    let text = lines.join("\n") + "\n";
    assert!(text == include_str!("golden/entries.txt"), "{text}");
}
