//! Binds, TLS, and who sees passwords.

use std::fs;

use super::ldap::FIRM;
use super::{Served, stdout};
use crate::name::tokens::Keys;
use crate::process::finish;

fn bind_flags(keys: &Keys, file: &str) -> String {
    format!("-D cn=anyone -w {}", fs::read_to_string(keys.path(file)).unwrap())
}

#[test]
#[ignore = "needs ldapsearch, and the LDIF in ROTA_TEST_DATA"]
fn passwords_are_seen_and_matched_only_with_a_token_that_reads_them() {
    let keys = Keys::new();
    let served = Served::start(&format!("{} --indexes userPassword", keys.server_flag()));
    served.serve_firm(&keys.flag("admin"));
    keys.issue("norway", "/firm/ou=Norway --rights read");
    keys.issue("writer", "/ --rights bind");
    let [admin, norway, writer] = ["admin", "norway", "writer"].map(|it| bind_flags(&keys, it));

    for (flags, seen) in [("", 0), (&writer, 0), (&norway, 1), (&admin, 5)] {
        for wanted in ["", "userPassword", "USERPASSWORD", "* +"] {
            let output = stdout(&mut served.ldapsearch(FIRM, &format!("{flags} {wanted}")));
            assert_eq!(output.to_lowercase().matches("password:").count(), seen, "{wanted}");
        }
        for filter in [
            "(userPassword=*)",
            "(userpassword=password)",
            "(userPassword:octetStringMatch:=password)",
            "(:octetStringMatch:=password)",
            "(2.5.4.35=password)",
            "(&(uid=*)(!(userPassword=wrong)))",
            "(x--user-50assword=password)",
            "(x--userPa-c3-9fword=pass*)",
        ] {
            assert_eq!(served.found(FIRM, flags, filter).len(), seen, "{filter}");
        }
    }
    assert_eq!(served.found(FIRM, &admin, "(userPassword=PASSWORD)").len(), 0);
}

#[test]
#[ignore = "needs ldapwhoami"]
fn a_bind_takes_only_a_valid_token() {
    let (keys, strangers) = (Keys::new(), Keys::new());
    let served = Served::start(&keys.server_flag());
    let whoami = |flags: &str| finish(&mut served.client_tool(&format!("ldapwhoami {flags}")));
    assert_eq!(whoami("").1, "anonymous\n");
    keys.issue("reader", "/ --rights read");
    assert!(whoami(&bind_flags(&keys, "reader")).1.starts_with("u:"));
    for words in ["bind /staff/ann db:1 --parents", "publish /staff --ldap o=firm"] {
        served.output(&format!("{words} {}", keys.flag("admin")));
    }
    assert_eq!(whoami(&bind_flags(&keys, "reader").replace("cn=anyone", "cn=ann,o=firm")).0, 49);

    served.output(&format!(
        "token revoke {} {}",
        keys.path("reader").display(),
        keys.flag("admin")
    ));
    for flags in
        [&bind_flags(&keys, "reader"), &bind_flags(&strangers, "admin"), "-D cn=a -w password"]
    {
        assert_eq!(whoami(flags).0, 49);
    }
    assert_eq!(whoami("-D cn=a").0, 53);
}

#[test]
#[ignore = "needs ldapwhoami"]
fn tls_starts_on_request_or_at_once() {
    let keys = Keys::new();
    keys.run("certs tls --host 127.0.0.1");
    let served =
        Served::start(&format!("{} --tls {}", keys.server_flag(), keys.path("tls").display()));
    for way in ["-ZZ -H ldap", "-H ldaps"] {
        let words = format!("ldapwhoami -x {} {way}://{}", bind_flags(&keys, "admin"), served.ldap);
        assert_ne!(finish(&mut served.tool(&words)).0, 0, "it does not know the authority");
        assert!(
            stdout(served.tool(&words).env("LDAPTLS_CACERT", keys.path("tls/ca.pem")))
                .starts_with("u:")
        );
    }
    let words = format!("openssl s_client -brief -tls1_2 -starttls ldap -connect {}", served.ldap);
    let (status, _, report) =
        finish(served.tool(&words).arg("-CAfile").arg(keys.path("tls/ca.pem")));
    assert!(
        status == 0 && report.contains("TLSv1.2") && report.contains("Verification: OK"),
        "{report}"
    );

    let lists = |it: &Served| {
        stdout(&mut it.ldapsearch("", "-s base +")).contains("1.3.6.1.4.1.1466.20037")
    };
    assert!(lists(&served) && !lists(&Served::start("")));
}

#[test]
#[ignore = "needs ldapsearch and ldapcompare"]
fn without_a_token_only_standard_and_named_attributes_are_seen_matched_and_compared() {
    let keys = Keys::new();
    let served = Served::start(&format!("{} --indexes token", keys.server_flag()));
    let (admin, hidden) = (keys.flag("admin"), ["api-key", "krbMKey", "ms-Mcs-AdmPwd", "token"]);
    let secrets = hidden.map(|key| format!("--attr {key}=sesame")).join(" ");
    let entry = "/corp/pc db://ann:sesame@db/app --parents --attr mail;x=a@b --attr role=db";
    served.output(&format!("bind {entry} {secrets} {admin}"));
    let publish = |flags| served.output(&format!("publish /corp --ldap dc=corp {flags} {admin}"));
    let report = format!("shown: mail;x, role\nwithheld: {}\n", hidden.join(", "));
    assert_eq!(publish("--attribute ROLE"), report);

    let everything = |flags: &str| stdout(&mut served.ldapsearch("cn=pc,dc=corp", flags));
    let public = "cn: pc\nrotaAddress: db://db/app\nmail;x: a@b\nrole: db\n\n";
    assert!(everything("").ends_with(public), "{}", everything(""));
    let holder = bind_flags(&keys, "admin");
    assert_eq!(everything(&holder).matches("sesame").count(), 5);
    let filters = hidden
        .iter()
        .flat_map(|key| [format!("({key}=sesame)"), format!("(&(cn=pc)(!({key}=x)))")]);
    for filter in filters.chain(["(rotaAddress=*sesame*)".into()]) {
        let found = |flags| served.found("dc=corp", flags, &filter).len();
        assert_eq!((found(""), found(&holder)), (0, 1), "{filter}");
    }
    let compare =
        |pair| finish(&mut served.client_tool(&format!("ldapcompare cn=pc,dc=corp {pair}"))).0;
    let pairs = ["role:db", "token:sesame", "absent:x", "rotaAddress:db://ann:sesame@db/app"];
    assert_eq!(pairs.map(compare), [6, 50, 50, 5]);

    publish("");
    assert!(!everything("").contains("role"));
}
