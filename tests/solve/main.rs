//! Fitting, minimising and loop closure.

mod closing;
mod corpus;
mod fitting;
mod gpu;
mod matching;
mod minimising;
mod pairs;
mod support;
mod targets;
