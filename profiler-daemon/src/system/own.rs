//! The kernel and the namespaces that the daemon itself runs in.

use std::os::unix::fs::MetadataExt;

/// The inode of the daemon's namespace of that kind, such as `pid`.
pub(crate) fn namespace(kind: &str) -> std::io::Result<u64> {
    Ok(std::fs::metadata(format!("/proc/self/ns/{kind}"))?.ino())
}

/// `kernel.NAME`, as `sysctl` shows it.
pub(crate) fn kernel_setting(name: &str) -> Option<i64> {
    std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// Half of the random ID that the kernel draws at each boot.
pub(crate) fn boot_id() -> Option<u64> {
    let digits = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.replace('-', "");
    u64::from_str_radix(digits.get(..16)?, 16).ok()
}
