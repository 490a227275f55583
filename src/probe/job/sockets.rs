//! The sockets and devices that a worker holds. They show which way its messages take, whatever the MPI.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{BorrowedFd, RawFd};

use crate::facts::job::{Connection, Transport};
use crate::probe::system;
use crate::text;

/// Where `tcpi_bytes_acked` lies in the kernel's `struct tcp_info`, in words of 8 bytes. Linux 4.1 added it.
const BYTES_ACKED: usize = 15;
const MOST_UNANSWERED: usize = 8;

/// How much each TCP socket of this process has sent so far.
pub struct TcpTraffic(Vec<(RawFd, u64)>);

impl TcpTraffic {
    pub fn now() -> Self {
        let descriptors = system::names_in("/proc/self/fd")
            .into_iter()
            .filter_map(|name| name.parse().ok());
        Self(
            descriptors
                .filter_map(|socket| Some((socket, bytes_sent(socket)?)))
                .collect(),
        )
    }

    /// The busiest connection since then, if TCP has carried at least `bytes` in all.
    pub fn carrier_of(&self, bytes: usize) -> Option<Connection> {
        let before = |socket| {
            self.0
                .iter()
                .find(|(known, _)| *known == socket)
                .map_or(0, |&(_, sent)| sent)
        };
        let grown: Vec<_> = Self::now()
            .0
            .into_iter()
            .map(|(socket, sent)| (sent.saturating_sub(before(socket)), socket))
            .collect();
        if grown.iter().map(|(sent, _)| sent).sum::<u64>() < bytes as u64 {
            return None;
        }
        // SAFETY: the socket was open a moment ago. It is only asked for its addresses, so if a thread of the MPI
        // has closed it since, the answer is an error or another socket's.
        let socket = unsafe { BorrowedFd::borrow_raw(grown.iter().max()?.1) };
        let ip = |address| Some(SocketAddr::try_from(address).ok()?.ip().to_canonical());
        Some(Connection {
            from: ip(rustix::net::getsockname(socket).ok()?)?,
            to: ip(rustix::net::getpeername(socket).ok()??)?,
        })
    }
}

fn bytes_sent(socket: RawFd) -> Option<u64> {
    let mut info = [0_u64; BYTES_ACKED + 1];
    let mut length = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes; what is no TCP socket gives an error.
    let status = unsafe {
        libc::getsockopt(
            socket,
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            info.as_mut_ptr().cast(),
            &mut length,
        )
    };
    (status == 0 && length as usize == size_of_val(&info)).then_some(info[BYTES_ACKED])
}

/// What this process has open or mapped. Open MPI unloads the components that it does not select.
pub fn transport() -> Transport {
    let maps =
        text::from_bytes(&system::read_start("/proc/self/maps", 64 << 20).unwrap_or_default());
    let open = open_files("self");
    let holds = |device: &str| open.iter().any(|path| path.starts_with(device));
    Transport {
        has_openib: maps.contains("/mca_btl_openib.so") && maps.contains("/mca_pml_ob1.so"),
        has_verbs_device: holds("/dev/infiniband/uverbs"),
        has_psm_device: holds("/dev/hfi1") || holds("/dev/ipath"),
    }
}

fn open_files(process: &str) -> Vec<String> {
    let folder = format!("/proc/{process}/fd");
    let target = |name: String| {
        std::fs::read_link(format!("{folder}/{name}"))
            .ok()
            .map(text::from_os)
    };
    system::names_in(&folder)
        .into_iter()
        .filter_map(target)
        .collect()
}

/// The IPv4 connections of a process whose other end has not answered, though it was asked again.
pub fn unanswered(process: &str) -> Vec<Connection> {
    let inode = |path: &String| Some(path.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned());
    let own: HashSet<_> = open_files(process).iter().filter_map(inode).collect();
    let table =
        system::read_start(format!("/proc/{process}/net/tcp"), 16 << 20).unwrap_or_default();
    let mut found: Vec<_> = text::from_bytes(&table)
        .lines()
        .filter_map(|line| retransmitting(line, &own))
        .collect();
    found.sort_by_key(|connection| (connection.to, connection.from));
    found.dedup();
    found.truncate(MOST_UNANSWERED);
    found
}

fn retransmitting(line: &str, own: &HashSet<String>) -> Option<Connection> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, from, to, _, _, _, retransmissions, _, _, inode, ..] = fields[..] else {
        return None;
    };
    let address = |field: &str| {
        let number = u32::from_str_radix(field.split(':').next()?, 16).ok()?;
        Some(IpAddr::from(Ipv4Addr::from(number.to_ne_bytes())))
    };
    let is_waiting = own.contains(inode) && u32::from_str_radix(retransmissions, 16).ok()? > 0;
    is_waiting.then_some(Connection {
        from: address(from)?,
        to: address(to)?,
    })
}
