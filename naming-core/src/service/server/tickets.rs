//! Updates in a zone with no replicated log. Each has a ticket that is good for one use at one run of
//! this server, so none is applied twice. Its reply waits until enough servers have it on disk.

use alloc::collections::BTreeMap;

use protocol_core::NodeId;

use super::Server;
use crate::Name;
use crate::service::effects::Effects;
use crate::service::message::{Ask, AskId, Done, Referral, Reply, Wire};
use crate::service::replica::Write;
use crate::service::{AddressType, Error, Request};

pub(super) struct Tickets<A> {
    /// For each ticket, the agent that got it, and the reply once it has been used.
    issued: BTreeMap<u64, (NodeId, Option<Reply<A>>)>,
    pub(super) last: u64,
    /// The used tickets whose replies wait for the secondaries, each with the key of its zone.
    unconfirmed: BTreeMap<u64, (AskId, Name, Write)>,
}

impl<A> Tickets<A> {
    pub(super) fn new() -> Self {
        Self { issued: BTreeMap::new(), last: 0, unconfirmed: BTreeMap::new() }
    }

    pub(super) fn issue(&mut self, to: NodeId, out: &Effects<'_, A>) -> u64 {
        self.last = self.last.wrapping_add(1);
        self.issued.insert(self.last, (to, None));
        if self.issued.len() > out.config.max_pending
            && let Some((oldest, _)) = self.issued.pop_first()
        {
            self.unconfirmed.remove(&oldest);
        }
        self.last
    }
}

impl<A: AddressType> Server<A> {
    pub(super) fn apply(
        &mut self,
        from: NodeId,
        ticket: u64,
        ask: &Ask<A>,
        out: &mut Effects<'_, A>,
    ) {
        let reply = match self.tickets.issued.get(&ticket).filter(|(holder, _)| *holder == from) {
            None => Reply::failure(Error::OutcomeUnknown),
            Some(_) if self.tickets.unconfirmed.contains_key(&ticket) => return,
            Some((_, Some(reply))) => reply.clone(),
            Some((_, None)) => {
                let reply = match self.answer(from, ask, out) {
                    reply @ Reply::Done(_) if matches!(ask.request, Request::Update(_)) => reply,
                    _ => Reply::NotNow([].into()),
                };
                self.tickets.issued.insert(ticket, (from, Some(reply.clone())));
                self.after_change(out);
                // A refusal waits too, since it may rest on a write that is not confirmed.
                if let Reply::Done(Done { holder: Some(Referral { zone: Some(top), .. }), .. }) =
                    &reply
                    && let zone = top.key(out.config.case)
                    && let Some(write) = self.replicas[&zone].last_write()
                {
                    self.tickets.unconfirmed.insert(ticket, (ask.id, zone, write));
                    return self.confirm_updates(out);
                }
                reply
            }
        };
        out.send_when_durable(from, Wire::Reply(ask.id, reply));
    }

    /// Sends the replies whose updates a majority now has, or whose primary has been replaced.
    pub(super) fn confirm_updates(&mut self, out: &mut Effects<'_, A>) {
        let Tickets { issued, unconfirmed, .. } = &mut self.tickets;
        unconfirmed.retain(|ticket, (id, zone, write)| {
            let Some(is_confirmed) = self.replicas[zone].is_confirmed(*write) else { return true };
            if let Some((agent, Some(reply))) = issued.get_mut(ticket) {
                if !is_confirmed {
                    *reply = Reply::failure(Error::OutcomeUnknown);
                }
                out.send_when_durable(*agent, Wire::Reply(*id, reply.clone()));
            }
            false
        });
    }
}
