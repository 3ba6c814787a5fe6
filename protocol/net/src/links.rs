//! All links of a node. A round costs only as much as the links that have something to do.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use futures_util::task::AtomicWaker;
use protocol_core::NodeId;
use tracing::warn;

use crate::guest::is_guest;
use crate::handshake::{Greeted, Greeter};
use crate::link::{Inputs, Link};
use crate::{Networked, locked};

pub(crate) struct Links {
    greeter: Greeter,
    /// Each with the waker that its socket is polled with.
    all: BTreeMap<NodeId, (Link, Waker)>,
    bell: Arc<Bell>,
    to_read: Vec<NodeId>,
    to_write: Vec<NodeId>,
    /// Whom the machine sent to first in this round. That packet is likely the most urgent.
    first_addressed: Option<NodeId>,
    /// Links that were congested when they were last sent on.
    congested: Vec<NodeId>,
    guests_ever: u64,
}

/// Tells the driver whose socket is ready.
#[derive(Default)]
struct Bell {
    rung_by: Mutex<Vec<NodeId>>,
    driver: AtomicWaker,
}

struct Button(NodeId, Arc<Bell>);

impl Links {
    pub(crate) fn new(greeter: &Greeter) -> Self {
        let mut links = Self {
            greeter: greeter.clone(),
            all: BTreeMap::new(),
            bell: Arc::default(),
            to_read: Vec::new(),
            to_write: Vec::new(),
            first_addressed: None,
            congested: Vec::new(),
            guests_ever: 0,
        };
        for &peer in greeter.config.peers.keys() {
            links.add(peer, greeter.clone());
        }
        links
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Link> {
        self.all.values().map(|(link, _)| link)
    }

    /// Whatever is done to it is written out in this round.
    pub(crate) fn get_mut(&mut self, peer: NodeId) -> Option<&mut Link> {
        let (link, _) = self.all.get_mut(&peer)?;
        self.to_write.push(peer);
        Some(link)
    }

    pub(crate) fn connect<P: Networked>(&mut self, greeted: Greeted, inputs: &mut Inputs<P>) {
        let (peer, config) = (greeted.hello.from, &self.greeter.config);
        match self.all.get(&peer) {
            Some((link, _)) if is_guest(peer) && !link.is_with(greeted.hello.run) => {
                return warn!(%peer, "dropped a connection: another guest has its id");
            }
            Some(_) => {}
            None if self.all.len() - config.peers.len() >= config.max_guests => {
                return warn!("dropped a connection: there are {} guests", config.max_guests);
            }
            None => {
                // To a guest that was forgotten, this node looks as if it had restarted.
                self.guests_ever += 1;
                let mut as_new = self.greeter.clone();
                as_new.run = as_new.run.wrapping_add(self.guests_ever);
                self.add(peer, as_new);
            }
        }
        self.to_read.push(peer);
        if let Some(link) = self.get_mut(peer) {
            link.connect(greeted, inputs);
        }
    }

    /// Says whether there is a link with `to`.
    pub(crate) fn send<P: Networked>(
        &mut self,
        to: NodeId,
        payload: Vec<u8>,
        inputs: &mut Inputs<P>,
    ) -> bool {
        let Some(link) = self.get_mut(to) else { return false };
        link.send(payload, inputs);
        if link.is_congested() && !self.congested.contains(&to) {
            self.congested.push(to);
        }
        self.first_addressed.get_or_insert(to);
        true
    }

    pub(crate) fn any_is_congested(&mut self) -> bool {
        self.congested
            .retain(|peer| self.all.get(peer).is_some_and(|(link, _)| link.is_congested()));
        !self.congested.is_empty()
    }

    /// Takes note of the sockets that are ready, and has the task woken for the next.
    pub(crate) fn answer_bell(&mut self, cx: &Context<'_>) {
        self.bell.driver.register(cx.waker());
        let mut rung_by = locked(&self.bell.rung_by);
        self.to_write.extend_from_slice(&rung_by);
        self.to_read.append(&mut rung_by);
        tidy(&mut self.to_read);
    }

    /// Reads up to `limit` frames from each link, and says whether more may be waiting.
    pub(crate) fn read<P: Networked>(&mut self, limit: usize, inputs: &mut Inputs<P>) -> bool {
        self.to_write.extend_from_slice(&self.to_read);
        self.to_read.retain(|peer| {
            let Some((link, waker)) = self.all.get_mut(peer) else { return false };
            link.read(&mut Context::from_waker(waker), limit, inputs)
        });
        !self.to_read.is_empty()
    }

    /// Writes a buffer's worth to each link, and says whether more can be written at once.
    pub(crate) fn write(&mut self, leaving: bool) -> bool {
        if leaving {
            self.to_write.extend(self.all.keys());
        }
        tidy(&mut self.to_write);
        if let Some(Ok(first)) =
            self.first_addressed.take().map(|to| self.to_write.binary_search(&to))
        {
            self.to_write.swap(0, first);
        }
        let mut to_write = mem::take(&mut self.to_write);
        to_write.retain(|&peer| self.write_to(peer, leaving));
        self.to_write = to_write;
        !self.to_write.is_empty()
    }

    pub(crate) fn beat<P: Networked>(&mut self, reading: bool, inputs: &mut Inputs<P>) {
        for (&peer, (link, _)) in &mut self.all {
            link.beat(reading, inputs);
            self.to_write.push(peer);
        }
    }

    fn write_to(&mut self, peer: NodeId, leaving: bool) -> bool {
        let Some((link, waker)) = self.all.get_mut(&peer) else { return false };
        let more = link.write(&mut Context::from_waker(waker), leaving);
        if is_guest(peer) && link.is_over() {
            self.all.remove(&peer);
        }
        more
    }

    fn add(&mut self, peer: NodeId, greeter: Greeter) {
        let waker = Waker::from(Arc::new(Button(peer, Arc::clone(&self.bell))));
        self.all.insert(peer, (Link::new(peer, greeter), waker));
    }
}

impl Wake for Button {
    fn wake(self: Arc<Self>) {
        let Self(peer, bell) = &*self;
        locked(&bell.rung_by).push(*peer);
        bell.driver.wake();
    }
}

fn tidy(peers: &mut Vec<NodeId>) {
    peers.sort_unstable();
    peers.dedup();
}
