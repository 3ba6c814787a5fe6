//! `rota name publish`.

use name_server::Update;
use name_server::naming_core::Binding;

use super::Served;
use crate::name::tokens::Keys;

#[test]
fn it_lists_the_names_that_dns_cannot_carry() {
    let (served, long) = (Served::start(""), "x".repeat(64));
    let deep = ["y".repeat(60).as_str(); 4].join("/");
    served.script(&format!(
        "bind /prod/{long}/a 192.0.2.1 --parents
         bind /prod/{deep} 192.0.2.1 --parents
         bind /prod/bücher 192.0.2.1
         bind /prod/socket unix:/run/db
         bind /prod/typo 192.0.2.1 --attr dns=MXX
         alias /prod/leak /secret"
    ));
    let expected = format!(
        "/prod/leak: its target /secret is not published in DNS
/prod/socket: the address unix:/run/db is neither an IP address nor a host with a port
/prod/typo: the record `MXX` is left out: `MXX` is not a type of record
/prod/{long}: its label has no form in DNS, where each part between dots has 1 to 63 bytes, so all below it is left out too
/prod/{deep}: its domain name would pass 255 bytes
"
    );
    assert_eq!(served.output("publish /prod --dns example.org"), expected);
}

#[test]
fn a_domain_or_a_base_shows_one_context() {
    let served = Served::start("");
    served.script(
        "bind /prod/a 192.0.2.1 --parents
         bind /test/a 192.0.2.2 --parents
         publish /prod --dns Example.ORG. --ldap dc=example,dc=org
         publish /prod --dns example.org",
    );
    let listed = "/prod\tdns\texample.org\n/prod\tldap\tdc=example,dc=org\n";
    assert_eq!(served.output("publish /"), listed);
    for (words, status) in [
        ("/test --dns example.org", 1),
        ("/test --ldap DC=Example,dc=org", 1),
        ("/test --dns example.org --remove", 1),
        ("/missing --dns example.net", 1),
        ("/test --dns a..b", 2),
        ("/test --ldap example.org", 2),
    ] {
        assert_eq!(served.command(&format!("publish {words}")).0, status, "{words}");
    }
    served.script("publish /test --dns example.org --replace\npublish /prod --ldap dc=example,dc=org --remove");
    assert_eq!(served.output("publish /"), "/test\tdns\texample.org\n");
}

#[test]
fn only_an_administrator_publishes() {
    let keys = Keys::new();
    let served = Served::start(&keys.server_flag());
    let writer = keys.issue("writer", "/ --rights write");
    served.output(&format!("bind /prod/a 192.0.2.1 --parents {writer}"));
    for words in
        ["publish /prod --dns example.org", "alias /.published/dns/example.org /prod --parents"]
    {
        assert_eq!(served.command(&format!("{words} {writer}")).0, 1, "{words}");
    }
    served.output(&format!("publish /prod --dns example.org {}", keys.flag("admin")));
    assert_eq!(served.command(&format!("unbind /.published/dns/example.org {writer}")).0, 1);
    served.output(&format!("export /prod --format zone --origin example.org {writer}"));
}

#[test]
fn a_serial_rises_with_each_publication_and_outlasts_its_own() {
    let served = Served::start("");
    let serial = |commands: &str| {
        served.script(commands);
        let zone = served.output("export /prod --format zone");
        zone.lines().nth(2).unwrap().split(' ').nth(2).unwrap().parse::<u32>().unwrap()
    };
    let first = serial("alias /prod/far /other/x --parents\npublish /prod --dns example.org");
    assert_eq!(serial("bind /other/x 192.0.2.1 --parents"), first);
    assert!(serial("publish /other --dns example.net") > first);
    assert!(
        serial("publish /prod --dns example.org --remove\npublish /prod --dns example.org")
            > first + 1
    );
}

#[test]
fn records_are_set_on_any_entry() {
    let served = Served::start("");
    served.script(
        "bind /prod/www 192.0.2.1 --parents --attr dns-ttl=1
         set /prod dns-ttl=5m
         set /prod/www --remove dns-ttl",
    );
    assert_eq!(served.command("set /prod/_dmarc dns=x").0, 1);
    served.output("set /prod/a/b kind=empty --parents");
    assert_eq!(served.output("search / (kind=empty)"), "/prod/a/b\n");
    let zone = served.output("export /prod --format zone --origin example.org");
    assert!(zone.contains("www.example.org.\t300\tIN\tA\t192.0.2.1\n"), "{zone}");
}

#[test]
fn a_publication_ends_with_its_context() {
    for (mode, ending) in [
        ("primary", "unbind /up/pub --recursive"),
        ("primary", "unbind /link/PUB --recursive"),
        ("primary", "move /up /down"),
        ("symmetric", "unbind /up --recursive"),
    ] {
        let served = Served::start(&format!("--mode {mode}"));
        served.script(&format!(
            "bind /up/pub/a 192.0.2.1 --parents
             alias /link /up
             publish /up/pub --dns example.org --ldap dc=example
             {ending}
             bind /up/pub/private 192.0.2.2 --parents"
        ));
        assert_eq!(served.output("publish /"), "", "{ending}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_ends_although_the_name_is_taken_again_at_once() {
    let served = Served::start("");
    let client = served.client();
    for _ in 0..20 {
        served.script("set /pub a=b --parents\npublish /pub --dns example.org");
        let again = Update::new().bind_to("/pub", Binding::Context(Vec::new())).unwrap();
        let take = async { while client.update(again.clone()).await.is_err() {} };
        tokio::join!(client.unbind("/pub"), take).0.unwrap();
        assert_eq!(client.publications("/").await.unwrap(), []);
    }
}
