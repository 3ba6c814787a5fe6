//! What an operator does to a group in a random schedule, rightly or wrongly.
//!
//! Every list has node 0, and without disks so has every membership. Voters that neither remember a group nor
//! list one of its voters would rightly found another.

use mutex_algos::named::{Command, Ending};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Kind, Schedule, pick};
use crate::leases::world::{LEASE, ms};

/// The only voter that ever loses its directory, so that a majority always keeps theirs.
const FORGETFUL: u64 = 1;

impl Schedule<'_> {
    pub(super) fn operate(&mut self) {
        let node = self.rng.random_range(0..self.nodes);
        let server = self.rng.random_range(0..self.servers);
        let name = pick(&["a", "b", "s"], &mut self.rng);
        match self.rng.random_range(0..if self.kind == Kind::Faults { 4 } else { 12 }) {
            0 => self.world.end_lease(node, name, Ending::Break),
            1 => {
                // As the supervisor of `rota lock run` does.
                let holder = self.world.latest_holder(name).map(|it| self.world.node_of(it));
                if let Some(holder) = holder.filter(|&holder| holder >= self.servers) {
                    self.restart(holder);
                    self.world.end_lease(node, name, Ending::Release);
                }
            }
            2 | 3 if self.kind != Kind::Mistakes => drop(self.world.command(server, Command::Stop)),
            4 | 5 => self.restart_with_other_list(server),
            6 => {
                let max_lease =
                    pick(&[None, Some(LEASE / 2), Some(LEASE), Some(2 * LEASE)], &mut self.rng);
                self.world.set_flags(server, |flags| flags.max_lease = max_lease);
                self.restart_voter(server);
            }
            7 if self.has_disks => {
                let directory = Some(self.rng.random_range(0..3));
                self.world.set_flags(FORGETFUL, |flags| flags.directory = directory);
                self.restart(FORGETFUL);
            }
            8 => {
                if let Some(&ticket) = self.changes.choose(&mut self.rng) {
                    self.changes.retain(|&other| other != ticket);
                    self.world.release(ticket);
                }
            }
            _ => self.change_voters(node),
        }
    }

    /// Starts each node that is down, with a list that its directory accepts.
    pub(super) fn repair(&mut self) {
        for node in 0..self.nodes {
            let servers = self.servers;
            let lists = (1..1_u64 << servers).filter(|it| matches!(it.count_ones(), 1 | 3 | 5));
            let mut lists =
                lists.map(|bits| (0..servers).filter(|it| bits >> it & 1 == 1).collect());
            while !self.is_up(node) {
                self.restart(node);
                if !self.is_up(node) {
                    let list =
                        lists.find(|list: &Vec<_>| list.contains(&node) && list.contains(&0));
                    self.world.set_flags(node, |flags| flags.list = list.unwrap());
                }
            }
        }
        if self.world.membership.is_none() {
            self.pass(5 * LEASE);
        }
        // A client trusts no small new group while most of its list is silent.
        for node in 0..self.servers {
            if !self.world.is_voter(node) {
                self.restart_with_other_list(node);
            }
        }
        if self.kind == Kind::FaultsAndMistakes && self.world.membership.is_none() {
            // The voters never agreed on a list, so there is nothing to lose.
            for node in 0..self.servers {
                self.world.set_flags(node, |it| (it.list, it.directory) = (vec![0, 1, 2], Some(9)));
                self.crash(node);
            }
            (0..self.servers).for_each(|node| self.restart(node));
        }
    }

    fn change_voters(&mut self, leader: u64) {
        let mut servers: Vec<_> = (0..self.servers).collect();
        servers.shuffle(&mut self.rng);
        servers.sort_by_key(|&node| node != 0 && !self.has_disks);
        servers.truncate(self.size());
        let is_leading = self.changes.iter().any(|&ticket| self.world.node_of(ticket) == leader);
        if servers == [FORGETFUL] || is_leading || !self.is_up(leader) {
            return;
        }
        for &newcomer in &servers {
            if !self.world.is_voter(newcomer) && self.rng.random_bool(0.9) {
                self.restart_with_other_list(newcomer);
            }
        }
        self.changes.push(self.world.begin_change(leader, &servers));
    }

    fn restart_with_other_list(&mut self, server: u64) {
        let mut list: Vec<_> = (0..self.servers).collect();
        list.shuffle(&mut self.rng);
        list.sort_by_key(|&node| node != 0 && node != server);
        list.truncate(self.size().max(if server == 0 { 1 } else { 3 }));
        self.world.set_flags(server, |flags| flags.list = list);
        self.restart_voter(server);
    }

    /// Without disks, what the group knows must have time to reach the voter before another restarts.
    fn restart_voter(&mut self, server: u64) {
        self.restart(server);
        if self.kind == Kind::Mistakes {
            self.pass(ms(500));
        }
    }

    /// A single voter without a disk would have nobody to remind it of its group.
    fn size(&mut self) -> usize {
        let least = if self.kind == Kind::Mistakes { 3 } else { 1 };
        pick(&[least, 3, 3, if self.servers < 5 { 3 } else { 5 }], &mut self.rng)
    }
}
