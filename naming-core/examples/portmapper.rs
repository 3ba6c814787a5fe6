//! A portmapper: from an RPC program, its version and a protocol to a port.
//!
//! Run it with `cargo run -p rota-naming-core --example portmapper`.

use naming_core::{Error, Namespace};

const NFS: u32 = 100_003;
const MOUNT: u32 = 100_005;

#[derive(Default)]
struct Portmapper(Namespace<u16>);

impl Portmapper {
    fn set(&mut self, program: u32, version: u32, protocol: &str, port: u16) -> Result<(), Error> {
        self.0.create_context_all(format!("/{program}/{version}"))?;
        self.0.bind(format!("/{program}/{version}/{protocol}"), port)
    }

    /// Withdraws a version, under every protocol.
    fn unset(&mut self, program: u32, version: u32) -> Result<(), Error> {
        self.0.unbind_recursive(format!("/{program}/{version}")).map(drop)
    }

    fn port(&self, program: u32, version: u32, protocol: &str) -> Option<u16> {
        Some(self.0.resolve(format!("/{program}/{version}/{protocol}")).ok()?[0])
    }
}

fn main() -> Result<(), Error> {
    let mut portmapper = Portmapper::default();
    portmapper.set(NFS, 3, "tcp", 2049)?;
    portmapper.set(NFS, 4, "tcp", 2049)?;
    portmapper.set(MOUNT, 3, "udp", 20048)?;
    for entry in &portmapper.0 {
        if let [port] = entry.addresses() {
            println!("{} -> {port}", entry.name());
        }
    }
    assert_eq!(portmapper.port(MOUNT, 3, "udp"), Some(20048));
    assert_eq!(portmapper.port(MOUNT, 3, "tcp"), None);

    let refusal = portmapper.set(NFS, 4, "tcp", 12049).unwrap_err();
    println!("a second server is refused: {refusal}");

    portmapper.unset(NFS, 3)?;
    assert_eq!([3, 4].map(|version| portmapper.port(NFS, version, "tcp")), [None, Some(2049)]);
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
