//! `rota uuid`, run as a user runs it.

use std::collections::HashSet;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use assert_cmd::prelude::*;
use uuid_gen::{Details, IdGenerator, StateFile, SystemRng, Uuid, V7};

#[test]
fn each_flag_picks_its_version_and_the_default_is_4() {
    for (flags, version) in [
        ("", 4),
        ("-r -r", 4),
        ("--rand", 4),
        ("-t", 1),
        ("--time", 1),
        ("-6", 6),
        ("--time-v6", 6),
        ("-7", 7),
        ("--time-v7", 7),
        ("--md5 --namespace @url --name a", 3),
        ("--sha1 --namespace=@oid --name=00 --hex", 5),
    ] {
        let versions: Vec<_> = ids(flags).iter().map(Uuid::get_version_num).collect();
        assert_eq!(versions, [version], "{flags}");
    }
}

#[test]
fn prints_as_many_ids_as_asked() {
    for (flags, count) in [("-C 0", 0), ("-C3", 3), ("--count 4", 4), ("-7C 5", 5), ("-C 2 -7", 2)]
    {
        assert_eq!(ids(flags).len(), count, "{flags}");
    }
}

#[test]
fn ulids_and_typeids_rise_and_inspect_reads_them() {
    let printed = |flags: &str| String::from_utf8(rota_uuid(flags).unwrap().stdout).unwrap();
    for (flags, len) in [("ulid", 26), ("TypeID", 26), ("typeid --prefix api_key", 34)] {
        let text = printed(&format!("-7 -C 100 --format {flags}"));
        assert!(text.lines().is_sorted() && text.lines().all(|id| id.len() == len), "{text}");
        assert_eq!(printed(&format!("inspect {text}")).matches("version 7  time 20").count(), 100);
    }
    let v7 = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f  version 7  time 2022-02-22T19:22:22.000Z";
    assert_eq!(printed("inspect user_01fwhe4ydgfk1shh6w1g60eecf"), format!("{v7}  prefix user\n"));
    // From another generator, whose random bits happen to look like version 1.
    let ulid = printed("inspect 01FWHE4YDG3K1SHH6W1G60EECF");
    assert!(ulid.ends_with("version 1  time 2022-02-22T19:22:22.000Z\n"), "{ulid}");
    for (flags, hint) in [
        ("--format ulid", "add -7"),
        ("-6 --format typeid", "add -7"),
        ("-7 --prefix user", "add --format typeid"),
        ("-7 --format typeid --prefix User", "a to z"),
        ("inspect 01FWHE4YDGFK1SHH6W1G60EECU", "I, L, O and U"),
    ] {
        let outcome = rota_uuid(flags).assert().code(2).stdout("");
        assert!(String::from_utf8_lossy(&outcome.get_output().stderr).contains(hint), "{flags}");
    }
}

#[test]
fn two_runs_share_no_id() {
    let both: HashSet<_> = [ids("-C 1000"), ids("-C 1000")].concat().into_iter().collect();
    assert_eq!(both.len(), 2000);
}

#[test]
fn version_7_rises_and_carries_the_current_time() {
    let now = || UNIX_EPOCH.elapsed().unwrap().as_millis();
    let (before, ids, after) = (now(), ids("-7 -C 20000"), now());
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert!((before..=after).contains(&(ids[0].as_u128() >> 80)));
}

/// The expected ids are what `uuidgen` of util-linux 2.38.1 prints.
#[test]
fn names_give_the_ids_of_uuidgen() {
    for (flags, id) in [
        ("-m -n @dns --name=", "c87ee674-4ddc-3efe-a74e-dfe25da5d7b3"),
        ("-s -n @dns -N 0A0b -x", "41018e56-8a95-5310-a9b7-8387e998f0bd"),
        ("-s -n @x500 -N a", "54a0a790-c611-5b5b-b50e-ff01490ecdfa"),
        ("-s -n @dns -N -a", "720eaf03-627d-58ff-b58c-68123f85e229"),
        ("-sn6BA7B810-9DAD-11D1-80B4-00C04FD430C8 -N-a", "720eaf03-627d-58ff-b58c-68123f85e229"),
    ] {
        assert_eq!(ids(flags), [id.parse::<Uuid>().unwrap()], "{flags}");
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs uuidgen, from Debian's uuid-runtime"]
fn any_name_gives_what_uuidgen_gives() {
    use std::os::unix::ffi::OsStrExt;
    let long = [b'a'; 5000];
    let texts =
        [&b""[..], b"www.example.com", b" a\n", b"--md5", b"inspect", b"\xff\xc3\xa9", &long];
    let hex = [&b""[..], b"00", b"00fFa0", &long];
    let names =
        texts.map(|name| (name, None)).into_iter().chain(hex.map(|name| (name, Some("-x"))));
    for (name, hex) in names {
        for namespace in ["@dns", "@url", "@oid", "@x500", "00000000-0000-0000-0000-0000000000Ab"] {
            for hash in ["-m", "-s"] {
                let [ours, theirs] = [rota_uuid(""), Command::new("uuidgen")].map(|mut command| {
                    command.args([hash, "-n", namespace]).args(hex);
                    command.arg("-N").arg(std::ffi::OsStr::from_bytes(name)).unwrap().stdout
                });
                assert_eq!(ours, theirs, "{hash} {namespace} {name:?}");
            }
        }
    }
}

#[test]
fn runs_on_one_state_file_rise_past_its_mark_and_damage_stops_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ids");
    let with_state = |flags| {
        let mut command = rota_uuid(flags);
        command.current_dir(&folder).args(["--state", "ids"]);
        command
    };
    let file = StateFile::open(&path).unwrap();
    let tomorrow = || SystemTime::now() + Duration::from_hours(24);
    let first = V7::from_parts(SystemRng::new(), tomorrow).with_state(file).generate().unwrap();

    let ids = ["-7", "-t", "-6", "-7"].map(|flags| {
        let id = printed_by(with_state(flags))[0];
        assert!(Details::of(id).time > Details::of(first).time, "{flags}");
        id
    });
    assert!(ids[0] < ids[3]);
    std::fs::write(&path, "").unwrap();
    let outcome = with_state("-7").assert().code(2).stdout("");
    assert!(String::from_utf8_lossy(&outcome.get_output().stderr).contains("it is empty"));
}

#[test]
fn processes_that_race_to_create_one_state_file_get_times_of_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let run = || {
        let mut command = rota_uuid("-6 -C 2000 --state ids");
        command.current_dir(&folder);
        printed_by(command)
    };
    let runs = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(run)).map(std::thread::ScopedJoinHandle::join)
    });
    let ids = runs.map(Result::unwrap).concat();
    let times: HashSet<_> = ids.into_iter().map(|id| Details::of(id).time).collect();
    assert_eq!((times.len(), std::fs::read_dir(&folder).unwrap().count()), (16_000, 1));
}

#[test]
fn inspect_reads_any_spelling_and_goes_on_after_a_bad_one() {
    let v7 = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f  version 7  time 2022-02-22T19:22:22.000Z\n";
    let spellings = "{017F22E2-79B0-7CC3-98C4-DC0C0C07398F} 017f22e279b07cc398c4dc0c0c07398f";
    rota_uuid(&format!("inspect {spellings}")).assert().success().stdout(v7.repeat(2));

    let lines = "\u{feff}URN:UUID:017f22e2-79b0-7cc3-98c4-dc0c0c07398f\r\n\r\n\x1b[2J\n\
                 00000000-0000-8002-aad2-000000000009";
    let lamport = "00000000-0000-8002-aad2-000000000009  version 8  Lamport stamp 42@9\n";
    let inspect = |input: &[u8]| {
        assert_cmd::Command::from_std(rota_uuid("inspect -")).write_stdin(input).assert()
    };
    let outcome = inspect(lines.as_bytes()).code(2).stdout(format!("{v7}{lamport}"));
    assert!(outcome.get_output().stderr.starts_with(br#"rota: line 3: cannot read "\u{1b}[2J""#));
    inspect(b"\xff\n017f22e279b07cc398c4dc0c0c07398f").code(2).stdout(v7);
    inspect(&[b'0'; 2000])
        .code(2)
        .stderr("rota: line 1: more than 1024 bytes; give one id a line\n");
}

#[test]
fn inspect_gives_every_key_as_json() {
    let inspect = |id: &str| {
        let output = rota_uuid(&format!("inspect {id} --json")).unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    let id = "c232ab00-9414-11ec-b3c8-9f6bdeced846";
    let expected = serde_json::json!({
        "id": id, "variant": "rfc9562", "version": 1, "time": "2022-02-22T19:22:22.000000000Z",
        "unix_ms": 1_645_557_742_000_u64, "clock_sequence": 0x33c8, "node": "9f:6b:de:ce:d8:46",
        "lamport": null,
    });
    assert_eq!(inspect(id), expected);
    assert_eq!(inspect(&"0".repeat(32))["variant"], "nil");
    assert_eq!(inspect("ffffffffffff7fffbfffffffffffffff")["time"], "+10889-08-02T05:31:50.655Z");
    assert_eq!(
        inspect("00000000000060008000000000000000")["time"],
        "1582-10-15T00:00:00.000000000Z"
    );
}

#[test]
fn bad_usage_exits_with_2_and_names_the_flag() {
    for (flags, named) in [
        ("-r -7", "--time-v7"),
        ("-C many", "--count"),
        ("-C -1", "--count"),
        ("-m -n @dns", "--name"),
        ("-s -N a", "--namespace"),
        ("-n @dns -N a", "--md5"),
        ("-t -n @dns -N a", "--md5"),
        ("-7 -x", "--md5"),
        ("-s -n @web -N a", "@dns, @url"),
        ("-s -n @dns -N abc -x", "pairs of hexadecimal"),
        ("-s -n @dns -N a -C 2", "--count"),
        ("--state ids", "--time-v7"),
        ("-r --state ids", "--time-v7"),
        ("-s -n @dns -N a --state ids", "--time-v7"),
        ("inspect", "<ID>"),
    ] {
        let outcome = rota_uuid(flags).assert().code(2).stdout("");
        let message = String::from_utf8_lossy(&outcome.get_output().stderr);
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn a_closed_pipe_ends_an_endless_run_quietly() {
    let mut command = rota_uuid(&format!("-C {}", u64::MAX));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 37]).unwrap();
    child.wait_with_output().unwrap().assert().success().stderr("");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported() {
    let full = std::fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
    rota_uuid("").stdout(full).assert().code(2);
}

fn ids(flags: &str) -> Vec<Uuid> {
    printed_by(rota_uuid(flags))
}

/// The ids that a run prints, each checked to be in lower case with hyphens.
fn printed_by(mut command: Command) -> Vec<Uuid> {
    let outcome = command.assert().success().stderr("");
    let parse = |line: &str| {
        let id: Uuid = line.trim_end().parse().unwrap();
        assert_eq!(line, format!("{}\n", id.hyphenated()));
        id
    };
    str::from_utf8(&outcome.get_output().stdout).unwrap().split_inclusive('\n').map(parse).collect()
}

fn rota_uuid(flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rota"));
    command.arg("uuid").args(flags.split_whitespace());
    command
}
