//! Answers a question about stores, fleets and files with profiles and notes.
