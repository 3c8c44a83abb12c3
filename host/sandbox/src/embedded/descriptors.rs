//! Passes open descriptors between two of our processes.

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

pub fn send(socket: &impl AsRawFd, descriptors: &[RawFd]) -> io::Result<()> {
    let sent = [ControlMessage::ScmRights(descriptors)];
    sendmsg::<()>(socket.as_raw_fd(), &[io::IoSlice::new(&[0])], &sent, MsgFlags::MSG_NOSIGNAL, None)?;
    Ok(())
}

/// The descriptors of one `send`. It fails once the other end has closed.
pub fn receive<const N: usize>(socket: &impl AsRawFd) -> io::Result<[OwnedFd; N]> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; N]));
    let mut buffers = [io::IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let Some(ControlMessageOwned::ScmRights(sent)) = message.cmsgs()?.next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    // SAFETY: the kernel has just made these descriptors, for us alone.
    let owned: Vec<_> = sent.into_iter().map(|number| unsafe { OwnedFd::from_raw_fd(number) }).collect();
    owned.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
}
