//! A port on a container's loopback whose connections end at the host, carried over a command's input and output.
//!
//! That needs no network and no port of the host's. The container's end is in Perl, which every Debian and Ubuntu has.
//! For an image without it, that end runs in a second container, which shares the first one's loopback.
//!
//! A frame is a connection's number (4 bytes), a kind (2), a length (2) and that many bytes. A connection sends the host
//! at most [`WINDOW`] frames that it has not yet taken, so one that nobody reads neither holds up others nor fills memory.

use super::container::{Caller, Running, Started};
use super::image;
use crate::container::Container;
use crate::error::{SandboxError, unavailable};
use crate::listener::Listener;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig};
use bytes::{Buf, Bytes, BytesMut};
use futures::StreamExt;
use futures::stream::BoxStream;
use std::collections::HashMap;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;

const PERL: [&str; 3] = ["perl", "-e", include_str!("relay.pl")];

// relay.pl has the same numbers.
const WINDOW: usize = 16;
/// The first frame, whose number is the port.
const PORT: u16 = 0;
const OPEN: u16 = 1;
const DATA: u16 = 2;
const END_OF_DATA: u16 = 3;
const TAKEN: u16 = 4;

const HEAD_BYTES: usize = 8;
const FRAME_BYTES: usize = u16::MAX as usize;

struct Frame {
    number: u32,
    kind: u16,
    bytes: Bytes,
}

impl Frame {
    fn encode(number: u32, kind: u16, bytes: &[u8]) -> Vec<u8> {
        [&number.to_be_bytes()[..], &kind.to_be_bytes(), &(bytes.len() as u16).to_be_bytes(), bytes].concat()
    }
}

struct Frames {
    output: BoxStream<'static, Result<LogOutput, Error>>,
    pending: BytesMut,
}

impl Frames {
    /// None at the end, which includes Docker's word that there is no Perl. A call that is dropped loses nothing.
    async fn next(&mut self) -> Option<Frame> {
        loop {
            if let Some(mut head) = self.pending.get(..HEAD_BYTES) {
                let (number, kind, length) = (head.get_u32(), head.get_u16(), usize::from(head.get_u16()));
                if kind > TAKEN {
                    return None;
                } else if self.pending.len() >= HEAD_BYTES + length {
                    let bytes = self.pending.split_to(HEAD_BYTES + length).split_off(HEAD_BYTES).freeze();
                    return Some(Frame { number, kind, bytes });
                }
            }
            // Perl warns of a locale that the image names and lacks.
            if let LogOutput::StdOut { message } = self.output.next().await?.ok()? {
                self.pending.extend_from_slice(&message);
            }
        }
    }
}

pub async fn listen(container: &Running, caller: &Caller) -> Result<Listener, SandboxError> {
    if let Some(listener) = relay(container.spawn(caller, &PERL, true).await?, None).await {
        return Ok(listener);
    }
    let lacking = |error: SandboxError| {
        unavailable(format!(
            "this image has no `perl`, so a second container relays its model calls: {}",
            error.cause()
        ))
    };
    let network_mode = Some(format!("container:{}", container.id));
    let body = ContainerCreateBody {
        image: Some(image::prepare(&container.engine, &Container::default()).await.map_err(lacking)?),
        host_config: Some(HostConfig { network_mode, ..Default::default() }),
        ..Default::default()
    };
    let beside = Running::start(&container.engine, body).await.map_err(lacking)?;
    let started = beside.spawn(&Caller::default(), &PERL, true).await.map_err(lacking)?;
    relay(started, Some(beside)).await.ok_or_else(|| lacking(unavailable("`perl` does not run there either")))
}

/// None if the container's end does not start. `beside` is kept for as long as the listener is.
async fn relay(Started { output, mut input, .. }: Started, beside: Option<Running>) -> Option<Listener> {
    let mut frames = Frames { output, pending: BytesMut::new() };
    let port = frames.next().await.filter(|frame| frame.kind == PORT)?.number;
    let (listener, connections) = Listener::new(port as u16);

    let (replies, mut outgoing) = mpsc::channel::<Vec<u8>>(WINDOW);
    tokio::spawn(async move {
        while let Some(frame) = outgoing.recv().await {
            if input.write_all(&frame).await.is_err() {
                break;
            }
        }
        let _ = input.shutdown().await;
        drop(beside);
    });
    tokio::spawn(async move {
        let mut open: HashMap<u32, mpsc::Sender<Bytes>> = HashMap::new();
        while let Some(Frame { number, kind, bytes }) =
            tokio::select! { frame = frames.next() => frame, () = connections.closed() => None }
        {
            if kind == OPEN {
                let ((ours, theirs), (requests, received)) =
                    (tokio::io::duplex(4 * FRAME_BYTES), mpsc::channel(WINDOW));
                let (connections, replies) = (connections.clone(), replies.clone());
                open.insert(number, requests);
                tokio::spawn(async move {
                    let _ = connections.send(Box::new(theirs)).await;
                    drop(connections);
                    carry(number, ours, received, replies).await;
                });
            } else if kind != DATA || open.get(&number).is_some_and(|requests| requests.try_send(bytes).is_err()) {
                open.remove(&number);
            }
        }
    });
    Some(listener)
}

/// Carries one connection both ways, until each side has ended its half.
async fn carry(number: u32, stream: DuplexStream, mut received: mpsc::Receiver<Bytes>, replies: mpsc::Sender<Vec<u8>>) {
    let (mut answers, mut requests) = tokio::io::split(stream);
    let inward = async {
        while let Some(bytes) = received.recv().await {
            let _ = requests.write_all(&bytes).await;
            let _ = replies.send(Frame::encode(number, TAKEN, &[])).await;
        }
        let _ = requests.shutdown().await;
    };
    let outward = async {
        let mut bytes = vec![0; FRAME_BYTES];
        while let Ok(length @ 1..) = answers.read(&mut bytes).await {
            if replies.send(Frame::encode(number, DATA, &bytes[..length])).await.is_err() {
                return;
            }
        }
        let _ = replies.send(Frame::encode(number, END_OF_DATA, &[])).await;
    };
    tokio::join!(inward, outward);
}
