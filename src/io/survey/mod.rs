//! Looks at a scan's data before it is trusted: at a few whole frames, and at three rows of all.
//!
//! What is certain is mended and counted. What is doubtful gets one warning.

mod air;
mod blanks;
mod fields;
mod gaps;
mod leaps;
mod projections;
mod run;
mod stats;
mod watched;
