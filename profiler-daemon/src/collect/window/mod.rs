//! The samples of one stretch of time, counted by stack, before they have names.

mod contents;
mod recent;
mod site;
mod stacks;

pub(crate) use self::contents::{HeapSamples, Tick, Waits, Window};
pub(crate) use self::site::{Code, CodeAddress, Site, Unwinding};
pub(crate) use super::stack_key::{Owner, StackKey};
