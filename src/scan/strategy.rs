//! The ways in which the GPU can share out a scan.

/// How a scan is shared out on the GPU. The CPU ignores it.
///
/// The default is the fastest on nearly all inputs; the others are there for comparison. Exact
/// operators give the same results under each. Floating-point results can differ in their rounding
/// between strategies, but not between runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Strategy {
    /// How the work is cut into tiles.
    pub partition: Partition,
    /// How a tile learns the prefix of the tiles before it.
    pub carries: Carries,
    /// How tiles are handed to blocks.
    pub scheduling: Scheduling,
}

impl Strategy {
    /// The strategy made of these three choices.
    pub fn new(partition: Partition, carries: Carries, scheduling: Scheduling) -> Self {
        Self { partition, carries, scheduling }
    }

    /// Every strategy, starting with the default.
    pub fn all() -> impl Iterator<Item = Self> {
        [Partition::MergePath, Partition::EqualItems].into_iter().flat_map(|partition| {
            [Carries::LookBack, Carries::ReduceThenScan].into_iter().flat_map(move |carries| {
                [Scheduling::BlockPerTile, Scheduling::Persistent].map(|scheduling| Self {
                    partition,
                    carries,
                    scheduling,
                })
            })
        })
    }
}

/// How the work is cut into tiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partition {
    /// Each tile has the same number of items and segment ends together, so no lengths can
    /// unbalance it.
    #[default]
    MergePath,
    /// Each tile has the same number of items, and its segments are found by binary search. A long
    /// run of empty segments falls to one block.
    EqualItems,
}

/// How a tile learns the prefix of the tiles before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Carries {
    /// In a single pass, each tile publishes its aggregate and reads those of earlier tiles.
    #[default]
    LookBack,
    /// One pass folds each tile, a recursive pyramid scans the folds, and a second pass finishes the
    /// tiles. The items are read twice, but no block waits for another.
    ReduceThenScan,
}

/// How tiles are handed to blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheduling {
    /// One block for each tile. The tiles are found once, when the plan gets its segments, unless
    /// they are so few that the card holds them all at once.
    #[default]
    BlockPerTile,
    /// As many blocks as the card holds take tiles from a counter. Each finds its own tiles, and
    /// keeps its search bound and its last prefix from one to the next.
    Persistent,
}
