//! Searches the call tree for the smallest explanation of a change.
//!
//! Every function's self cost, its total cost and each of its calls is a candidate. The one that
//! changed most plainly is fitted to its cause and taken out, and the search goes on in what is
//! left. So a stack belongs to one finding at most.

mod candidates;
mod entry;
mod explanation;
mod extent;
mod finding;
mod judge;
mod numbers;
mod pool;
mod rounds;
mod scene;

pub(crate) use explanation::Explanation;
pub(crate) use finding::Finding;
pub(super) use pool::BULK;
