//! What a language runtime says of the code that it runs.
