//! One connection: a socket, its two buffers, and its keep-alive state.

use std::fmt::Debug;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::io::poll_read_buf;

use super::frame::{self, PREFIX};
use super::heartbeat::IdleTimeout;
use super::{ConnectionError, Header};

/// The input buffer's usual size. It grows for a longer frame.
const INPUT_BUFFER: usize = 8 << 10;

/// The bytes of one connection, in both directions.
#[cfg_attr(not(feature = "simulation"), expect(unreachable_pub))]
pub trait Stream: AsyncRead + AsyncWrite + Debug + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Debug + Send + Unpin> Stream for T {}

/// Carries frames with headers of type `H`.
#[derive(Debug)]
pub(crate) struct Connection<H> {
    stream: Box<dyn Stream>,
    pub(super) max_frame: usize,
    input: Vec<u8>,
    /// How much of `input` has been taken as frames.
    taken: usize,
    output: Vec<u8>,
    /// How much of `output` the socket has taken.
    written: usize,
    silence: IdleTimeout,
    ticks_since_heartbeat: u32,
    header: PhantomData<H>,
}

impl<H: Header> Connection<H> {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        Self {
            stream,
            max_frame: H::MAX_HANDSHAKE_FRAME,
            input: Vec::new(),
            taken: 0,
            output: Vec::new(),
            written: 0,
            silence: IdleTimeout::default(),
            ticks_since_heartbeat: 0,
            header: PhantomData,
        }
    }

    /// The next frame's header and body. The body stays in the input buffer.
    pub(crate) fn poll_frame(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(H, &[u8]), ConnectionError>> {
        loop {
            match self.next_length()? {
                Some(length) if self.has_arrived(length) => return Poll::Ready(self.take(length)),
                _ => ready!(self.poll_read(cx, usize::MAX))?,
            }
        }
    }

    /// The length of the next frame, once that field has arrived.
    pub(crate) fn next_length(&self) -> Result<Option<usize>, ConnectionError> {
        let prefix = self.input[self.taken..].first_chunk();
        match prefix.map(|&prefix| u32::from_be_bytes(prefix) as usize) {
            Some(length) if length > self.max_frame => {
                Err(ConnectionError::FrameTooLarge { length, limit: self.max_frame })
            }
            length => Ok(length),
        }
    }

    /// Whether the first `length` bytes of the next frame have arrived.
    pub(crate) fn has_arrived(&self, length: usize) -> bool {
        self.unread() >= PREFIX + length
    }

    /// Takes the next frame, all of whose `length` bytes have arrived.
    pub(crate) fn take(&mut self, length: usize) -> Result<(H, &[u8]), ConnectionError> {
        self.silence.reset();
        self.taken += PREFIX + length;
        frame::decode(&self.input[self.taken - length..self.taken])
    }

    /// Reads up to `limit` more bytes, when the next frame is incomplete. The buffer grows only by
    /// what that needs, up to a power of two.
    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        limit: usize,
    ) -> Poll<Result<(), ConnectionError>> {
        self.input.drain(..mem::take(&mut self.taken));
        let (arrived, frame) = (self.input.len(), PREFIX + self.next_length()?.unwrap_or(0));
        let wanted = frame.min(arrived.saturating_add(limit)).max(INPUT_BUFFER);
        let capacity = wanted.next_power_of_two().min(PREFIX + self.max_frame);
        self.input.reserve_exact(capacity.saturating_sub(arrived));
        let mut room = (&mut self.input).limit(limit);
        if ready!(poll_read_buf(Pin::new(&mut self.stream), cx, &mut room))? == 0 {
            return Poll::Ready(Err(ConnectionError::Closed));
        }
        // A long frame that is still arriving is not silence.
        self.silence.reset();
        Poll::Ready(Ok(()))
    }

    /// How many bytes have arrived, and are not yet taken.
    pub(crate) fn unread(&self) -> usize {
        self.input.len() - self.taken
    }

    /// Appends a frame to the output buffer.
    pub(crate) fn push(&mut self, header: &H, body: &[u8]) {
        self.output.drain(..mem::take(&mut self.written));
        frame::append(&mut self.output, header, body);
    }

    /// How many bytes of the output buffer the socket has not yet taken.
    pub(crate) fn unwritten(&self) -> usize {
        self.output.len() - self.written
    }

    /// Writes out the output buffer.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), ConnectionError>> {
        while self.unwritten() > 0 {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.output[self.written..]))? {
                0 => return Poll::Ready(Err(ConnectionError::Closed)),
                written => self.written += written,
            }
        }
        self.output.clear();
        self.written = 0;
        Pin::new(&mut self.stream).poll_flush(cx).map_err(ConnectionError::Io)
    }

    /// Frees the flushed output buffer if it has grown beyond `capacity`.
    pub(crate) fn shrink_output(&mut self, capacity: usize) {
        if self.output.capacity() > capacity {
            self.output = Vec::new();
        }
    }

    /// Writes a frame that has no body, and waits until the socket has taken it.
    pub(crate) async fn send(&mut self, header: &H) -> Result<(), ConnectionError> {
        self.push(header, &[]);
        poll_fn(|cx| self.poll_flush(cx)).await
    }

    /// Counts a [tick](super::heartbeat), and fails if the peer has been silent for too long.
    /// Silence counts only while the driver is `reading`.
    pub(crate) fn tick(&mut self, reading: bool) -> Result<(), ConnectionError> {
        self.ticks_since_heartbeat = self.ticks_since_heartbeat.saturating_add(1);
        if reading { self.silence.tick() } else { Ok(()) }
    }

    /// Whether the driver must send a heartbeat now. It says so once for each.
    pub(crate) fn take_due_heartbeat(&mut self) -> bool {
        let is_due = self.ticks_since_heartbeat >= H::TICKS_PER_HEARTBEAT;
        if is_due {
            self.ticks_since_heartbeat = 0;
        }
        is_due
    }
}

#[cfg(feature = "endpoint")]
impl<H> Connection<H> {
    /// Takes encoded `frames` without a copy, and leaves the flushed output buffer in their place.
    pub(crate) fn swap_output(&mut self, frames: &mut Vec<u8>) {
        debug_assert!(self.output.is_empty());
        mem::swap(&mut self.output, frames);
    }

    /// Moves the unread input to a small buffer, if its buffer has grown beyond `capacity`.
    pub(crate) fn shrink_input(&mut self, capacity: usize) {
        if self.input.capacity() > capacity {
            self.input = self.input[mem::take(&mut self.taken)..].to_vec();
        }
    }
}
