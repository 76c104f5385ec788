//! Fitting, minimising and loop closure.

mod closing;
mod corpus;
mod disulfides;
mod filling;
mod fitting;
mod gpu;
mod loop_support;
mod matching;
mod minimising;
mod mutating;
mod pairs;
mod records;
mod support;
mod targets;
