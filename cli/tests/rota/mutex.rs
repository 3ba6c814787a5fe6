//! `rota mutex`, as scripts use it.

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;

/// The exit status, standard output and standard error.
fn rota_mutex(args: &str) -> (i32, String, String) {
    let output = cargo_bin_cmd!("rota").arg("mutex").args(args.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn rows(args: &str) -> Vec<Value> {
    let (status, stdout, stderr) = rota_mutex(&format!("compare --json {args}"));
    assert_eq!((status, stderr.as_str()), (0, ""));
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn compare_gives_the_documented_keys_on_both_transports() {
    for transport in ["sim", "tcp"] {
        let args = "--algorithm central --algorithm lamport --nodes 3 --load high --entries 5";
        let rows = rows(&format!("{args} --transport {transport}"));
        assert_eq!(rows.len(), 2);
        for (row, (algorithm, messages)) in rows.iter().zip([("central", 3.0), ("lamport", 6.0)]) {
            assert_eq!((&row["algorithm"], &row["load"]), (&algorithm.into(), &"high".into()));
            assert_eq!([&row["nodes"], &row["entries"], &row["violations"]], [3, 15, 0]);
            assert_eq!(row["messages_per_entry"], messages);
            for key in ["sync_delay", "wait_p50", "wait_p99", "max_overtakes"] {
                assert!(row[key].is_number(), "{key} in {row}");
            }
        }
    }
}

#[test]
fn a_seed_gives_the_same_figures_again() {
    let run = |seed| rows(&format!("--nodes 2,5 --entries 5 --seed {seed}"));
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn the_table_has_a_header_and_a_line_a_case() {
    let (status, stdout, _) = rota_mutex("compare --algorithm Ricart-Agrawala --nodes 4");
    let starts: Vec<Vec<_>> =
        stdout.lines().map(|line| line.split_whitespace().take(5).collect()).collect();
    let expected = [
        ["algorithm", "nodes", "load", "entries", "messages/entry"],
        ["ricart-agrawala", "4", "low", "200", "6.00"],
        ["ricart-agrawala", "4", "high", "200", "6.00"],
    ];
    assert_eq!((status, starts), (0, expected.map(Vec::from).to_vec()));
}

#[test]
fn bad_usage_exits_with_2_and_names_the_limit() {
    for (args, message) in [
        ("compare --algorithm paxos", "possible values: central, lamport"),
        ("compare --algorithm lamport --nodes 0", "from 1 to 4096, not 0"),
        ("compare --algorithm central --nodes 4096", "from 1 to 4095, not 4096"),
        ("compare --algorithm lamport --nodes 66 --transport tcp", "from 1 to 65, not 66"),
        ("compare --nodes 2 --entries 0", "from 1 to 5000000, not 0"),
        ("trace --algorithm lamport --nodes 129", "1..=128"),
        ("trace --algorithm lamport --loss 20", "from 0 to 1"),
        ("trace --algorithm lamport --loss NaN", "from 0 to 1"),
        ("trace --algorithm lamport --svg no/such/folder.svg", "no/such/folder.svg"),
        ("trace --algorithm lamport --nodes 128 --svg -", "at most 20000 steps"),
        ("trace --algorithm lamport --nodes 128 --shiviz -", "at most 20000 steps"),
        ("trace --algorithm lamport --svg - --shiviz -", "different files"),
        ("check --algorithm lamport --nodes 9", "1..=8"),
        ("check --algorithm lamport --max-states 100", "the check is not complete"),
        ("check --svg x.svg", "name it with --algorithm"),
    ] {
        let (status, stdout, stderr) = rota_mutex(args);
        assert_eq!((status, stdout.as_str()), (2, ""), "{args}");
        assert!(stderr.contains(message), "{stderr}");
    }
}

#[test]
fn compare_writes_a_report_of_every_algorithm() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    let rows = rows(&format!("--nodes 2,4 --entries 3 --report {}", path.display()));
    let page = std::fs::read_to_string(path).unwrap();
    assert_eq!(page.matches("<h2").count() * 4, rows.len());
    assert!(rows.iter().all(|row| page.contains(row["algorithm"].as_str().unwrap())));
}

#[test]
fn check_passes_lamport_on_fifo_links_and_shows_two_holders_without() {
    let (status, stdout, _) = rota_mutex("check --algorithm lamport --nodes 2");
    assert!(status == 0 && stdout.contains("no violation in all"), "{stdout}");

    let (status, stdout, _) = rota_mutex("check --algorithm lamport --nodes 2 --reorder");
    assert!(status == 1 && stdout.ends_with("node 1 entered while node 0 held the lock\n"));
    let (status, svg, _) = rota_mutex("check --algorithm lamport --nodes 2 --reorder --svg -");
    assert!(status == 1 && svg.starts_with("<svg") && svg.ends_with("</svg>\n"), "{svg}");
}

#[test]
fn a_log_for_shiviz_orders_the_grants() {
    let (status, log, _) = rota_mutex("trace --algorithm ricart-agrawala --entries 2 --shiviz -");
    assert!(status == 0 && log.starts_with("(?<host>"), "{log}");
    let vector = |line: &str| serde_json::from_str(line.split(' ').nth(1).unwrap()).unwrap();
    let grants: Vec<std::collections::BTreeMap<String, u64>> =
        log.lines().filter(|line| line.contains("emits Granted")).map(vector).collect();
    assert_eq!(grants.len(), 6);
    assert!(grants.is_sorted_by(|a, b| a.iter().all(|(node, count)| *count <= b[node])));
}

#[test]
fn loss_stalls_a_trace_unless_the_link_layer_repairs_it() {
    let args = "trace --algorithm ricart-agrawala --nodes 4 --loss 0.2";
    let (status, stdout, stderr) = rota_mutex(args);
    assert!(status == 1 && stdout.contains("misses") && stderr.contains("--link-layer"));
    let (status, stdout, _) = rota_mutex(&format!("{args} --link-layer"));
    assert_eq!((status, stdout.matches("emits Granted").count()), (0, 4));
}

#[test]
fn stress_prints_the_command_that_replays_a_failure() {
    let (status, stdout, _) = rota_mutex("stress --nodes 2,5 --schedules 200 --reorder-if-allowed");
    assert_eq!((status, stdout.lines().count()), (0, mutex_algos::Builtin::ALL.len()));

    for faults in ["--reorder", "--loss 0.01", "--duplication 0.01"] {
        let (status, _, stderr) = rota_mutex(&format!("stress --algorithm maekawa {faults}"));
        let (violation, replay) = stderr.split_once("; to replay it:\nrota mutex ").unwrap();
        let (replayed_status, _, replayed) = rota_mutex(replay.trim_end());
        assert_eq!((status, replayed_status), (1, 1));
        assert!(replayed.starts_with(violation), "{replayed} is not {violation}");
    }
}
