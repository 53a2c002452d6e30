//! The analysis, on made-up records.
