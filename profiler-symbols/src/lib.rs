//! Turns the addresses of a binary into functions and lines.
