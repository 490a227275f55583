//! Other copies of a library.
