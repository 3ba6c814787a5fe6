//! Contexts that answer with their entries.

use super::Served;
use super::dig::dig;
use crate::name::http::Api;

#[test]
#[ignore = "needs dig"]
fn a_service_answers_with_its_instances_that_have_not_failed() {
    let mut served = Served::start("--http 127.0.0.1:0 --dns-transfer 127.0.0.1");
    let (api, long) = (Api::of(&mut served.group, 0), "x".repeat(64));
    for (id, address, port) in
        [("a", "192.0.2.1", 80), ("b", "2001:db8::2", 81), (&long, "192.0.2.3", 82)]
    {
        let check = serde_json::json!({"TTL": "1h", "Status": "warning"});
        let instance = serde_json::json!({"Name": "web", "ID": id, "Address": address, "Port": port, "Check": check});
        api.put("agent/service/register", &instance.to_string());
    }
    served.script("bind /services/plain/a 192.0.2.9:80 --parents\npublish /services --dns test");
    assert_eq!(served.short("plain.test"), [""; 0]);
    let sorted = |question| served.sorted(question);
    assert_eq!(sorted("web.test"), ["192.0.2.1", "192.0.2.3"]);
    assert_eq!(sorted("web.test AAAA"), ["2001:db8::2"]);
    let services = ["0 1 80 a.web.test.", "0 1 81 b.web.test.", "0 1 82 ip-192-0-2-3.web.test."];
    assert_eq!([sorted("web.test SRV"), sorted("_web._tcp.test SRV")], [services; 2]);
    assert_eq!(served.dig("web.test SRV").additional.len(), 3);

    api.put("agent/check/fail/service:a", "");
    assert_eq!(sorted("web.test"), ["192.0.2.3"]);
    assert_eq!(sorted("web.test SRV"), services[1..]);
    assert_eq!(served.dig("a.web.test").status, "NXDOMAIN");
    let transfer = dig(served.dns, "test AXFR");
    assert!(
        !transfer.contains("192.0.2.1") && transfer.matches("192.0.2.3").count() == 2,
        "{transfer}"
    );

    served.output("bind /services/web/brief 192.0.2.4 --lease 20s");
    let ttl = |record: &String| record.split(' ').nth(1).unwrap().parse::<u32>().unwrap();
    assert!(
        matches!(&served.dig("web.test").answer[..], [one, two] if ttl(one) <= 20 && ttl(two) <= 20)
    );
}
