//! Fitting, minimising and loop closure.

mod closing;
mod corpus;
mod filling;
mod fitting;
mod gpu;
mod loop_support;
mod matching;
mod minimising;
mod mutating;
mod pairs;
mod support;
mod targets;
