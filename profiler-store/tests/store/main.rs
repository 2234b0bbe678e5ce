//! The store through its public interface, against sums that the tests keep themselves.

#![cfg(test)]

mod access;
mod clock;
mod damage;
mod events;
mod faults;
mod format;
mod history;
mod overlap;
mod parts;
mod pods;
mod ranges;
mod recordings;
mod retention;
mod series;
mod slices;
mod support;
mod upgrade;
