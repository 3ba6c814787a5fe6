//! The portmapper and NIS examples, asked by stock clients, which insist on port 111.

use std::net::UdpSocket;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{stdout, tool};
use crate::name::group::Group;
use crate::process::{Process, finish, on_a_private_network, until};

/// A test build of the workspace has built it.
fn example(group: &Group, name: &str, words: &str) -> Process {
    let program = Path::new(env!("CARGO_BIN_EXE_rota")).with_file_name("examples").join(name);
    let mut command = Command::new(program);
    let mut process =
        Process::start(command.args(words.split(' ')).env("ROTA_SERVER", group.list()));
    assert!(process.line().starts_with("listening on 127.0.0.1:"));
    process
}

/// The folders are replaced, so that no client finds a daemon of the host there.
fn portmapper() -> (Group, Process) {
    for folder in ["/run", "/var/yp/binding"] {
        stdout(&mut tool(&format!("mount -t tmpfs none {folder}")));
    }
    let group = Group::start(1, "");
    let process = example(&group, "portmapper", "/rpc/here --socket /run/rpcbind.sock");
    (group, process)
}

fn run(words: &str) -> String {
    let output = stdout(&mut tool(words));
    output.lines().map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

/// The status of a call to the portmapper, and its results.
fn call(from: &str, procedure: u32, arguments: &[u32]) -> Vec<u32> {
    let socket = UdpSocket::bind(from).unwrap();
    socket.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
    let words = [&[7, 0, 2, 100_000, 2, procedure, 0, 0, 0, 0], arguments].concat();
    let (bytes, mut reply) =
        (words.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>(), [0; 512]);
    socket.send_to(&bytes, "127.0.0.1:111").unwrap();
    let length = socket.recv(&mut reply).unwrap();
    reply[20..length].as_chunks().0.iter().copied().map(u32::from_be_bytes).collect()
}

#[test]
#[ignore = "needs root, unshare, ip and rpcinfo"]
fn a_local_service_sets_and_unsets_itself_at_the_portmapper() {
    on_a_private_network(|| {
        let (group, _portmapper) = portmapper();
        let (user, root, (set, unset, port, forward)) =
            ("127.0.0.1:0", "127.0.0.1:700", (1, 2, 3, 5));
        assert_eq!(call(user, set, &[300_000, 1, 17, 4000]), [0, 1]);
        assert_eq!(call(user, port, &[300_000, 1, 17, 0]), [0, 4000]);
        assert_eq!(call(user, set, &[300_000, 1, 17, 4001]), [0, 0]);
        assert_eq!(group.output("resolve /rpc/here/300000/1/udp"), "4000\n");
        for words in ["rpcinfo -p", "rpcinfo -p 127.0.0.1"] {
            assert!(run(words).contains("100000 2 udp 111 portmapper\n300000 1 udp 4000\n"));
        }
        assert_eq!(
            run("rpcinfo -u 127.0.0.1 100000"),
            "program 100000 version 2 ready and waiting\n"
        );

        stdout(&mut tool("ip address add 192.0.2.1 dev lo"));
        assert_eq!(call("192.0.2.1:700", unset, &[300_000, 1, 0, 0]), [0, 0]);
        assert_eq!(call("192.0.2.1:700", set, &[300_001, 1, 17, 4000]), [0, 0]);
        assert_eq!(call(user, unset, &[300_000, 1, 0, 0]), [0, 1]);
        assert_eq!(call(user, port, &[300_000, 1, 17, 0]), [0, 0]);

        assert_eq!(call(user, set, &[300_002, 1, 6, 800]), [0, 0]);
        assert_eq!(call(root, set, &[300_002, 1, 6, 800]), [0, 1]);
        assert_eq!(call(user, unset, &[300_002, 1, 0, 0]), [0, 0]);
        assert_eq!(call(root, unset, &[100_000, 2, 0, 0]), [0, 0]);
        assert_eq!(call(user, forward, &[100_000, 2, 0, 0]), [3]);
        assert_eq!(call(user, set, &[1]), [4]);
    });
}

#[test]
#[ignore = "needs root, unshare, ip, rpcinfo, ypbind and yp-tools"]
fn stock_clients_read_nis_maps_and_see_changes() {
    on_a_private_network(|| {
        let (group, _portmapper) = portmapper();
        let ann = "ann:x:1000:1000::/home/ann:/bin/sh";
        group.output(&format!("bind /nis/lab/passwd.byname/ann {ann} --parents"));
        group.output("alias /nis/lab/passwd.byuid/1000 /nis/lab/passwd.byname/ann --parents");
        group.output("bind /nis/lab/shadow.byname/ann ann:hash --parents");
        group.output("alias /nis/lab/passwd.byuid/leak /nis/lab/shadow.byname/ann");
        let _nis = example(&group, "nis", "/nis");
        assert_eq!(
            run("rpcinfo -u 127.0.0.1 ypserv"),
            "program 100004 version 2 ready and waiting\n"
        );

        stdout(&mut tool("domainname lab"));
        std::fs::write(group.path("yp.conf"), "domain lab server 127.0.0.1\n").unwrap();
        let _ypbind = Process::start(tool("ypbind -n -f").arg(group.path("yp.conf")));
        until(|| finish(&mut tool("ypwhich")).0 == 0);

        assert_eq!(run("ypcat passwd.byname"), format!("{ann}\n"));
        assert_eq!(run("ypmatch -k 1000 passwd.byuid"), format!("1000 {ann}\n"));
        let user = "setpriv --reuid 65534 --regid 65534 --clear-groups";
        assert_eq!(run(&format!("{user} ypcat passwd.byuid")), format!("{ann}\n"));
        assert_eq!(run("ypmatch ann shadow.byname"), "ann:hash\n");
        for words in [
            "ypmatch ANN passwd.byname",
            "ypcat missing",
            &format!("{user} ypmatch ann shadow.byname"),
        ] {
            assert_ne!(finish(&mut tool(words)).0, 0, "{words}");
        }

        let poll = || run("yppoll -h 127.0.0.1 passwd.byname");
        let before = poll();
        assert!(before.contains("has order number") && before.contains("localhost"), "{before}");
        group.output("set /nis/lab/passwd.byname/bo value=bo:x --parents");
        until(|| run("ypcat -k passwd.byname") == format!("ann {ann}\nbo bo:x\n"));
        assert_ne!(poll(), before);
    });
}
