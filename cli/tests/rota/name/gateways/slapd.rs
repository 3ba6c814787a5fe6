//! The same filters to slapd and to the gateway, on the same entries.

use std::fs;
use std::net::{SocketAddr, TcpStream};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Served, free_address, input, stdout};
use crate::process::{Process, until};

const BASE: &str = "dc=example,dc=com";
const PEOPLE: &str = include_str!("people.ldif");

const RULES: [&str; 12] = [
    "caseIgnoreMatch",
    "caseExactMatch",
    "2.5.13.5",
    "caseIgnoreIA5Match",
    "caseExactIA5Match",
    "caseIgnoreOrderingMatch",
    "integerMatch",
    "integerOrderingMatch",
    "1.2.840.113556.1.4.803",
    "1.2.840.113556.1.4.804",
    "distinguishedNameMatch",
    "telephoneNumberMatch",
];

/// Other names of the attributes, their supertypes, and some that no entry stores.
const MORE: [(&str, &str); 14] = [
    ("commonName", "Ann Lee"),
    ("surname", "Lee"),
    ("2.5.4.3", "ops"),
    ("name", "Lee"),
    ("name", "people"),
    ("userid", "bo"),
    ("distinguishedName", "uid=ann,ou=people,dc=example,dc=com"),
    ("entryDN", "uid=ann,ou=people,dc=example,dc=com"),
    ("hasSubordinates", "TRUE"),
    ("objectClass", "top"),
    ("objectClass", "person"),
    ("objectClass", "2.5.6.7"),
    ("telephoneNumber", "+15550100001"),
    ("gidNumber", "4"),
];

impl Served {
    /// Loads our export of `/d` into slapd.
    fn start_slapd(&self) -> (Process, SocketAddr) {
        let (address, folder) = (free_address(), self.path("db"));
        fs::create_dir(&folder).unwrap();
        let schemas = ["core", "cosine", "inetorgperson", "nis"]
            .map(|it| format!("include /etc/ldap/schema/{it}.schema\n"));
        let config = format!(
            "{}include {}/../gateways/ldap/rota.schema\nmodulepath /usr/lib/ldap\nmoduleload back_mdb\n\
             database mdb\nsuffix {BASE}\ndirectory {}\n",
            schemas.concat(),
            env!("CARGO_MANIFEST_DIR"),
            folder.display()
        );
        self.write("slapd.conf", config);
        self.output("export /d -o d.ldif");
        stdout(&mut self.tool("slapadd -f slapd.conf -l d.ldif"));
        let slapd = Process::start(
            &mut self.tool(&format!("slapd -d 0 -f slapd.conf -h ldap://{address}")),
        );
        until(|| TcpStream::connect(address).is_ok());
        (slapd, address)
    }

    /// The DNs that each filter finds.
    fn find_all(&self, server: SocketAddr, filters: &[String]) -> Vec<Vec<String>> {
        self.write(
            "filters",
            filters.iter().map(|it| [&it[1..it.len() - 1], "\n"].concat()).collect::<String>(),
        );
        let words = format!(
            "ldapsearch -x -o ldif-wrap=no -H ldap://{server} -b {BASE} -f filters (%s) 1.1"
        );
        let dns = |text: &str| {
            let mut dns: Vec<_> =
                text.lines().filter(|it| it.starts_with("dn:")).map(String::from).collect();
            dns.sort();
            dns
        };
        let found: Vec<_> =
            stdout(&mut self.tool(&words)).split("# filter: ").skip(1).map(dns).collect();
        assert_eq!(found.len(), filters.len());
        found
    }
}

fn serving(ldif: &str, flags: &str) -> Served {
    let served = Served::start(flags);
    served.write("a.ldif", ldif);
    let keys = ldif
        .lines()
        .filter_map(|it| Some(format!(" --attribute {}", it.split_once([':', ';'])?.0)));
    served.output("import a.ldif /d");
    served.output(&format!("publish /d --ldap {BASE}{}", keys.collect::<String>()));
    served
}

fn filter(rng: &mut ChaCha8Rng, pairs: &[(&str, &str)], depth: u32) -> String {
    let (key, value) = *pairs.choose(rng).unwrap();
    let value = match rng.random_range(0..10) {
        0 => value.to_ascii_uppercase(),
        1 => value.to_ascii_lowercase(),
        2 => value.replace(' ', "  ").replace(',', ", "),
        3 => value.replace([' ', '-'], ""),
        // For slapd a class that it lacks is undefined, while our entries may have any.
        4 if key != "objectClass" => pairs.choose(rng).unwrap().1.into(),
        _ => value.into(),
    };
    let letters: Vec<_> = value.chars().collect();
    let (start, end) = letters.split_at(rng.random_range(0..letters.len()));
    let [start, end] = [start, &end[1..]].map(|it| String::from_iter(it).trim().to_owned());
    let rule = RULES.choose(rng).unwrap();
    match rng.random_range(0..if depth == 0 { 12 } else { 18 }) {
        0 => format!("({key}=*)"),
        1 => format!("({key}>={value})"),
        2 => format!("({key}<={value})"),
        3 => format!("({key}={start}*{end})"),
        4 if !end.is_empty() => format!("({key}=*{end}*)"),
        5 => format!("({key}:{rule}:={value})"),
        6 => format!("(:{rule}:={value})"),
        // slapd does not work this attribute out for an extensible match.
        7 if key != "hasSubordinates" => format!("({key}:dn:={value})"),
        12..14 => format!("(!{})", filter(rng, pairs, depth - 1)),
        14..16 => format!("(&{}{})", filter(rng, pairs, depth - 1), filter(rng, pairs, depth - 1)),
        16.. => format!("(|{}{})", filter(rng, pairs, depth - 1), filter(rng, pairs, depth - 1)),
        _ => format!("({key}={value})"),
    }
}

#[test]
#[ignore = "needs slapd and ldapsearch"]
fn random_filters_find_what_slapd_finds_with_and_without_indexes() {
    let pairs = PEOPLE.lines().filter_map(|it| it.split_once(": ")).filter(|it| it.0 != "dn");
    let (pairs, mut rng) = (pairs.chain(MORE).collect::<Vec<_>>(), ChaCha8Rng::seed_from_u64(1));
    let filters: Vec<_> = (0..5000).map(|_| filter(&mut rng, &pairs, 2)).collect();
    for flags in
        ["", "--indexes objectClass,cn,sn,uid,mail,telephoneNumber,member,memberUid,gidNumber"]
    {
        let served = serving(PEOPLE, flags);
        let (_slapd, address) = served.start_slapd();
        let [ours, theirs] = [served.ldap, address].map(|it| served.find_all(it, &filters));
        assert!(theirs.iter().filter(|it| !it.is_empty()).count() > filters.len() / 3);
        let all = filters.iter().zip(ours.iter().zip(&theirs));
        let mut different: Vec<_> =
            all.filter(|(_, (a, b))| a != b).map(|(it, (a, b))| (it, a.len(), b.len())).collect();
        different.sort_by_key(|it| it.0.len());
        assert!(
            different.is_empty(),
            "{} differ: {:?}",
            different.len(),
            &different[..different.len().min(60)]
        );
    }
}

#[test]
#[ignore = "needs ldapsearch, and the LDIF in ROTA_TEST_DATA"]
fn filters_follow_the_standard_schema() {
    let served = serving(&fs::read_to_string(input("directory.ldif")).unwrap(), "");
    for (filter, count) in [
        ("(objectClass=top)", 4),
        ("(objectClass=person)", 1),
        ("(telephoneNumber=+15550100001)", 1),
        ("(memberUid=ann)", 0),
        ("(memberUid=Ann)", 1),
        ("(gidNumber:1.2.840.113556.1.4.803:=4)", 1),
        ("(entryDN=uid=ann,dc=example,dc=com)", 1),
        ("(:caseIgnoreMatch:=Lee)", 1),
    ] {
        assert_eq!(served.found(BASE, "", filter).len(), count, "{filter}");
    }
    let shown = |base, flags| stdout(&mut served.ldapsearch(base, &format!("-s base {flags}")));
    assert!(!shown(BASE, "").contains("entryDN") && shown(BASE, "+").contains("entryDN"));
    for base in ["", BASE] {
        assert!(shown(base, "subschemaSubentry").contains("subschemaSubentry: cn=Subschema"));
    }
    let schema = shown("cn=Subschema", "(objectClass=subschema) +");
    assert!(schema.contains("( 2.5.4.3 NAME ( 'cn' 'commonName' ) SUP name"), "{schema}");
    assert!(schema.contains("NAME 'inetOrgPerson' SUP organizationalPerson"), "{schema}");
}

#[test]
#[ignore = "needs slapd and ldapsearch"]
fn slapadd_loads_an_export_of_names_that_were_bound() {
    let served = Served::start("");
    served.script(&format!(
        "bind /d/db/primary 192.0.2.1:5432 --parents --attr description=main
         alias /d/store /d/db
         publish /d --ldap {BASE}"
    ));
    let (_slapd, address) = served.start_slapd();
    let filters = ["(objectClass=*)", "(rotaAddress=192.*)", "(rotaTarget=*)"].map(String::from);
    let theirs = served.find_all(address, &filters);
    assert_eq!(theirs.iter().map(Vec::len).collect::<Vec<_>>(), [4, 1, 1]);
    assert_eq!(served.find_all(served.ldap, &filters), theirs);
}
