//! Searches and comparisons with the tools of `OpenLDAP`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Served, shared, stdout};
use crate::process::finish;

pub(super) const FIRM: &str = "dc=261consulting,dc=com";

impl Served {
    /// One of `OpenLDAP`'s programs, with its flags.
    pub(super) fn client_tool(&self, words: &str) -> Command {
        let mut command = self.tool(words);
        command.args(["-x", "-H", &format!("ldap://{}", self.ldap)]);
        command
    }

    pub(super) fn ldapsearch(&self, base: &str, flags: &str) -> Command {
        let mut command = self.client_tool("ldapsearch -LLL -o ldif-wrap=no");
        command.args(["-b", base]).args(flags.split_whitespace());
        command
    }

    /// The DNs that are found, sorted, and without the base.
    #[track_caller]
    pub(super) fn found(&self, base: &str, flags: &str, filter: &str) -> Vec<String> {
        let output = stdout(self.ldapsearch(base, flags).args([filter, "1.1"]));
        let dns = output.lines().filter_map(|line| line.strip_prefix("dn: "));
        let mut dns: Vec<_> = dns.map(|dn| dn.replace(&format!(",{base}"), "")).collect();
        dns.sort();
        dns
    }

    pub(super) fn serve_firm(&self, token: &str) {
        let file = shared("spring-setup_data.ldif");
        self.output(&format!("import {} /firm {token}", file.display()));
        self.output(&format!("publish /firm --ldap {FIRM} {token}"));
    }
}

fn firm(flags: &str) -> Served {
    let served = Served::start(flags);
    served.serve_firm("");
    served
}

#[test]
#[ignore = "needs ldapsearch, and the LDIF in ROTA_TEST_DATA"]
fn the_root_names_what_is_published_and_scopes_hold() {
    let served = firm("");
    served.output("bind /secret db:1");
    let root = stdout(&mut served.ldapsearch("", "-s base +"));
    for line in [&format!("namingContexts: {FIRM}"), "supportedLDAPVersion: 3"] {
        assert!(root.lines().any(|it| it == line), "{root}");
    }
    assert_eq!(served.found(FIRM, "-s base", "(objectClass=*)"), [FIRM]);
    assert_eq!(
        served.found(FIRM, "-s one", "(objectClass=*)"),
        ["ou=Norway", "ou=Sweden", "ou=groups"]
    );
    assert_eq!(served.found(FIRM, "-s sub", "(objectClass=*)").len(), 14);
    assert_eq!(served.found(FIRM, "-s children", "(objectClass=*)").len(), 13);
    assert_eq!(served.found("OU=norway , DC=261Consulting,dc=com", "", "(sn=*)").len(), 1);

    let (status, _, message) =
        finish(&mut served.ldapsearch(&format!("cn=x,ou=Norway,{FIRM}"), ""));
    assert!(
        status == 32 && message.contains(&format!("Matched DN: ou=Norway,{FIRM}")),
        "{message}"
    );
    for (base, status) in [("", 32), ("dc=com", 32), ("cn=secret", 32), ("no DN", 34)] {
        assert_eq!(finish(&mut served.ldapsearch(base, "")).0, status, "{base}");
    }
}

#[test]
#[ignore = "needs ldapsearch, and the LDIF in ROTA_TEST_DATA"]
fn every_kind_of_filter_counts_the_same_with_and_without_indexes() {
    let member = "(uniqueMember=CN=some person2, ou=company1, ou=Sweden, dc=261consulting, dc=com)";
    let cases = [
        ("(objectclass=PERSON)", 5),
        ("(objectClass=top)", 14),
        ("(cn=some  person)", 3),
        ("(dc=261consulting)", 1),
        ("(uid=*)", 5),
        ("(uid=some.p*)", 4),
        ("(description=*company1*)", 4),
        ("(description=s*2*n)", 1),
        ("(description=*Person+Person)", 1),
        ("(sn>=person2)", 0),
        ("(sn:caseIgnoreOrderingMatch:=Person2)", 3),
        ("(sn~=person)", 3),
        ("(&(objectClass=person)(!(sn=Person)))", 2),
        ("(|(ou=groups)(cn=role_*))", 3),
        ("(!(objectClass=person))", 9),
        ("(cn:caseExactMatch:=Some Person)", 3),
        ("(cn:caseExactMatch:=some person)", 0),
        ("(ou:dn:=Norway)", 3),
        ("(!(cn:1.2.3:=x))", 0),
        ("(missing=*)", 0),
        ("(&)", 14),
        ("(|)", 0),
        (member, 2),
    ];
    for served in ["", "--indexes objectClass,cn,sn,uid,ou,dc,description,uniqueMember"].map(firm) {
        for (filter, count) in cases {
            assert_eq!(served.found(FIRM, "", filter).len(), count, "{filter}");
        }
        served.output("bind /firm/Newcomer db:1");
        assert_eq!(served.found(FIRM, "", "(cn=newcomer)"), ["cn=Newcomer"]);
    }
}

#[test]
#[ignore = "needs ldapsearch, and the LDIF in ROTA_TEST_DATA"]
fn attributes_are_selected_and_compared() {
    let (served, dn) = (firm(""), format!("cn=Some Person,ou=company1,ou=Norway,{FIRM}"));
    let shown =
        |flags| stdout(&mut served.ldapsearch(&dn, flags)).replace(&format!("dn: {dn}\n"), "");
    assert_eq!(shown("SN uid missing"), "sn: Person\nuid: some.norwegian\n\n");
    assert_eq!(shown("-A sn"), "sn:\n\n");
    assert_eq!(shown("1.1"), "\n");
    assert_eq!((shown("*").lines().count(), shown("*")), (10, shown("")));

    for (assertion, status) in [
        ("sn:PERSON", 6),
        ("sn:other", 5),
        ("mail:x", 16),
        ("userPassword:password", 50),
        ("x--userPa-c3-9fword:password", 50),
    ] {
        assert_eq!(finish(served.client_tool("ldapcompare").args([&dn, assertion])).0, status);
    }
}

#[test]
#[ignore = "needs ldapsearch"]
fn limits_and_pages_cut_a_long_result() {
    let served = Served::start("");
    let entries: Vec<_> = (0..1000).map(|it| format!("dn: uid={it},o=big\nuid: {it}\n")).collect();
    served.write("big.ldif", entries.join("\n"));
    served.script("import big.ldif /big\npublish /big --ldap o=big");
    let all = served.found("o=big", "", "(uid=*)");
    assert_eq!(all.len(), 1000);
    for size in [1, 7, 256, 1000, 5000] {
        assert_eq!(served.found("o=big", &format!("-E pr={size}/noprompt"), "(uid=*)"), all);
    }
    let paged = stdout(&mut served.ldapsearch("o=big", "-E pr=300/noprompt (uid=*)"));
    assert_eq!(paged.matches("# pagedresults: ").count(), 4);

    for (flags, status, count) in
        [("-z 3", 4, 3), ("-z 1000", 0, 1000), ("-z 10 -E pr=4/noprompt", 4, 10)]
    {
        let (actual, output, _) = finish(served.ldapsearch("o=big", flags).arg("(uid=*)"));
        assert_eq!((actual, output.matches("dn: ").count()), (status, count), "{flags}");
    }
    let nested = format!("{}(uid=1){}", "(!".repeat(64), ")".repeat(64));
    assert_eq!(finish(served.ldapsearch("o=big", "").arg(nested)).0, 11);
    assert_eq!(finish(&mut served.ldapsearch("o=big", "-E !sss=uid")).0, 12);
}

#[test]
#[ignore = "needs ldapsearch"]
fn special_characters_are_escaped_and_stay_text() {
    let served = Served::start("");
    served.script(
        "bind /prod/a,b+c;<d> 192.0.2.1:80 --parents --attr größe=x*(y) --attr dn=z
         bind /prod/#hash db:1
         alias /prod/near /prod/#hash
         alias /prod/leak /secret
         publish /prod --ldap o=prod --attribute größe --attribute dn",
    );
    let dns = [r"cn=\#hash", r"cn=a\,b\+c\;\<d\>", "cn=leak", "cn=near"];
    assert_eq!(served.found("o=prod", "-s one", "(cn=*)"), dns);
    let entry = stdout(&mut served.ldapsearch(r"cn=a\2Cb\2bc\;\<d\>,o=prod", ""));
    for line in
        ["cn: a,b+c;<d>", "rotaAddress: 192.0.2.1:80", "x--gr-c3-b6-c3-9fe: x*(y)", "x--dn: z"]
    {
        assert!(entry.lines().any(|it| it == line), "{entry}");
    }
    assert_eq!(served.found("o=prod", "", r"(x--gr-c3-b6-c3-9fe=x\2a\28y\29)"), [dns[1]]);
    assert_eq!(served.found("o=prod", "", "(rotaTarget=*)"), ["cn=near"]);
}

#[test]
#[ignore = "needs OpenLDAP's tools, and the LDIF in ROTA_TEST_DATA"]
fn writes_are_refused() {
    let (served, dn) = (firm(""), format!("ou=groups,{FIRM}"));
    let before = served.output("export /firm");
    served.write("add", format!("dn: ou=new,{FIRM}\nou: new\n"));
    served.write("modify", format!("dn: {dn}\nchangetype: modify\nreplace: ou\nou: x\n"));
    let (delete, rename) = (format!("ldapdelete {dn}"), format!("ldapmodrdn {dn} ou=x"));
    for words in ["ldapadd -f add", "ldapmodify -f modify", &delete, &rename, "ldappasswd -s new"] {
        let (status, output, messages) = finish(&mut served.client_tool(words));
        assert!(
            status != 0 && (output + &messages).contains("unwilling to perform (53)"),
            "{words}"
        );
    }
    assert_eq!(served.output("export /firm"), before);
}

#[test]
fn a_malformed_request_harms_nothing() {
    // For `(&(cn=a*)(!(cn=b)))` below `o=x`.
    const SEARCH: &[u8] =
        b"\x30\x33\x02\x01\x01\x63\x2e\x04\x03o=x\x0a\x01\x02\x0a\x01\0\x02\x01\0\
        \x02\x01\0\x01\x01\0\xa0\x16\xa4\x09\x04\x02cn\x30\x03\x80\x01a\xa2\x09\xa3\x07\x04\x02cn\
        \x04\x01b\x30\0";
    let served = Served::start("");
    served.script("bind /x/a db:1 --parents\npublish /x --ldap o=x");
    let ask = |request: &[u8]| {
        let (mut stream, mut response) = (TcpStream::connect(served.ldap).unwrap(), Vec::new());
        let _ = stream.write_all(request).and_then(|()| stream.shutdown(Shutdown::Write));
        let _ = stream.read_to_end(&mut response);
        String::from_utf8_lossy(&response).into_owned()
    };
    let (good, mut rng) = (ask(SEARCH), ChaCha8Rng::seed_from_u64(1));
    assert!(good.contains("cn=a,o=x"), "{good}");
    for request in [&b"GET / HTTP/1.1\r\n\r\n"[..], b"\x30\x84\x7f\xff\xff\xff", b"\x30\x80\0\0"] {
        assert!(ask(request).contains("the request is malformed, or larger than 4 MiB"));
    }
    for _ in 0..2000 {
        let mut bytes = SEARCH.to_vec();
        for _ in 0..rng.random_range(1..4) {
            bytes[rng.random_range(0..SEARCH.len())] = rng.random();
        }
        ask(&bytes);
    }
    assert_eq!(ask(SEARCH), good);
    assert!(!served.log(0).contains("panicked"));
}

#[test]
#[ignore = "needs ldapsearch"]
fn a_filter_cannot_read_a_large_group_again_and_again() {
    let served = Served::start("");
    let members: Vec<_> = (0..25_000).map(|it| format!("memberUid: uid={it},o=x\n")).collect();
    served.write("group.ldif", format!("dn: o=x\n{}", members.concat()));
    served.script("import group.ldif /x\npublish /x --ldap o=x");
    for (terms, status) in [(10, 0), (2000, 11)] {
        let filter = format!("(|{})", "(memberUid=*z*)".repeat(terms));
        assert_eq!(finish(served.ldapsearch("o=x", "").arg(filter)).0, status);
    }
}
