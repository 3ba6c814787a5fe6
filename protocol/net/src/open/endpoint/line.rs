//! One connection: what waits to be written, the calls that await replies, and its two loops.

use std::collections::HashMap;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::Endpoint;
use crate::connection::Stream;
use crate::locked;
use crate::open::frame::{
    self, Header, MAX_FRAME, MAX_SILENCE, SMALL_FRAME, TIME_FOR_A_FRAME, in_time,
};
use crate::open::{Peer, Wire};
use crate::wire::Broken;

const PULSE: Duration = Duration::from_secs(2);
const MAX_BACKLOG: usize = 16 << 20;

/// A guest with more than this unread is not listened to.
const GUEST_BACKLOG: usize = 64 << 10;

const CALLS_AT_ONCE: usize = 8;

/// After so many, their answers are written, so that the other end has work while this one reads on.
const FRAMES_IN_A_ROW: usize = 16;

pub(super) struct Line {
    pub(super) peer: Peer,
    pub(super) closing: CancellationToken,
    state: Mutex<State>,
    has_output: Notify,
    has_room: Notify,
    /// The sum of the backlogs of all guests, if this is one.
    shared_backlog: Option<Arc<AtomicUsize>>,
}

pub(super) struct State {
    output: Vec<u8>,
    /// The output, and what is being written.
    pub(super) backlog: usize,
    pub(super) calls: HashMap<u64, oneshot::Sender<Vec<u8>>>,
    pub(super) is_connected: bool,
    pub(super) last_used: Instant,
}

impl Line {
    pub(super) fn new(
        peer: Peer,
        closing: CancellationToken,
        guests: &Arc<AtomicUsize>,
    ) -> Arc<Self> {
        let (output, calls, has_output, has_room) = Default::default();
        let state =
            State { output, backlog: 0, calls, is_connected: false, last_used: Instant::now() };
        let shared_backlog = peer.address().is_none().then(|| Arc::clone(guests));
        Arc::new(Self {
            peer,
            closing,
            state: Mutex::new(state),
            has_output,
            has_room,
            shared_backlog,
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// Says whether there was room.
    pub(super) fn push(&self, frame: &[u8]) -> bool {
        let mut state = self.state();
        if state.backlog + frame.len() > MAX_BACKLOG || self.closing.is_cancelled() {
            return false;
        }
        if state.output.is_empty() {
            state.last_used = Instant::now();
            self.has_output.notify_one();
        }
        state.output.extend_from_slice(frame);
        state.backlog += frame.len();
        self.shared_backlog.as_ref().map(|sum| sum.fetch_add(frame.len(), Ordering::Relaxed));
        true
    }

    /// Ends both loops, fails the calls, and frees the backlog.
    pub(super) fn close(&self) {
        self.closing.cancel();
        let mut state = self.state();
        (state.output, state.calls) = Default::default();
        self.release(&mut state, usize::MAX);
    }

    /// Only a line that was `accepted` takes calls, so two ends never wait for each other.
    pub(super) async fn run<W: Wire>(
        self: &Arc<Self>,
        stream: Stream,
        endpoint: &Endpoint<W>,
        accepted: bool,
    ) -> Result<(), Broken> {
        self.state().is_connected = true;
        let (reader, writer) = tokio::io::split(stream);
        tokio::select! {
            biased;
            () = self.closing.cancelled() => Ok(()),
            outcome = self.read(BufReader::new(reader), endpoint, accepted) => outcome,
            outcome = self.write(writer) => outcome,
        }
    }

    async fn read<W: Wire>(
        self: &Arc<Self>,
        mut reader: BufReader<impl AsyncRead + Unpin>,
        endpoint: &Endpoint<W>,
        accepted: bool,
    ) -> Result<(), Broken> {
        let (is_guest, turns) =
            (self.shared_backlog.is_some(), Arc::new(Semaphore::new(CALLS_AT_ONCE)));
        let (mut bytes, mut in_a_row) = (Vec::new(), 0);
        loop {
            in_a_row = if reader.buffer().is_empty() { 0 } else { in_a_row + 1 };
            if in_a_row == FRAMES_IN_A_ROW {
                in_a_row = 0;
                tokio::task::yield_now().await;
            }
            while is_guest && self.state().backlog > GUEST_BACKLOG {
                self.has_room.notified().await;
            }
            let length = frame::read_length(&mut reader, MAX_FRAME).await?;
            let allowance = if length > SMALL_FRAME {
                let shared = is_guest.then(|| endpoint.allowance());
                frame::read_long(&mut reader, (&mut bytes, length), shared).await?
            } else {
                bytes.resize(length, 0);
                in_time(TIME_FOR_A_FRAME, reader.read_exact(&mut bytes)).await?;
                Vec::new()
            };
            let handler = endpoint.handler().ok_or(Broken::Closed)?;
            match postcard::take_from_bytes(&bytes)? {
                (Header::Pulse, []) => {}
                (Header::Message, body) => {
                    handler.on_message(&self.peer, frame::decode(body)?).await;
                }
                (Header::Call(number), body) if accepted => {
                    let turn = Arc::clone(&turns).acquire_owned().await;
                    let reply = handler.on_call(self.peer.clone(), frame::decode(body)?);
                    let (line, endpoint) = (Arc::clone(self), endpoint.clone());
                    tokio::spawn(async move {
                        // An empty body tells the caller that the reply does not fit.
                        let (header, reply) = (Header::Reply(number), reply.await);
                        let frame = frame::encode(&header, &reply);
                        endpoint.push(&line, &frame.unwrap_or_else(|| frame::bare(&header)));
                        drop((turn, allowance));
                    });
                }
                (Header::Reply(number), body) => {
                    if let Some(caller) = self.state().calls.remove(&number) {
                        // It may have stopped waiting just now.
                        let _ = caller.send(body.to_vec());
                    }
                }
                _ => return Err(Broken::OutOfPlace),
            }
            if bytes.capacity() > 2 * SMALL_FRAME {
                bytes = Vec::new();
            }
        }
    }

    async fn write(&self, mut writer: impl AsyncWrite + Unpin) -> Result<(), Broken> {
        let mut batch = Vec::new();
        loop {
            if timeout(PULSE, self.has_output.notified()).await.is_err() {
                in_time(MAX_SILENCE, writer.write_all(&frame::bare(&Header::Pulse))).await?;
            }
            mem::swap(&mut batch, &mut self.state().output);
            for piece in batch.chunks(GUEST_BACKLOG) {
                in_time(MAX_SILENCE, writer.write_all(piece)).await?;
            }
            in_time(MAX_SILENCE, writer.flush()).await?;
            self.release(&mut self.state(), batch.len());
            batch.clear();
            if batch.capacity() > 2 * SMALL_FRAME {
                batch = Vec::new();
            }
        }
    }

    fn release(&self, state: &mut State, bytes: usize) {
        let bytes = bytes.min(state.backlog);
        if state.backlog > GUEST_BACKLOG {
            self.has_room.notify_one();
        }
        state.backlog -= bytes;
        self.shared_backlog.as_ref().map(|sum| sum.fetch_sub(bytes, Ordering::Relaxed));
    }
}
