//! The host's end of the socket to one supervisor. Calls may overlap, and may be dropped half way.

use super::wire::{Frame, Reply, Request};
use super::{descriptors, fork_server};
use crate::entry::Entry;
use crate::error::SandboxError;
use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{mpsc, oneshot};

/// How long a supervisor may take beyond a command's own timeout, and again to answer a cancellation.
const GRACE: Duration = Duration::from_secs(120);

struct Outgoing {
    id: u64,
    bytes: Vec<u8>,
    reply_to: Option<oneshot::Sender<Frame<Reply>>>,
}

/// Dropping it closes the socket, as the host's death does, and that ends the supervisor.
pub struct Link {
    outbox: mpsc::UnboundedSender<Outgoing>,
    next_id: AtomicU64,
    /// Where the supervisor sends descriptors.
    descriptor_socket: UnixDatagram,
}

impl Link {
    /// To a new supervisor.
    pub fn open() -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let socket = UnixStream::from_std(ours)?;
        let (descriptor_socket, their_descriptor_socket) = UnixDatagram::pair()?;
        descriptor_socket.set_nonblocking(true)?;
        fork_server::start_supervisor(theirs, their_descriptor_socket)?;
        let (outbox, outgoing) = mpsc::unbounded_channel();
        // If it fails, the callers learn of it from their closed channels.
        tokio::spawn(relay(socket, outgoing));
        Ok(Self { outbox, next_id: AtomicU64::new(0), descriptor_socket })
    }

    /// A descriptor that the supervisor has sent already.
    pub fn take_descriptor(&self) -> io::Result<OwnedFd> {
        descriptors::receive(&self.descriptor_socket).map(|[descriptor]| descriptor)
    }

    /// Sends a request that may itself take `allowed`, and waits for its reply.
    pub async fn call(
        &self,
        message: Request,
        files: Vec<Entry>,
        allowed: Duration,
    ) -> Result<Frame<Reply>, SandboxError> {
        self.call_until(message, files, tokio::time::sleep(allowed.saturating_add(GRACE))).await
    }

    /// As `call`. Once `stop` resolves, the request's command is ended, and its reply says so.
    pub async fn call_until(
        &self,
        message: Request,
        files: Vec<Entry>,
        stop: impl Future<Output = ()>,
    ) -> Result<Frame<Reply>, SandboxError> {
        // Nothing inside can reach the supervisor, so its death is the machine's doing.
        let gone = || SandboxError::Unavailable("its supervisor process has ended".into());
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (reply_to, reply) = oneshot::channel();
        let bytes = Frame { id, message, files }.encode();
        self.outbox.send(Outgoing { id, bytes, reply_to: Some(reply_to) }).map_err(|_| gone())?;
        // A request that is queued just as the relay ends stays in the queue, and its `reply_to` is never dropped.
        let mut reply = std::pin::pin!(async {
            tokio::select! {
                biased;
                reply = reply => reply.ok(),
                () = self.outbox.closed() => None,
            }
        });
        let mut pending = Pending { link: self, id, answered: false };
        let reply = tokio::select! {
            reply = &mut reply => {
                pending.answered = true;
                Ok(reply)
            }
            () = stop => {
                drop(pending);
                tokio::time::timeout(GRACE, reply).await
            }
        };
        reply.map_err(|_| SandboxError::Broken("it stopped answering".into()))?.ok_or_else(gone)
    }
}

/// Cancels a call that nobody waits for any more.
struct Pending<'a> {
    link: &'a Link,
    id: u64,
    answered: bool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.answered {
            let bytes = Frame { id: self.id, message: Request::Cancel, files: Vec::new() }.encode();
            let _ = self.link.outbox.send(Outgoing { id: self.id, bytes, reply_to: None });
        }
    }
}

/// Does all the reading and writing, so that a dropped call never leaves half a frame.
async fn relay(socket: UnixStream, mut outgoing: mpsc::UnboundedReceiver<Outgoing>) -> io::Result<()> {
    let (mut reader, mut writer) = socket.into_split();
    let waiting = std::sync::Mutex::new(HashMap::new());
    let waiting = || waiting.lock().expect("no holder of this lock panics");
    let send = async {
        while let Some(Outgoing { id, bytes, reply_to }) = outgoing.recv().await {
            waiting().extend(reply_to.map(|reply_to| (id, reply_to)));
            writer.write_all(&bytes).await?;
        }
        Ok(())
    };
    let deliver = async {
        loop {
            let frame = receive(&mut reader).await?;
            if let Some(reply_to) = waiting().remove(&frame.id) {
                let _ = reply_to.send(frame);
            }
        }
    };
    tokio::select! {
        ended = send => ended,
        ended = deliver => ended,
    }
}

async fn receive(reader: &mut OwnedReadHalf) -> io::Result<Frame<Reply>> {
    let mut body = vec![0; reader.read_u64().await? as usize];
    reader.read_exact(&mut body).await?;
    Frame::decode(&body)
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[test]
    fn a_request_that_the_relay_leaves_behind_is_the_machines_fault_at_once() {
        let (outbox, mut outgoing) = mpsc::unbounded_channel();
        let link = Link { outbox, next_id: AtomicU64::new(0), descriptor_socket: UnixDatagram::unbound().unwrap() };
        let mut call = Box::pin(link.call_until(Request::Fingerprint, Vec::new(), std::future::pending()));
        assert!(call.as_mut().now_or_never().is_none());
        outgoing.close();
        assert!(matches!(call.now_or_never(), Some(Err(SandboxError::Unavailable(_)))));
    }
}
