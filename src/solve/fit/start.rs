//! A start for a fit that is clear of most local minima.

use foldhash::HashMap;
use glam::DVec3;
use nalgebra::{Isometry3, Point3, Translation3};

use crate::Result;
use crate::kinematics::{Dof, Joint};
use crate::protein::Protein;
use crate::protein::geometry::dihedral;
use crate::structure::Superposition;

/// A goal whose bond differs from the protein's by more than this, in ångströms, is too rough there
/// for its torsion to mean anything.
const LIKENESS: f64 = 0.3;

/// The internal coordinates with the goal's own value for each free torsion that it defines, the
/// `flipped` peptides turned over, and then each freely placed piece superposed on it.
pub(super) fn informed_start(
    mut protein: Protein,
    free: &[usize],
    flipped: &HashMap<usize, f64>,
    goal: &[Option<DVec3>],
) -> Result<Vec<[f64; 4]>> {
    let mut internal = protein.internal();
    for (node, row) in internal.iter_mut().enumerate().take(goal.len()) {
        if is_free(&protein, free, node, Dof::Torsion) {
            let flip = flipped.get(&(4 * node + 2)).copied();
            row[2] += flip.or_else(|| turn_to_goal(&protein, goal, node)).unwrap_or(0.0);
        }
    }
    protein.set_internal(&internal)?;
    superpose_pieces(&mut protein, free, goal)?;
    Ok(protein.internal())
}

pub(super) fn is_free(protein: &Protein, free: &[usize], node: usize, dof: Dof) -> bool {
    protein.forest().index(node, dof).is_some_and(|index| free.binary_search(&index).is_ok())
}

fn turn_to_goal(protein: &Protein, goal: &[Option<DVec3>], node: usize) -> Option<f64> {
    let forest = protein.forest();
    let parent = forest.joint(node).parent()?;
    let alike = |one: usize, other: usize| {
        let ends = goal[one].zip(goal[other]);
        ends.is_some_and(|(a, b)| (a.distance(b) - protein.length([one, other])).abs() <= LIKENESS)
    };
    // Only bonds of the tree are sure to turn, or to stay, with the torsion.
    let outer = |centre: usize, best: Option<usize>, inner: usize| {
        let in_tree = |&atom: &usize| {
            forest.joint(atom) == Joint::Bond(centre) || forest.joint(centre) == Joint::Bond(atom)
        };
        let mut candidates = best
            .into_iter()
            .chain(protein.graph().neighbours(centre as u32).map(|it| it as usize))
            .filter(in_tree);
        candidates.find(|&atom| atom != inner && alike(centre, atom))
    };
    let first =
        outer(parent, forest.joint(parent).parent(), node).filter(|_| alike(parent, node))?;
    let atoms = [first, parent, node, outer(node, forest.reference_child(node), parent)?];
    let [a, b, c, d] = [goal[atoms[0]]?, goal[atoms[1]]?, goal[atoms[2]]?, goal[atoms[3]]?];
    Some(dihedral([b - a, c - b, d - c]) - protein.dihedral(atoms))
}

/// A piece runs from a free root or jump to the next ones. One with too few goals to fix its
/// rotation turns with the piece that it hangs from.
fn superpose_pieces(protein: &mut Protein, free: &[usize], goal: &[Option<DVec3>]) -> Result<()> {
    struct Piece {
        parent: usize,
        mobile: Vec<[f64; 3]>,
        wanted: Vec<[f64; 3]>,
    }
    let piece = |parent| Piece { parent, mobile: Vec::new(), wanted: Vec::new() };
    let (mut pieces, mut piece_of) = (vec![piece(0)], vec![0; goal.len()]);
    for node in protein.forest().depth_first() {
        piece_of[node] = protein.forest().joint(node).parent().map_or(0, |parent| piece_of[parent]);
        if is_free(protein, free, node, Dof::RotationX) {
            pieces.push(piece(piece_of[node]));
            piece_of[node] = pieces.len() - 1;
        }
        if let Some(wanted) = goal[node] {
            pieces[piece_of[node]].mobile.push(protein.positions()[node]);
            pieces[piece_of[node]].wanted.push(wanted.into());
        }
    }
    let mut motions = vec![Isometry3::identity()];
    for Piece { parent, mobile, wanted } in &pieces[1..] {
        motions.push(match mobile.len() {
            0 => motions[*parent],
            1 | 2 => {
                let rest = Point3::from(wanted[0]) - motions[*parent] * Point3::from(mobile[0]);
                Translation3::from(rest) * motions[*parent]
            }
            _ => Superposition::new(mobile, wanted)?.isometry(),
        });
    }
    for (position, piece) in protein.positions_mut().iter_mut().zip(piece_of) {
        *position = (motions[piece] * Point3::from(*position)).into();
    }
    Ok(())
}
