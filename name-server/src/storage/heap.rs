//! The memory that the process may use, and handing freed memory back to the system.
//!
//! glibc would hold on to what a large update has freed,
//! since it lies between blocks that are in use.
//!
//! This is sound because `malloc_trim` takes no pointer, locks each arena, and touches only free
//! blocks. With another global allocator it finds little to do. `mallopt` only sets a number,
//! under the same locks.

#![allow(unsafe_code)]

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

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

/// Under a limit on address space or data, makes all threads share one of glibc's arenas, since the
/// unused space in each counts against it. A server does that when it starts, but a call before the
/// first thread leaves more room for names.
pub fn save_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if process_limits() != [None; 2] {
        // SAFETY: see the module's documentation.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// The least of the machine's memory, and of the limits of the process and its control group.
pub(crate) fn usable() -> usize {
    save_address_space();
    let ([address_space, data], system) = (process_limits(), system_figures().unwrap_or_default());
    let [machine, group, mapped] = system;
    let unmapped = address_space.map(|it| it.saturating_sub(mapped.unwrap_or(0)).max(1));
    let limits = [machine, group, unmapped, data].into_iter().flatten();
    limits.filter(|&it| it > 0).min().and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX)
}

/// The memory of the machine and of the control group, and the address space in use.
fn system_figures() -> Option<[Option<u64>; 3]> {
    let (mut system, me) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[me]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    let process = system.process(me);
    let of_group = process.and_then(Process::cgroup_limits).map(|it| it.total_memory);
    Some([Some(system.total_memory()), of_group, process.map(Process::virtual_memory)])
}

/// The limits on address space and on data.
fn process_limits() -> [Option<u64>; 2] {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, getrlimit};
        [Resource::As, Resource::Data].map(|it| getrlimit(it).current)
    }
    #[cfg(not(target_os = "linux"))]
    [None; 2]
}

fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: see the module's documentation.
    unsafe {
        libc::malloc_trim(0);
    }
}
