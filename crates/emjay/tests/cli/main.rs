//! The program, as a user runs it.

mod bad_input;
mod real_speech;
mod steps;
mod workspace;
