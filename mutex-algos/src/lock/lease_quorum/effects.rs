//! The context of one input: the time, and the sink for its effects.

use alloc::collections::VecDeque;
use core::time::Duration;

use protocol_core::NodeId;

use super::message::{Kind, Message};
use super::timer::TimerKind;
use super::{MAX_TOKEN, Nanos, Record, Timer, nanos};
use crate::FencingToken;
use crate::named::{Event, Notice};

/// An [`Effect`](protocol_core::Effect) without the machine's type, so that handlers are not generic.
pub(super) enum Output {
    Send(NodeId, Message),
    Emit(Event),
    SetTimer(Timer, Duration),
    CancelTimer(Timer),
    Persist(Record),
}

pub(super) struct Effects<'a> {
    pub(super) now: Nanos,
    pub(super) wall: Duration,
    pub(super) me: NodeId,
    /// Messages between this node's client and its voter.
    pub(super) own: &'a mut VecDeque<Message>,
    pub(super) sink: &'a mut dyn FnMut(Output),
}

impl Effects<'_> {
    pub(super) fn send(&mut self, to: NodeId, kind: Kind) {
        if to == self.me {
            self.own.push_back(Message(kind));
        } else {
            (self.sink)(Output::Send(to, Message(kind)));
        }
    }

    /// The wall time in nanoseconds. A clock that is wildly ahead must leave room for tokens to rise.
    pub(super) fn wall_token(&self) -> FencingToken {
        FencingToken::default().saturating_add(nanos(self.wall).min(MAX_TOKEN / 4 * 3))
    }

    pub(super) fn emit(&mut self, event: Event) {
        (self.sink)(Output::Emit(event));
    }

    pub(super) fn notify(&mut self, notice: Notice) {
        self.emit(Event::Notice(notice));
    }

    pub(super) fn wake_at(&mut self, timer: impl Into<TimerKind>, at: Nanos) {
        let after = Duration::from_nanos(at.saturating_sub(self.now));
        (self.sink)(Output::SetTimer(Timer(timer.into()), after));
    }

    pub(super) fn cancel(&mut self, timer: impl Into<TimerKind>) {
        (self.sink)(Output::CancelTimer(Timer(timer.into())));
    }

    pub(super) fn persist(&mut self, record: Record) {
        (self.sink)(Output::Persist(record));
    }
}
