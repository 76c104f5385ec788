//! Fitting, minimising and loop closure.

mod closing;
mod corpus;
mod fitting;
mod gpu;
mod matching;
mod minimising;
mod support;
mod targets;
