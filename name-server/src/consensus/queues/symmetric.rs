//! Records of a symmetric zone that wait for the disk.

use naming_core::service::Stored;
use tokio::sync::{mpsc, oneshot};

use name_model::Address;

#[derive(Clone)]
pub(crate) struct Queue(mpsc::UnboundedSender<Item>);

pub(crate) enum Item {
    Record(Stored<Address>),
    /// A barrier, which is signalled when all earlier items are on disk.
    Marker(oneshot::Sender<()>),
    /// Counts as a write, though there is nothing to store.
    #[cfg_attr(not(feature = "dns"), expect(dead_code))]
    Tick,
}

impl Queue {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Item>) {
        let (sender, items) = mpsc::unbounded_channel();
        (Self(sender), items)
    }

    pub(crate) fn store(&self, record: Stored<Address>) {
        // This fails only once the server is stopping, and then nothing more is acknowledged.
        let _ = self.0.send(Item::Record(record));
    }

    #[cfg(feature = "dns")]
    pub(crate) fn tick(&self) {
        let _ = self.0.send(Item::Tick);
    }

    pub(crate) async fn flush(&self) -> Option<()> {
        let (waiter, flushed) = oneshot::channel();
        self.0.send(Item::Marker(waiter)).ok()?;
        flushed.await.ok()
    }
}

impl Item {
    pub(crate) fn record(&self) -> Option<&Stored<Address>> {
        match self {
            Self::Record(record) => Some(record),
            Self::Marker(_) | Self::Tick => None,
        }
    }
}
