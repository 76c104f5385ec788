//! Lays the usual tree over a bond graph.
//!
//! Where a template or the backbone says what an atom hangs from, its parent is set at once. That
//! leaves the structure in pieces. Every other bond, and every jump that would hold a residue or a
//! chain together, is a candidate edge. Taken in order of [`Rank`], one that joins two pieces becomes
//! part of the tree, and any other bond a closure bond. The order in which the graph got its bonds
//! makes no difference.

mod jumps;

use std::cmp::Reverse;

use foldhash::HashSet;

use crate::protein::chemistry::Chemistry;
use crate::protein::chemistry::templates::{Family, LOOSE, amino};
use crate::protein::chemistry::valence::is_sulfur_like;
use crate::protein::periodic::Boxes;
use crate::protein::topology::closure::{Closure, ClosureKind};
use crate::protein::topology::graph::{BondGraph, BondKind};
use crate::protein::topology::tree::{Graft, NONE, Sets, Tree};
use crate::structure::Structure;

/// Why two atoms might be joined, from the edge that the tree wants most to the one it wants least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A template or the backbone has this bond.
    Template,
    /// They are bonded, in one residue.
    Residue,
    /// Their bond continues a chain, through a residue or an order that templates do not cover.
    Sequence,
    /// Their bond leads into a residue that is listed apart, and that joins two stretches of a chain.
    Bridge,
    /// The atoms between them in a chain are missing.
    Gap,
    /// They are bonded, in any other two residues.
    Link,
    /// Their bond joins an altloc of a covalent ligand, which hangs from its own partner, to the atoms
    /// that the ligand's altlocs share.
    Rejoining,
    /// The atoms between them in a ligand are missing.
    Orphan,
    /// One is a metal, and the other is the nearest atom of its residue.
    Coordination,
    /// They belong to one residue.
    Membership,
}

/// A candidate edge of the tree.
#[derive(Clone, Copy, Debug)]
struct Edge {
    atoms: [u32; 2],
    rank: Rank,
    /// What it is if the tree does not need it. `None` marks a jump, which is then dropped.
    closure: Option<ClosureKind>,
}

struct Spanner<'a> {
    structure: &'a Structure,
    chemistry: &'a mut Chemistry,
    tree: Tree,
    edges: Vec<Edge>,
    closures: Vec<Closure>,
    /// For each unit, whether it is bonded to the unit before.
    linked: Vec<bool>,
}

/// The usual tree, and the bonds that it leaves out, in order. It also marks the residues of chains.
pub(super) fn span(
    structure: &Structure,
    chemistry: &mut Chemistry,
    graph: &BondGraph,
    boxes: &Boxes,
) -> (Tree, Vec<Closure>) {
    let mut spanner = Spanner {
        structure,
        linked: vec![false; chemistry.roles.len()],
        chemistry,
        tree: Tree::of_single_atoms(structure.atoms().len()),
        edges: Vec::new(),
        closures: Vec::new(),
    };
    let bonds = graph.edges().filter(|edge| edge.1 != BondKind::Metal);
    bonds.for_each(|(atoms, _)| spanner.add_bond(atoms));
    spanner.edges.sort_unstable_by_key(|edge| (edge.atoms[0], Reverse(edge.atoms[1])));
    spanner.mark_polymers();
    spanner.put_bridges_first();
    spanner.put_rejoining_last();
    spanner.add_gaps();
    spanner.join(boxes);
    spanner.move_roots_off_rotors(graph);
    spanner.closures.sort_unstable();
    (spanner.tree, spanner.closures)
}

impl Spanner<'_> {
    #[inline]
    fn add_bond(&mut self, atoms @ [first, second]: [u32; 2]) {
        if self.hangs_from(second, first) {
            self.attach(second, first);
        } else if self.hangs_from(first, second) {
            self.attach(first, second);
        } else {
            let (rank, closure) = self.judge(atoms);
            self.propose_bond(atoms, rank, closure);
        }
    }

    /// Whether the chemistry says that `atom` hangs from `parent`. These edges form no cycle, since each
    /// leads from a hydrogen, or to a lower slot, or to an earlier unit.
    #[inline]
    fn hangs_from(&self, atom: u32, parent: u32) -> bool {
        let chemistry = &*self.chemistry;
        if chemistry.is_hydrogen(atom) {
            return !chemistry.is_hydrogen(parent);
        }
        let (role, slots) = (chemistry.role_of(atom), [parent, atom].map(|it| chemistry.slot(it)));
        let Some(template) = role.template.filter(|_| slots[1] < LOOSE) else { return false };
        let (family, above) = (template.family, chemistry.residue(parent));
        if above == chemistry.residue(atom)
            || (above == role.first_type as usize && slots[0] <= amino::CB)
        {
            return template.atoms[usize::from(slots[1])].parent == Some(slots[0]);
        }
        let is_trace = family == Family::Amino && slots == [amino::CA; 2];
        (is_trace || slots == [family.exit(), Family::ENTRY])
            && chemistry.roles[above].first_type == role.before
            && chemistry.has_slot(parent, family, slots[0])
    }

    /// Hangs `atom` from `parent` or, of several altlocs of that, from the first.
    #[inline]
    fn attach(&mut self, atom: u32, parent: u32) {
        let earlier = self.tree.parents[atom as usize];
        self.tree.parents[atom as usize] = earlier.min(parent);
        if earlier != NONE {
            self.propose_bond([earlier.max(parent), atom], Rank::Template, ClosureKind::Altloc);
        }
        if self.chemistry.residue(atom) != self.chemistry.residue(parent)
            && !self.chemistry.is_hydrogen(atom)
        {
            let [own, other] = [atom, parent].map(|it| self.chemistry.role_of(it).first_type);
            self.linked[own as usize] |= own != other;
        }
    }

    /// The rank of any other bond, and its kind as a closure bond.
    fn judge(&self, atoms @ [first, second]: [u32; 2]) -> (Rank, ClosureKind) {
        let chemistry = &*self.chemistry;
        let [one, other] = atoms.map(|atom| &self.structure.atoms()[atom as usize]);
        if chemistry.residue(first) == chemistry.residue(second) {
            let closes_ring = |end: u32, start: u32| {
                let entry = chemistry
                    .role_of(end)
                    .template
                    .and_then(|it| it.atoms.get(usize::from(chemistry.slot(end))));
                entry.is_some_and(|entry| entry.ring == Some(chemistry.slot(start)))
            };
            return match closes_ring(first, second) || closes_ring(second, first) {
                true => (Rank::Template, ClosureKind::Ring),
                false if one.altloc == other.altloc => (Rank::Residue, ClosureKind::Ring),
                false => (Rank::Residue, ClosureKind::Altloc),
            };
        }
        if is_sulfur_like(one.element) && is_sulfur_like(other.element) {
            return (Rank::Link, ClosureKind::Disulfide);
        }
        let are_unplaced = atoms.iter().all(|&atom| chemistry.standard_template(atom).is_none());
        let continues_chain = chemistry.is_backbone_bond(atoms)
            || chemistry.leads_into_link(atoms)
            || (are_unplaced
                && chemistry.are_adjacent(atoms)
                && chemistry.share_labels(self.structure, atoms));
        (if continues_chain { Rank::Sequence } else { Rank::Link }, ClosureKind::Link)
    }

    fn propose_bond(&mut self, [first, second]: [u32; 2], rank: Rank, closure: ClosureKind) {
        let atoms = [first.min(second), first.max(second)];
        self.edges.push(Edge { atoms, rank, closure: Some(closure) });
    }

    /// Lets a chain run through a residue that holds both a backbone's end and a backbone's start.
    fn put_bridges_first(&mut self) {
        let chemistry = &*self.chemistry;
        // The residue that an edge leads into, and whether it comes from a backbone's start.
        let way_in = |&Edge { atoms: [first, second], rank, .. }: &Edge| {
            let is_way = |[end, other]: &[u32; 2]| {
                chemistry.is_backbone_end(*end) && chemistry.standard_template(*other).is_none()
            };
            let [end, other] = [[first, second], [second, first]].into_iter().find(is_way)?;
            (rank >= Rank::Sequence)
                .then(|| (chemistry.residue(other), chemistry.slot(end) == Family::ENTRY))
        };
        let ways: HashSet<_> = self.edges.iter().filter_map(way_in).collect();
        for edge in self.edges.iter_mut().filter(|edge| edge.rank == Rank::Link) {
            if way_in(edge).is_some_and(|(residue, is_start)| ways.contains(&(residue, !is_start)))
            {
                edge.rank = Rank::Bridge;
            }
        }
    }

    /// Lets each altloc of a covalent ligand hang from its own partner before it meets the others.
    fn put_rejoining_last(&mut self) {
        let has_altloc = |&atom: &u32| self.structure.atoms()[atom as usize].altloc.is_some();
        let links =
            self.edges.iter().filter(|it| it.rank == Rank::Link && it.atoms.iter().all(has_altloc));
        let residues = links.flat_map(|edge| edge.atoms).map(|atom| self.chemistry.residue(atom));
        let ligands: HashSet<usize> =
            residues.filter(|&it| !self.chemistry.roles[it].polymer).collect();
        for edge in &mut self.edges {
            if (edge.rank, edge.closure) == (Rank::Residue, Some(ClosureKind::Altloc))
                && ligands.contains(&self.chemistry.residue(edge.atoms[0]))
            {
                edge.rank = Rank::Rejoining;
            }
        }
    }

    /// Completes the tree: with the candidates so far, and then with jumps to what is still loose.
    fn join(&mut self, boxes: &Boxes) {
        let pieces = self.tree.pieces();
        // A set is named by the atom that will be its root.
        let mut sets = Sets::new(&pieces);
        let (mut holds_chain, mut grafts) = (vec![false; pieces.len()], Vec::new());
        self.take_edges(&mut sets, &mut holds_chain, &mut grafts);
        self.add_memberships(&mut sets, boxes);
        self.take_edges(&mut sets, &mut holds_chain, &mut grafts);
        if !grafts.is_empty() {
            let roots = grafts.iter().map(|graft| sets.find(graft.atoms[0]));
            self.tree.graft(&grafts, &pieces, roots);
        }
    }

    /// Moves a ligand's root off a methyl, hydroxyl or amino group, so that the group's bond turns its
    /// hydrogens and not the rest of the ligand.
    fn move_roots_off_rotors(&mut self, graph: &BondGraph) {
        let chemistry = &*self.chemistry;
        let heavy = |atom| graph.neighbours(atom).filter(|&it| !chemistry.is_hydrogen(it));
        for root in 0..self.tree.parents.len() as u32 {
            if self.tree.parents[root as usize] == NONE
                && chemistry.role_of(root).template.is_none()
                && let (Some(next), 1) = (heavy(root).next(), heavy(root).count())
                && graph.neighbours(root).count() > 1
                && heavy(next).count() > 1
                && self.tree.bonded_parent(next) == Some(root)
            {
                self.tree.hang(next, NONE, false);
            }
        }
    }

    fn take_edges(&mut self, sets: &mut Sets, holds_chain: &mut [bool], grafts: &mut Vec<Graft>) {
        let altloc = |atom: u32| self.structure.atoms()[atom as usize].altloc;
        // Among equals the first altloc goes first, so that the others are branches.
        self.edges.sort_by_cached_key(|edge| {
            (edge.rank, altloc(edge.atoms[0]).max(altloc(edge.atoms[1])))
        });
        for edge in self.edges.drain(..) {
            let [first, second] = edge.atoms.map(|atom| sets.find(atom));
            let [low, high] = [first.min(second), first.max(second)];
            let [low_is_chain, high_is_chain] = [low, high].map(|root| {
                holds_chain[root as usize]
                    || (self.chemistry.role_of(root).polymer && self.chemistry.slot(root) < LOOSE)
            });
            // A link hangs a ligand from a chain, but never one chain from another.
            if low == high || (edge.rank >= Rank::Link && low_is_chain && high_is_chain) {
                self.closures.extend(edge.closure.map(|kind| Closure::new(edge.atoms, kind)));
                continue;
            }
            let prefers_high = edge.rank != Rank::Sequence && high_is_chain && !low_is_chain;
            let (kept, absorbed) = if prefers_high { (high, low) } else { (low, high) };
            sets.merge(kept, absorbed);
            holds_chain[kept as usize] = low_is_chain || high_is_chain;
            grafts.push(Graft { atoms: edge.atoms, jump: edge.closure.is_none() });
        }
    }
}
