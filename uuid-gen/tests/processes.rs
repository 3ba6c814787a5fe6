//! Forks and kills of real processes. The tests run one after another on the main thread.

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    unix::main()
}

#[cfg(unix)]
mod unix {
    use std::collections::HashSet;
    use std::io::{self, Read, Write};
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;
    use std::process::{self, Command, ExitCode, Stdio};
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
    use std::time::Duration;
    use std::{env, fs, iter, thread};

    use fork::Fork;
    use libtest_mimic::{Arguments, Trial};
    use rand_core::SeedableRng;
    use uuid_gen::{
        Details, IdGenerator, SeededRng, SharedV7, StateFile, SystemRng, Uuid, V1, V4, V6, V7,
    };

    const NOW: u64 = 1_700_000_000_000;
    const ROLE: &str = "UUID_GEN_TEST_ROLE";

    type Maker<'a> = Box<dyn FnMut() -> Uuid + 'a>;

    macro_rules! trials {
        ($($test:ident),* $(,)?) => {
            vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),*]
        };
    }

    pub(crate) fn main() -> ExitCode {
        if let Ok(kind) = env::var(ROLE) {
            make_until_killed(&kind, Path::new(&env::args_os().nth(1).unwrap()));
        }
        let trials = trials![
            after_a_fork_no_id_is_shared_even_with_the_clock_frozen,
            after_a_fork_a_seeded_generator_repeats_unless_it_has_a_state_file,
            a_child_does_not_give_back_its_parents_time,
            a_fork_before_the_first_id_still_sets_a_given_node_apart,
            a_child_never_inherits_an_open_state_file,
            a_reseed_reaches_generators_that_exist,
            a_copy_that_no_handler_sees_shares_no_id_after_a_moment,
            a_snowflake_stops_in_a_child_unless_it_has_a_state_file,
            after_a_kill_and_with_the_clock_set_back_every_new_id_is_higher,
        ];
        let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
        libtest_mimic::run(&arguments, trials).exit_code()
    }

    fn after_a_fork_no_id_is_shared_even_with_the_clock_frozen() {
        let (rng, shared) = (SystemRng::new, SharedV7::from_clock(frozen));
        let mixed = SystemRng::mixed_with(&mut SeededRng::seed_from_u64(1)).unwrap();
        let makers: [(u8, Maker<'_>); _] = [
            (1, maker(V1::from_parts(rng(), frozen))),
            (1, maker(V1::from_parts(rng(), frozen).with_node([2; 6]).unwrap())),
            (1, Box::new(|| uuid_gen::v1_at(frozen()).unwrap())),
            (4, maker(V4::new())),
            (4, maker(V4::from_rng(mixed))),
            (4, Box::new(|| uuid_gen::v4().unwrap())),
            (6, maker(V6::from_parts(rng(), frozen))),
            (6, maker(V6::from_parts(rng(), frozen).with_node([2; 6]).unwrap())),
            (6, Box::new(|| uuid_gen::v6().unwrap())),
            (7, maker(V7::from_parts(rng(), frozen))),
            (7, maker(&shared)),
            (7, Box::new(|| uuid_gen::v7().unwrap())),
        ];
        for (index, (version, mut make)) in makers.into_iter().enumerate() {
            assert_eq!(Details::of(make()).version, Some(version));
            assert_eq!(distinct_across_a_fork(&mut make), 2000, "maker {index}");
        }
    }

    fn after_a_fork_a_seeded_generator_repeats_unless_it_has_a_state_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = StateFile::open(folder.path().join("ids")).unwrap();
        let seeded = || V7::from_parts(SeededRng::seed_from_u64(1), frozen);
        for (mut make, distinct) in
            [(maker(seeded()), 1000), (maker(seeded().with_state(file)), 2000)]
        {
            make();
            assert_eq!(distinct_across_a_fork(&mut make), distinct);
        }
    }

    fn a_child_does_not_give_back_its_parents_time() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ids");
        let mut ids = Some(V7::new().with_state(StateFile::open(&path).unwrap()));
        ids.as_mut().unwrap().generate().unwrap();
        let before = fs::read(&path).unwrap();
        in_child(|| {
            ids = None;
            Vec::new()
        });
        assert_eq!(fs::read(&path).unwrap(), before);
    }

    /// Both sides draw the same bytes, as they otherwise would only by chance.
    fn a_fork_before_the_first_id_still_sets_a_given_node_apart() {
        let ids = V6::from_parts(SeededRng::seed_from_u64(1), frozen).with_node([2; 6]).unwrap();
        assert_eq!(distinct_across_a_fork(&mut maker(ids)), 2000);
    }

    fn a_child_never_inherits_an_open_state_file() {
        let folder = tempfile::tempdir().unwrap();
        let (path, is_done) = (folder.path().join("ids"), AtomicBool::new(false));
        let file = StateFile::open(&path).unwrap();
        let id = || V7::new().with_state(file.clone()).generate().unwrap();
        let inode = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
        let is_open = || {
            let mut open = fs::read_dir("/dev/fd").unwrap();
            open.any(|entry| inode(&entry.unwrap().path()) == inode(&path))
        };
        let made = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    id();
                }
            });
            let forks = iter::repeat_with(|| {
                thread::sleep(Duration::from_millis(1));
                in_child(|| if is_open() { Vec::new() } else { vec![id()] })
            });
            let made = forks.take(30).flatten().count();
            is_done.store(true, Ordering::Relaxed);
            made
        });
        assert_eq!(made, 30);
    }

    /// Of all that a reseed renews, only a given node's clock sequence shows from outside.
    fn a_reseed_reaches_generators_that_exist() {
        let mut ids = V6::new().with_node([2; 6]).unwrap();
        let mut sequence = || Details::of(ids.generate().unwrap()).clock_sequence;
        let before = sequence();
        assert_eq!(sequence(), before);
        uuid_gen::reseed();
        assert_ne!(sequence(), before);
    }

    /// A raw `fork` call copies the memory and runs no handler, as a restore does.
    fn a_copy_that_no_handler_sees_shares_no_id_after_a_moment() {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        for mut make in [
            maker(V4::new()),
            Box::new(|| uuid_gen::v4().unwrap()),
            maker(V7::from_parts(SystemRng::new(), frozen)),
        ] {
            make();
            thread::sleep(Duration::from_millis(2));
            let mut thousand = || iter::repeat_with(&mut make).take(1000).collect();
            #[expect(unsafe_code, reason = "no library forks without the handlers")]
            // SAFETY: this process has one thread, so the child inherits no lock.
            let raw_fork = || unsafe { libc::syscall(libc::SYS_fork) } as i32;
            let both = [in_copy(raw_fork, &mut thousand), thousand()];
            assert_eq!(both.iter().flatten().collect::<HashSet<_>>().len(), 2000);
        }
    }

    fn a_snowflake_stops_in_a_child_unless_it_has_a_state_file() {
        use uuid_gen::snowflake::{Error, FixedWorker, Layout, Snowflake};
        let folder = tempfile::tempdir().unwrap();
        let mut ids = Snowflake::new(Layout::DEFAULT, FixedWorker(0)).unwrap();
        in_child(|| {
            assert!(matches!(ids.generate(), Err(Error::Copied)));
            Vec::new()
        });
        let mut ids = ids.with_state(StateFile::open(folder.path().join("ids")).unwrap());
        let mut make: Maker<'_> = Box::new(|| Uuid::from_u128(ids.generate().unwrap().into()));
        make();
        assert_eq!(distinct_across_a_fork(&mut make), 2000);
    }

    fn after_a_kill_and_with_the_clock_set_back_every_new_id_is_higher() {
        for kind in ["v6", "v7", "shared"] {
            let folder = tempfile::tempdir().unwrap();
            let (path, mut highest) = (folder.path().join("ids"), Uuid::nil());
            for count in [1, 3000, 10, 5000] {
                let mut command = Command::new(env::current_exe().unwrap());
                command.env(ROLE, kind).arg(&path).stdout(Stdio::piped());
                let (mut child, mut bytes) = (command.spawn().unwrap(), vec![0; 16 * count]);
                let mut output = child.stdout.take().unwrap();
                output.read_exact(&mut bytes).unwrap();
                child.kill().unwrap();
                child.wait().unwrap();
                output.read_to_end(&mut bytes).unwrap();
                for id in from_bytes(&bytes) {
                    assert!(id > highest, "{kind}");
                    highest = id;
                }
            }
        }
    }

    /// Each run's clock starts at the same time, and gains a millisecond with each id.
    fn make_until_killed(kind: &str, path: &Path) -> ! {
        let (file, readings) = (StateFile::open(path).unwrap(), AtomicU64::new(0));
        let clock = || Duration::from_millis(NOW + readings.fetch_add(1, Ordering::Relaxed));
        let shared = SharedV7::from_clock(clock).with_state(file.clone());
        let mut make = match kind {
            "v6" => maker(V6::from_parts(SystemRng::new(), clock).with_state(file)),
            "v7" => maker(V7::from_parts(SystemRng::new(), clock).with_state(file)),
            _ => maker(&shared),
        };
        loop {
            io::stdout().write_all(make().as_bytes()).unwrap();
            io::stdout().flush().unwrap();
        }
    }

    fn frozen() -> Duration {
        Duration::from_millis(NOW)
    }

    fn maker<'a>(mut ids: impl IdGenerator<Id = Uuid> + 'a) -> Maker<'a> {
        Box::new(move || ids.generate().unwrap())
    }

    /// Parent and child make 1,000 ids each.
    fn distinct_across_a_fork(make: &mut Maker<'_>) -> usize {
        let mut thousand = || iter::repeat_with(&mut *make).take(1000).collect();
        [in_child(&mut thousand), thousand()].iter().flatten().collect::<HashSet<_>>().len()
    }

    fn in_child(work: impl FnOnce() -> Vec<Uuid>) -> Vec<Uuid> {
        in_copy(|| if let Fork::Parent(child) = fork::fork().unwrap() { child } else { 0 }, work)
    }

    /// `copy` returns the child's id in the parent, and 0 in the child.
    fn in_copy(copy: impl FnOnce() -> i32, work: impl FnOnce() -> Vec<Uuid>) -> Vec<Uuid> {
        let (mut reader, mut writer) = io::pipe().unwrap();
        let child @ 1.. = copy() else {
            // A panic must not carry the child on into the other tests.
            std::panic::set_hook(Box::new(|_| process::exit(1)));
            for id in work() {
                writer.write_all(id.as_bytes()).unwrap();
            }
            process::exit(0);
        };
        drop(writer);
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        assert_eq!(fork::waitpid(child).unwrap(), 0);
        from_bytes(&bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Vec<Uuid> {
        bytes.as_chunks().0.iter().copied().map(Uuid::from_bytes).collect()
    }
}
