//! A value that several owners can share, and that is copied for the one who changes it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// `Arc::make_mut` would cost an atomic operation for each change, and so for each frame of a stack.
#[derive(Clone, Debug)]
pub(crate) enum Shareable<T> {
    Own(Box<T>),
    Shared(Arc<T>),
}

impl<T: Clone> Shareable<T> {
    pub(crate) fn into_shared(self) -> Self {
        match self {
            Self::Own(value) => Self::Shared(value.into()),
            shared => shared,
        }
    }

    #[cold]
    fn unshare(&mut self) {
        *self = Self::Own(Box::new(T::clone(self)));
    }
}

impl<T> Deref for Shareable<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Own(value) => value,
            Self::Shared(value) => value,
        }
    }
}

impl<T: Clone> DerefMut for Shareable<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        loop {
            match self {
                Self::Own(value) => return value,
                Self::Shared(_) => self.unshare(),
            }
        }
    }
}
