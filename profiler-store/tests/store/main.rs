//! The store through its public interface, against sums that the tests keep themselves.

#![cfg(test)]

mod access;
mod clock;
mod faults;
mod format;
mod history;
mod overlap;
mod ranges;
mod recordings;
mod retention;
mod support;
