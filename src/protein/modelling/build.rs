//! Building heavy atoms from a sequence, torsions and ideal geometry.

use std::collections::HashMap;
use std::f64::consts::PI;

use glam::DVec3;

use crate::protein::chemistry::templates::{Slot, Template, TemplateAtom, amino};
use crate::protein::formats::sequence::AminoAcid;
use crate::protein::geometry::wrap;
use crate::protein::select::ids;
use crate::protein::{Edit, Protein, Sequence, Strain, TorsionId, TorsionName};
use crate::structure::{Atom, MAX_ATOMS, Name, StructureBuilder};
use crate::{Error, Result};

/// An extended strand, in degrees. Proline's ring holds its phi near −65°.
const STRAND: [f64; 2] = [-120.0, 130.0];
const PROLINE_PHI: f64 = -65.0;
/// The room between chains, in ångströms.
const CHAIN_SPACING: f64 = 10.0;
/// How far proline's ring angles may give, in radians, to close it at the chi angles asked for.
const RING_GIVE: f64 = 15.0 * PI / 180.0;

/// The torsions to build with, in radians.
///
/// What is not given is that of an extended strand with trans peptides and staggered side chains, or
/// of its mirror image for a D-residue.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The phi of every residue but proline, whose ring holds it near −65°.
    pub phi: Option<f64>,
    /// The psi of every residue.
    pub psi: Option<f64>,
    /// Single torsions, which override those. An omega of 0 makes the next peptide cis.
    pub torsions: Vec<(TorsionId, f64)>,
    /// Whether to refuse torsions that [strain](Self::strains) a ring.
    pub strict: bool,
}

impl BuildOptions {
    /// The rings that these options have strained in the protein that was `built` with them. A proline's
    /// phi is judged as an edit from the usual value would be.
    ///
    /// # Errors
    /// If the protein was built from other chains or options.
    pub fn strains(&self, built: &Protein) -> Result<Vec<Strain>> {
        let mut edits = Vec::new();
        for &(id, _) in self.torsions.iter().filter(|it| it.0.name == TorsionName::Phi) {
            let residue = built.find_residue(id.residue)?[0];
            let hand = match built.structure().residues()[residue].name.as_str() {
                "PRO" => 1.0,
                "DPR" => -1.0,
                _ => continue,
            };
            // The first residue has no phi.
            let usual = Edit::SetTorsion(id, hand * PROLINE_PHI.to_radians());
            edits.extend(built.conformers(residue, id.name).next().map(|_| usual));
        }
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let mut relaxed = built.clone();
        relaxed.edit(&edits)?;
        relaxed.strains(built.positions())
    }
}

/// What was asked for one residue, by `TorsionName`: phi, psi, omega and the four chi angles.
type Wishes = [Option<f64>; 7];

/// The id of the chain at `index`: A to Z, then AA, AB and so on.
pub(in crate::protein) fn chain_id(index: usize) -> Name {
    let letters = std::iter::successors(Some(index), |index| (index / 26).checked_sub(1));
    let mut id: Vec<char> = letters.map(|index| char::from(b'A' + (index % 26) as u8)).collect();
    id.reverse();
    Name::literal(&String::from_iter(id))
}

impl Protein {
    /// All heavy atoms of `chains`, which are called A, B and so on, numbered from 1, and set side by
    /// side. Each ends in OXT.
    ///
    /// ```
    /// use kinscan::protein::{BuildOptions, Protein};
    ///
    /// let mut helix = BuildOptions::default();
    /// (helix.phi, helix.psi) = (Some(-57_f64.to_radians()), Some(-47_f64.to_radians()));
    /// let protein = Protein::build(&["AEAAAKEAAAKA".parse()?], &helix)?;
    /// assert!((protein.torsion("A:5:phi".parse()?)?.value.to_degrees() + 57.0).abs() < 1e-9);
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no chain, a torsion is not finite or names what is not there, or a proline's chi
    /// angles leave its ring open; if a strict build strains a ring; or if there are too many atoms for the limit or the memory.
    pub fn build(chains: &[Sequence], options: &BuildOptions) -> Result<Self> {
        check_size(chains)?;
        let wishes = gather_wishes(chains, options)?;
        let mut builder = StructureBuilder::new();
        let mut floor = None;
        for (index, (sequence, wishes)) in chains.iter().zip(&wishes).enumerate() {
            let id = chain_id(index);
            let residues = place_chain(sequence, wishes).map_err(|number| {
                let cause =
                    "cannot close its ring at those chi angles, which are within about ±40°";
                Error::InvalidInput(format!("the proline {id}:{number} {cause} in real ones"))
            })?;
            let heights = || residues.iter().flatten().map(|position| position.z);
            let lift = floor.map_or(0.0, |floor: f64| floor - heights().fold(f64::MAX, f64::min));
            floor = Some(heights().fold(f64::MIN, f64::max) + lift + CHAIN_SPACING);
            builder.begin_chain(id, Name::default());
            for (number, (residue, positions)) in (1..).zip(sequence.0.iter().zip(&residues)) {
                builder.begin_residue(residue.name(), number, None);
                for (atom, position) in residue.template().atoms.iter().zip(positions) {
                    let mut atom = Atom::new(atom.name, atom.name[..1].parse()?);
                    atom.hetero = residue.mirrored;
                    builder.add_atom(atom, (position + lift * DVec3::Z).into());
                }
            }
            builder.terminate_chain();
        }
        // Whatever touches in a chain that is curled up is a clash.
        builder.set_links_complete(true);
        let built = Self::new(builder.build()?);
        if options.strict {
            built.refuse_strains("build", &options.strains(&built)?)?;
        }
        Ok(built)
    }
}

fn check_size(chains: &[Sequence]) -> Result<()> {
    /// Building, finding the bonds and writing, with room for vectors that have just doubled.
    const BYTES_PER_ATOM: usize = 260;
    let residues = chains.iter().flat_map(|chain| &chain.0);
    // Only a chain's last residue has its template's OXT.
    let atoms = residues.map(|it| it.template().atoms.len() - 1).sum::<usize>() + chains.len();
    let what = format!("building {} chains with {atoms} atoms as one structure", chains.len());
    if atoms > MAX_ATOMS {
        return Err(Error::InvalidInput(format!("{what} passes the limit of {MAX_ATOMS} atoms")));
    }
    crate::check_memory(what, atoms as u64 * BYTES_PER_ATOM as u64)
}

fn gather_wishes(chains: &[Sequence], options: &BuildOptions) -> Result<Vec<Vec<Wishes>>> {
    let values = options.torsions.iter().map(|(_, value)| value);
    if let Some(value) = values.chain(&options.phi).chain(&options.psi).find(|v| !v.is_finite()) {
        return Err(Error::InvalidInput(format!("a torsion must be finite, and {value} is not")));
    }
    let general = |residue: &AminoAcid| {
        let phi = options.phi.filter(|_| residue.template().name != "PRO");
        [phi, options.psi, None, None, None, None, None]
    };
    let mut wishes: Vec<Vec<_>> =
        chains.iter().map(|it| it.0.iter().map(general).collect()).collect();
    let ids: HashMap<Name, usize> = (0..chains.len()).map(chain_id).zip(0..).collect();
    for &(TorsionId { residue: id, name }, value) in &options.torsions {
        let chain = ids.get(&id.chain).copied();
        let place = (id.number as usize).wrapping_sub(1);
        let Some(chain) =
            chain.filter(|&c| place < chains[c].0.len() && id.insertion_code.is_none())
        else {
            let cause = "the chains built are A, B and so on, each numbered from 1 to its length";
            return Err(Error::InvalidInput(format!("there is no residue {id}: {cause}")));
        };
        let residue = chains[chain].0[place];
        let known = &TorsionName::ALL[..3 + residue.template().chis.len()];
        if !known.contains(&name) {
            let (kind, has) = (residue.name(), ids::list(known.iter().copied()));
            return Err(Error::InvalidInput(format!("{id} ({kind}) has no {name}; it has {has}")));
        }
        name.column().into_iter().for_each(|column| wishes[chain][place][column] = Some(value));
    }
    Ok(wishes)
}

/// The point at `length` from the last of three points, at `angle` to the last two and at `dihedral`
/// to all three.
pub(super) fn place(
    [first, second, third]: [DVec3; 3],
    length: f64,
    angle: f64,
    dihedral: f64,
) -> DVec3 {
    let along = (third - second).normalize();
    let normal = (second - first).cross(along).normalize();
    let across = dihedral.cos() * normal.cross(along) + dihedral.sin() * normal;
    third + length * (angle.sin() * across - angle.cos() * along)
}

/// Each residue's positions by slot, or the number of a proline that does not close.
fn place_chain(sequence: &Sequence, wishes: &[Wishes]) -> Result<Vec<Vec<DVec3>>, usize> {
    let mut residues = Vec::with_capacity(wishes.len());
    // N, CA and C of the residue before, with its psi and omega; at first those of no real residue.
    let mut before = ([DVec3::new(-2.0, 1.0, 0.0), DVec3::NEG_X, DVec3::ZERO], PI, PI);
    for (index, (&residue, wishes)) in sequence.0.iter().zip(wishes).enumerate() {
        let template = residue.template();
        let hand = if residue.mirrored { -1.0 } else { 1.0 };
        let usual_phi = if template.name == "PRO" { PROLINE_PHI } else { STRAND[0] };
        let phi = wishes[0].unwrap_or(hand * usual_phi.to_radians());
        let psi = wishes[1].unwrap_or(hand * STRAND[1].to_radians());
        let put = |slot: Slot, after: [DVec3; 3], dihedral: f64| {
            let TemplateAtom { length, angle, .. } = template.atoms[usize::from(slot)];
            place(after, length, angle, dihedral)
        };
        let ([n_before, ca_before, c_before], psi_before, omega_before) = before;
        let n = put(amino::N, [n_before, ca_before, c_before], psi_before);
        let ca = put(amino::CA, [ca_before, c_before, n], omega_before);
        let c = put(amino::C, [c_before, n, ca], phi);
        let mut positions = Vec::with_capacity(template.atoms.len());
        positions.extend([n, ca, c, put(amino::O, [n, ca, c], psi + PI)]);
        place_side_chain(residue, &wishes[3..], &mut positions).ok_or(index + 1)?;
        if index + 1 < sequence.0.len() {
            positions.pop(); // OXT, the last of every template.
        }
        residues.push(positions);
        before = ([n, ca, c], psi, wishes[2].unwrap_or(PI));
    }
    Ok(residues)
}

/// Adds the atoms after O to `positions`. Fails for a proline that cannot close.
fn place_side_chain(
    residue: AminoAcid,
    chis: &[Option<f64>],
    positions: &mut Vec<DVec3>,
) -> Option<()> {
    let template = residue.template();
    let hand = if residue.mirrored { -1.0 } else { 1.0 };
    let mut dihedrals: Vec<f64> = template.atoms.iter().map(|atom| hand * atom.dihedral).collect();
    let usual = dihedrals.clone();
    for (&slot, chi) in template.chis.iter().zip(chis) {
        dihedrals[usize::from(slot)] = chi.map_or(usual[usize::from(slot)], wrap);
    }
    if template.name != "PRO" || chis.iter().all(Option::is_none) {
        place_atoms(template, &dihedrals, 0.0, positions);
        return Some(());
    }
    // The ring ties its two chi angles together, so one that is missing follows from the other.
    let [cg, cd] = [0, 1].map(|chi| usize::from(template.chis[chi]));
    match chis {
        [Some(_), None, ..] => dihedrals[cd] = dihedrals[cg] * usual[cd] / usual[cg],
        [None, Some(_), ..] => dihedrals[cg] = dihedrals[cd] * usual[cg] / usual[cd],
        _ => {}
    }
    let mut closure = |dihedrals: &[f64], widening: f64| {
        place_atoms(template, dihedrals, widening, positions);
        positions[cd].distance(positions[usize::from(amino::N)])
    };
    // Widening the angles at CB and CG lengthens the ring's last bond: bisect for its ideal length.
    let ideal = closure(&usual, 0.0);
    let (mut low, mut high) = (-RING_GIVE, RING_GIVE);
    while high - low > 1e-9 {
        let middle = (low + high) / 2.0;
        *if closure(&dihedrals, middle) < ideal { &mut low } else { &mut high } = middle;
    }
    ((closure(&dihedrals, low) - ideal).abs() < 1e-6).then_some(())
}

/// Places the atoms after O anew, with the angles that end on a chi angle's last atom widened.
fn place_atoms(template: &Template, dihedrals: &[f64], widening: f64, positions: &mut Vec<DVec3>) {
    positions.truncate(usize::from(amino::O) + 1);
    for (slot, atom) in template.atoms.iter().enumerate().skip(positions.len()) {
        let grandparent = atom.parent.and_then(|parent| template.atoms[usize::from(parent)].parent);
        let after = [atom.from, grandparent, atom.parent].map(|slot| {
            positions[usize::from(slot.expect("the table places each side-chain atom"))]
        });
        let give = if template.chis.contains(&(slot as Slot)) { widening } else { 0.0 };
        positions.push(place(after, atom.length, atom.angle + give, dihedrals[slot]));
    }
}
