//! Reports on seeded simulations, whose true causes are known.

#![cfg(test)]

mod causes;
mod chance;
mod changes;
mod flat;
mod host;
mod service;
mod stalls;
