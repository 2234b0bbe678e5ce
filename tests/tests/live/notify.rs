//! What the daemon tells a service manager.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use profiler_tests::Lab;

#[test]
fn a_manager_hears_of_start_health_and_end_on_either_kind_of_socket() {
    let lab = Lab::default();
    lab.write("config.toml", "comm = ['^no such program$']");
    let path = lab.path("notify").display().to_string();
    for (name, address) in [
        (path.clone(), SocketAddr::from_pathname(&path)),
        (format!("@{path}"), SocketAddr::from_abstract_name(&path)),
    ] {
        let manager = UnixDatagram::bind_addr(&address.unwrap()).unwrap();
        manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut messages = std::iter::repeat_with(|| {
            let mut message = [0; 256];
            let length = manager.recv(&mut message).expect(&name);
            String::from_utf8_lossy(&message[..length]).trim_end().to_owned()
        });
        let daemon = lab.start(&format!(
            "env NOTIFY_SOCKET={name} WATCHDOG_USEC=300000 WATCHDOG_PID=$$ profilerd --config config.toml"
        ));
        assert_eq!(messages.next().unwrap(), "READY=1");
        assert_eq!(messages.next().unwrap(), "WATCHDOG=1");
        daemon.signal(libc::SIGTERM);
        assert_eq!(messages.find(|message| message != "WATCHDOG=1").unwrap(), "STOPPING=1");
        daemon.wait().expect_success("after SIGTERM");
    }
}
