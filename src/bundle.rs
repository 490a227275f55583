//! Facts in a file.
