//! Trying a fix.
