//! Import and export of LDIF.

use std::fs;

use super::ldap::FIRM;
use super::{Served, input, shared, stdout};

const TYPED: &str = "\
version: 1
# A comment that is
  folded.

dn: uid=kid+cn=The Kid,ou=left out,ou=people,dc=example,dc=org
objectClass: account
uid: kid
cn: The Kid
description: one line, fol
 ded
# within an entry
jpegPhoto:: /9j/AAE=
cn;lang-de:   Das Kind


dn:: Y249w5xiZXIsb3U9cGVvcGxlLGRjPWV4YW1wbGUsZGM9b3Jn
objectClass: person
cn:: w5xiZXI=
sn:: IGxlYWRpbmc=
seeAlso:

DN: OU=people, DC=example, DC=org
changetype: add
objectClass: organizationalUnit
ou: people
";

/// The lines of each entry, unfolded and sorted, with keys in lower case.
fn entries(ldif: &str) -> Vec<Vec<String>> {
    let line = |line: &str| line.split_once(':').map(|(key, rest)| key.to_lowercase() + ":" + rest);
    let entry = |text: &str| {
        let mut lines: Vec<_> = text.lines().filter_map(line).collect();
        lines.sort();
        lines
    };
    let mut entries: Vec<_> =
        ldif.replace("\r\n", "\n").replace("\n ", "").split("\n\n").map(entry).collect();
    entries.retain(|lines| lines.iter().any(|it| it.starts_with("dn:")));
    entries.sort();
    entries
}

#[test]
#[ignore = "needs OpenLDAP's tools, and the LDIF in ROTA_TEST_DATA"]
fn public_files_keep_every_entry() {
    let served = Served::start("");
    // The files leave out their top entries.
    for (context, file, base, supplied) in [
        ("/firm", "spring-setup_data.ldif", FIRM, 1),
        ("/crew", "planetexpress-amy.ldif", "dc=planetexpress,dc=com", 2),
    ] {
        // One password is in base64 without need.
        let plain = "userPassword: {SSHA}wJv9s2Z9m0bS0R1WY7B7BEfDUVOC86cpV/uC0w==";
        let encoded =
            "userPassword:: e1NTSEF9d0p2OXMyWjltMGJTMFIxV1k3QjdCRWZEVVZPQzg2Y3BWL3VDMHc9PQ=\n =";
        let original = entries(&fs::read_to_string(shared(file)).unwrap().replace(encoded, plain));
        served.output(&format!("import {} {context}", shared(file).display()));
        served.output(&format!("export {context} -o out.ldif"));
        let exported = entries(&fs::read_to_string(served.path("out.ldif")).unwrap());
        assert_eq!(exported.len(), original.len() + supplied);
        assert!(original.iter().all(|entry| exported.contains(entry)), "{exported:#?}");
        let parsed = stdout(&mut served.client_tool("ldapadd -n -f out.ldif"));
        assert_eq!(parsed.matches("adding new entry").count(), exported.len());

        served.output(&format!("publish {context} --ldap {base}"));
        let mut public = exported;
        for lines in &mut public {
            lines.retain(|it| !it.starts_with("userpassword:"));
        }
        assert_eq!(entries(&stdout(&mut served.ldapsearch(base, ""))), public);
    }
    let amy = "SN=kroker+cn=amy wong,ou=people,dc=planetexpress,dc=com";
    assert!(stdout(&mut served.ldapsearch(amy, "mail")).contains("mail: amy@planetexpress.com"));
}

#[test]
fn files_as_people_save_them_give_the_same_entries() {
    let served = Served::start("");
    let exported = |context: &str, ldif: &str| {
        served.write("in.ldif", ldif);
        served.output(&format!("import in.ldif {context}"));
        served.output(&format!("export {context} --format ldif"))
    };
    let clean = exported("/clean", TYPED);
    assert_eq!(entries(&clean).len(), 5);
    for line in [
        "dn: ou=left out,OU=people,dc=example,dc=org",
        "dn: cn=The Kid+uid=kid,ou=left out,OU=people,dc=example,dc=org",
        "dn:: Y249w5xiZXIsT1U9cGVvcGxlLGRjPWV4YW1wbGUsZGM9b3Jn",
        "description: one line, folded",
        "jpegPhoto:: /9j/AAE=",
        "cn;lang-de: Das Kind",
        "sn:: IGxlYWRpbmc=",
        "seeAlso:",
    ] {
        assert!(clean.lines().any(|it| it == line), "{line} is not in {clean}");
    }
    assert_eq!(exported("/crlf", &TYPED.replace('\n', "\r\n")), clean);
    assert_eq!(exported("/blanks", &TYPED.replace("/9j/AAE=", "/9j/ \n AAE= ")), clean);
    assert_eq!(exported("/cut", TYPED.trim_end()), clean);
    assert_eq!(exported("/mark", &format!("\u{feff}{TYPED}")), clean);
    assert_eq!(exported("/again", &clean), clean);
}

#[test]
fn bindings_outlast_an_export_and_an_import() {
    let served = Served::start("");
    served.script(
        "bind /prod/db/a,b 192.0.2.1:5432 db:1 --parents --attr größe=1
         alias /prod/main /prod/db/a,b
         export /prod --origin example.org -o prod.ldif
         import prod.ldif /copy",
    );
    assert_eq!(served.output("resolve /copy/main"), served.output("resolve /prod/main"));
    assert_eq!(served.output("search /copy (größe=1)"), "/copy/db/a,b\n");
}

#[test]
fn an_error_names_file_and_line_and_nothing_is_imported() {
    let served = Served::start("");
    for (lines, expected) in [
        ("cn: b", "line 4: "),
        ("dn: no DN\ncn: b", "line 4: "),
        ("dn: cn=b,o=x\nno colon", "line 5: "),
        ("dn: cn=b,o=x\ncn:: !!", "line 5: "),
        ("dn: cn=b,o=x\njpegPhoto:< file:///photo.jpg", "line 5: "),
        ("dn: cn=b,o=x\nchangetype: delete", "line 5: "),
        ("dn: cn=b,o=x\ncn: b\ndn: cn=c,o=x", "line 6: "),
        ("dn: CN=A,o=x\ncn: a", "line 4: cn=a,o=x is on line 1 already"),
        ("dn: cn=b,o=y\ncn: b", "line 4: cn=b,o=y has no base in common"),
    ] {
        served.write("in.ldif", format!("dn: cn=a,o=x\ncn: a\n\n{lines}\n"));
        let (status, _, message) = served.command("import in.ldif /x");
        assert!(
            status == 2 && message.contains(&format!("in.ldif: {expected}")),
            "{lines}: {message}"
        );
    }
    assert_eq!(served.output("list /"), "");
}

#[test]
fn an_import_leaves_the_attributes_of_its_context_alone() {
    let served = Served::start("");
    let import = |description: &str, flag: &str| {
        served.write("in.ldif", format!("dn: dc=x\ndescription: {description}\n"));
        served.command(&format!("import in.ldif /x {flag}")).0
    };
    assert_eq!([import("old", ""), import("new", "")], [0, 1]);
    assert_eq!(served.output("search /x (description=old)"), "/x\n");
    assert_eq!(import("new", "--replace"), 0);
    assert_eq!(served.output("search /x (description=new)"), "/x\n");
}

#[test]
fn members_are_spelled_as_their_entries_are() {
    let served = Served::start("");
    served.write("in.ldif", "dn: cn=g,dc=x\nmember: uid=j , dc=x\ndescription: uid=j , dc=x\n");
    served.output("import in.ldif /x");
    let exported = served.output("export /x --format ldif");
    assert!(exported.contains("description: uid=j , dc=x\nmember: uid=j,dc=x\n"), "{exported}");
}

#[test]
fn an_export_says_what_it_leaves_out() {
    let served = Served::start("");
    served.script(
        "alias /prod/far /other --parents
         alias /prod/near /prod/far
         bind /prod/short db:1 --lease 1h
         delegate /prod/sub 127.0.0.1:1",
    );
    let (status, _, message) = served.command("export /prod --origin o=x --format ldif");
    let names: Vec<_> =
        message.lines().filter_map(|it| it.split(": ").find(|it| it.starts_with('/'))).collect();
    assert_eq!((status, names), (0, vec!["/prod/far", "/prod/short", "/prod/sub"]));
}

#[test]
#[ignore = "needs the files in ROTA_TEST_DATA"]
fn address_books_import_under_an_origin_and_other_files_name_their_fault() {
    let served = Served::start("");
    let import =
        |file: &str, words| served.command(&format!("import {} {words}", input(file).display()));
    for (file, context) in [("flat-book.ldif", "/flat"), ("address-book.ldif", "/book")] {
        let (status, _, messages) = import(file, format!("{context} --origin o=friends"));
        assert_eq!(status, 0, "{messages}");
        let export = served.output(&format!("export {context} --format ldif"));
        let ann = export.lines().find(|it| it.starts_with("dn: cn=Ann Lee,"));
        assert!(
            ann.is_some_and(|it| it.ends_with(",o=friends")) && export.contains("Bo Ek"),
            "{export}"
        );
    }
    for (file, cause) in [("range.ldif", "partial"), ("latin1.ldif", "Latin-1")] {
        let (status, _, messages) = import(file, "/bad".into());
        assert!(status == 2 && messages.contains(cause), "{messages}");
    }
    assert_eq!(served.command("list /bad").0, 1);

    assert_eq!(import("offset.jsonl", "/leased".into()).0, 0);
    assert!(served.output("export /leased").contains("2030-03-04T10:00:0"));

    served
        .write("a.ldif", "dn: o=x\ncontrol: 1.2.840.113556.1.4.805 false\nchangetype: add\no: x\n");
    served.output("import a.ldif /x");
    assert!(!served.output("export /x --format ldif").contains("control"));
}
