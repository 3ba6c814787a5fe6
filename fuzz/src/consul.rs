//! Requests of Consul's HTTP API.

use std::time::Duration;

use gateway_consul::{
    Access, Contexts, Networks, Origin, Replication, Request, Timers, Verdict, View,
};
use name_model::CASE;
use naming_core::{Directory, Name};

/// Each line is a method, a target and a body. Whatever is planned can be applied at once, and so can
/// all that the timers then start.
pub fn requests(input: &[u8]) -> bool {
    let (mut directory, mut timers) = (Directory::with_top("/", CASE).unwrap(), Timers::default());
    let (contexts, access) =
        (&Contexts::new(&Name::root(), None, None).unwrap(), &Access::everything());
    let networks = &Networks(vec!["10.0.0.0/8".parse().unwrap()]);
    let replication = Replication::Leader;
    for (line, nonce) in String::from_utf8_lossy(input).lines().zip(0..) {
        let (mut words, now) = (line.splitn(3, ' '), Duration::from_secs(nonce as u64));
        let [method, target, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let view = View { directory: &directory, contexts, access, replication };
        let plan = match Request::parse(method, target, body.as_bytes()) {
            Ok(Request::Read(read)) => {
                let _ = (read.has_changed(view, 0), read.is_large(view), read.answer(view, false));
                continue;
            }
            Ok(Request::Write(write)) => {
                write.plan(view, Origin { host: [10, 0, 0, 1].into(), nonce, now, networks })
            }
            _ => continue,
        };
        match directory.apply(now, &plan.unwrap_or_default().update) {
            Err(naming_core::Error::AttributesTooLarge { .. }) | Ok(_) => {
                timers.rescan(&directory, contexts, now);
            }
            Err(error) => panic!("{error}"),
        }
        for due in timers.take_due(now) {
            let view = View { directory: &directory, contexts, access, replication };
            let plan = due.plan(view, Some(&Verdict::connected())).unwrap();
            directory.apply(now, &plan.update).unwrap();
            timers.finish(&due, now);
        }
    }
    directory.revision().number > 0
}
