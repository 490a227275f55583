//! Whatever loads foreign code.
