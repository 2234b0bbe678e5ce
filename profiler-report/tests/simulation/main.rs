//! The diff on seeded simulations, whose true causes are known.

#![cfg(test)]

mod causes;
mod chance;
mod flat;
mod service;
mod stalls;
