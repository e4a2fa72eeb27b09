//! Hashes, sort keys and stored states.
