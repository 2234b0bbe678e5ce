//! Reads the fields of a record that the kernel has sent.

/// Takes the fields of a record from its front.
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl<'a> Fields<'a> {
    pub(crate) fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    pub(crate) fn next<T: bytemuck::Pod>(&mut self) -> Option<T> {
        self.bytes(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// None too if the record is not aligned for `T`.
    pub(crate) fn array<T: bytemuck::Pod>(&mut self, count: usize) -> Option<&'a [T]> {
        bytemuck::try_cast_slice(self.bytes(count.checked_mul(size_of::<T>())?)?).ok()
    }

    /// The bytes up to the next NUL.
    pub(crate) fn text(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}
