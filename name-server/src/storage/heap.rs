//! The memory that the process may use, and handing freed memory back to the system.
//!
//! glibc would hold on to what a large update has freed,
//! since it lies between blocks that are in use.
//!
//! This is sound because `malloc_trim` takes no pointer, locks each arena, and touches only free
//! blocks. With another global allocator it finds little to do. `mallopt` only sets a number,
//! under the same locks.

#![allow(unsafe_code)]

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Below this, what an update leaves behind is not worth a pass over the heap.
const LARGE_BYTES: usize = 4 << 20;

/// Call this after updates of this encoded size have been applied.
pub(crate) async fn shrink_after(bytes: usize) {
    if bytes >= LARGE_BYTES {
        shrink().await;
    }
}

pub(crate) async fn shrink() {
    crate::tasks::blocking(trim).await;
}

/// The least of the machine's memory, and of the limits of the process and its control group.
pub(crate) fn usable() -> usize {
    let limits = system_limits().unwrap_or_default().into_iter().chain([process_limit()]).flatten();
    limits.filter(|&it| it > 0).min().and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX)
}

fn system_limits() -> Option<[Option<u64>; 2]> {
    let (mut system, me) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[me]),
        false,
        ProcessRefreshKind::nothing(),
    );
    let of_group = system.process(me).and_then(sysinfo::Process::cgroup_limits);
    Some([Some(system.total_memory()), of_group.map(|it| it.total_memory)])
}

#[cfg(target_os = "linux")]
fn process_limit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    let [address_space, data] = [Resource::As, Resource::Data].map(|it| getrlimit(it).current);
    #[cfg(target_env = "gnu")]
    if address_space.is_some() {
        // SAFETY: see the module's documentation. Each further arena would reserve 64 MiB.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
    address_space.into_iter().chain(data).min()
}

#[cfg(not(target_os = "linux"))]
fn process_limit() -> Option<u64> {
    None
}

fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: see the module's documentation.
    unsafe {
        libc::malloc_trim(0);
    }
}
