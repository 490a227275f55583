//! The node's interfaces, and the state of its fabric ports.

use std::ffi::CStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::facts::FilePath;
use crate::facts::host::{FabricDevice, FabricKind};
use crate::facts::job::{Interface, Network, Port};
use crate::probe::system;
use crate::text;

const MOST_INTERFACES: usize = 64;

pub fn read(sysfs: &FilePath, devices: &[FabricDevice]) -> Network {
    let ports = |device: &FabricDevice| match device.kind {
        FabricKind::Slingshot => vec![slingshot_port(sysfs, device)],
        _ => rdma_ports(sysfs, device),
    };
    Network {
        interfaces: interfaces(),
        ports: devices.iter().flat_map(ports).collect(),
    }
}

fn rdma_ports(sysfs: &FilePath, device: &FabricDevice) -> Vec<Port> {
    // Soft-RoCE and Soft-iWARP are no hardware.
    if device.name.starts_with("rxe") || device.name.starts_with("siw") {
        return Vec::new();
    }
    let folder = sysfs.child(&format!("class/infiniband/{}/ports", device.name));
    let port = |number: String| {
        let read =
            |name: &str| system::read_text(folder.child(&number).child(name)).unwrap_or_default();
        // `4: ACTIVE`, `2: Polling`.
        let word = |name: &str| {
            read(name)
                .rsplit(':')
                .next()
                .unwrap_or_default()
                .trim()
                .to_owned()
        };
        let (state, physical) = (word("state"), word("phys_state"));
        Port {
            name: format!("{}:{number}", device.name),
            kind: device.kind,
            is_ethernet: device.kind == FabricKind::Verbs && word("link_layer") == "Ethernet",
            is_active: state == "ACTIVE",
            state: if physical.is_empty() {
                state
            } else {
                format!("{state}, {physical}")
            },
            gigabits: read("rate")
                .split(' ')
                .next()
                .and_then(|rate| rate.parse().ok())
                .filter(|rate: &f64| rate.is_finite()),
        }
    };
    system::names_in(&folder).into_iter().map(port).collect()
}

/// The state of a Slingshot adapter is that of its Ethernet interface, such as hsn0.
fn slingshot_port(sysfs: &FilePath, device: &FabricDevice) -> Port {
    let folder = sysfs.child(&format!("class/cxi/{}/device/net", device.name));
    let interface = system::names_in(&folder).into_iter().next();
    let read = |name: &str| {
        Some(
            system::read_text(folder.child(interface.as_ref()?).child(name))?
                .trim()
                .to_owned(),
        )
    };
    let state = read("operstate").unwrap_or_else(|| "unknown".into());
    let megabits = read("speed").and_then(|speed| speed.parse::<u32>().ok());
    Port {
        name: device.name.clone(),
        kind: device.kind,
        is_ethernet: false,
        is_active: state != "down",
        state,
        gigabits: megabits.map(|megabits| f64::from(megabits) / 1000.0),
    }
}

fn interfaces() -> Vec<Interface> {
    let mut first = std::ptr::null_mut();
    // SAFETY: on success `first` is a list that lives until it is freed below.
    if unsafe { libc::getifaddrs(&mut first) } != 0 {
        return Vec::new();
    }
    // SAFETY: each link of the list is null or an entry of it.
    let entries = std::iter::successors(unsafe { first.as_ref() }, |entry| unsafe {
        entry.ifa_next.as_ref()
    });
    let usable = entries.filter(|entry| {
        entry.ifa_flags & libc::IFF_UP as u32 != 0
            && entry.ifa_flags & libc::IFF_LOOPBACK as u32 == 0
    });
    let interface = |entry: &libc::ifaddrs| {
        // SAFETY: an entry's name is a C string, and its address is null or of the type that its family names.
        let (name, address) =
            unsafe { (CStr::from_ptr(entry.ifa_name), address_at(entry.ifa_addr)?) };
        let is_link_local =
            matches!(address, IpAddr::V6(address) if address.is_unicast_link_local());
        (!is_link_local).then(|| Interface {
            name: text::from_bytes(name.to_bytes()),
            address,
        })
    };
    let found = usable.filter_map(interface).take(MOST_INTERFACES).collect();
    // SAFETY: nothing refers to the list any more.
    unsafe { libc::freeifaddrs(first) };
    found
}

/// # Safety
/// `address` must be null or point to a socket address of the type that its family names.
unsafe fn address_at(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: by this function's contract.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                let number = address
                    .cast::<libc::sockaddr_in>()
                    .read_unaligned()
                    .sin_addr
                    .s_addr;
                Some(Ipv4Addr::from(u32::from_be(number)).into())
            }
            libc::AF_INET6 => Some(
                Ipv6Addr::from(
                    address
                        .cast::<libc::sockaddr_in6>()
                        .read_unaligned()
                        .sin6_addr
                        .s6_addr,
                )
                .into(),
            ),
            _ => None,
        }
    }
}
