//! A tree while it is being put together: pieces that can be re-rooted and hung from each other.

/// No atom.
pub(in crate::protein) const NONE: u32 = u32::MAX;

/// Each atom's parent, and whether it jumps from it.
#[derive(Clone, Debug)]
pub(in crate::protein) struct Tree {
    pub parents: Vec<u32>,
    pub jumps: Vec<bool>,
}

/// An edge that joins two pieces, in a direction not yet known.
#[derive(Clone, Copy, Debug)]
pub(in crate::protein) struct Graft {
    pub atoms: [u32; 2],
    pub jump: bool,
}

impl Tree {
    pub fn of_single_atoms(count: usize) -> Self {
        Self { parents: vec![NONE; count], jumps: vec![false; count] }
    }

    /// The atom that `atom` hangs from by a bond.
    #[inline]
    pub fn bonded_parent(&self, atom: u32) -> Option<u32> {
        let parent = self.parents[atom as usize];
        (parent != NONE && !self.jumps[atom as usize]).then_some(parent)
    }

    /// Whichever of two atoms hangs from the other by a bond.
    #[inline]
    pub fn child_of_bond(&self, first: u32, second: u32) -> Option<u32> {
        if self.bonded_parent(second) == Some(first) {
            Some(second)
        } else {
            (self.bonded_parent(first) == Some(second)).then_some(first)
        }
    }

    /// Makes `atom` the top of its piece, and hangs it from `parent`, which may be `NONE`.
    pub fn hang(&mut self, mut atom: u32, mut parent: u32, mut jump: bool) {
        while atom != NONE {
            let next = std::mem::replace(&mut self.parents[atom as usize], parent);
            jump = std::mem::replace(&mut self.jumps[atom as usize], jump);
            (parent, atom) = (atom, next);
        }
    }

    /// A value for each atom, from its parent's value. A root is given `None`.
    pub fn inherit<T: Copy + Default>(&self, value: impl Fn(u32, Option<T>) -> T) -> Vec<T> {
        let mut values = vec![T::default(); self.parents.len()];
        let mut known = vec![false; self.parents.len()];
        let mut path = Vec::new();
        for start in 0..self.parents.len() as u32 {
            let mut atom = start;
            while atom != NONE && !known[atom as usize] {
                path.push(atom);
                atom = self.parents[atom as usize];
            }
            let mut above = (atom != NONE).then(|| values[atom as usize]);
            while let Some(atom) = path.pop() {
                values[atom as usize] = value(atom, above);
                known[atom as usize] = true;
                above = Some(values[atom as usize]);
            }
        }
        values
    }

    /// Each atom's root, which names its piece.
    pub fn pieces(&self) -> Vec<u32> {
        self.inherit(|atom, root| root.unwrap_or(atom))
    }

    /// Joins pieces by `grafts`, which form no cycle, directing each away from the pieces in `roots`.
    ///
    /// A piece with one graft left hangs by that graft. Taking such pieces from the last backwards
    /// reads memory nearly in order, which a walk down from the roots does not.
    pub fn graft(&mut self, grafts: &[Graft], pieces: &[u32], roots: impl Iterator<Item = u32>) {
        // End 2g is graft g's first atom and end 2g + 1 its second.
        let atom_at = |end: u32| grafts[end as usize / 2].atoms[end as usize % 2];
        let piece_at = |end: u32| pieces[atom_at(end) as usize] as usize;
        // For each piece, how many ends it has left and their exclusive or, which names the last.
        let mut left = vec![(0_u32, 0_u32); pieces.len()];
        for end in 0..2 * grafts.len() as u32 {
            let (count, ends) = &mut left[piece_at(end)];
            (*count, *ends) = (*count + 1, *ends ^ end);
        }
        // A root never comes down to one end, so it is never hung.
        roots.for_each(|root| left[root as usize].0 = u32::MAX);
        for start in (0..pieces.len()).rev() {
            // A parent before `start` has its turn still to come.
            let mut piece = start;
            while piece >= start
                && let (1, end) = left[piece]
            {
                self.hang(atom_at(end), atom_at(end ^ 1), grafts[end as usize / 2].jump);
                piece = piece_at(end ^ 1);
                let (count, ends) = &mut left[piece];
                (*count, *ends) = (*count - 1, *ends ^ end ^ 1);
            }
        }
    }
}

/// Pieces merged into sets. A set is named by one of its pieces.
pub(crate) struct Sets(Vec<u32>);

impl Sets {
    pub fn new(pieces: &[u32]) -> Self {
        Self(pieces.to_vec())
    }

    pub fn find(&mut self, mut atom: u32) -> u32 {
        while self.0[atom as usize] != atom {
            self.0[atom as usize] = self.0[self.0[atom as usize] as usize];
            atom = self.0[atom as usize];
        }
        atom
    }

    /// Puts the set named `absorbed` into the set named `kept`.
    pub fn merge(&mut self, kept: u32, absorbed: u32) {
        self.0[absorbed as usize] = kept;
    }
}
