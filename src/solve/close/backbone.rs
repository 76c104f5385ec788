//! Finding a loop in a protein: its free torsions, its anchor, and the atoms that each torsion carries.

use std::collections::{BTreeMap, HashSet};

use crate::protein::{Protein, ResidueRange, Torsion, TorsionName};
use crate::{Error, Result};

/// Their phi stays put even where the file lacks the ring.
const PROLINES: [&str; 3] = ["PRO", "DPR", "HYP"];

/// A loop's atoms, as indices into the structure's.
pub(super) struct Backbone {
    /// The free torsions, from the N terminus.
    pub torsions: Vec<Torsion>,
    /// N, CA and C of the residue after the loop.
    pub anchor: [usize; 3],
    /// Each atom that moves, and the last of the torsions that move it.
    pub carried: BTreeMap<usize, usize>,
    /// The bonds that turning the torsions does not keep, other than the one to the anchor.
    pub broken_bonds: Vec<[usize; 2]>,
}

/// One residue of the loop.
struct Member {
    phi: Torsion,
    psi: Torsion,
    atoms: Vec<usize>,
}

impl Backbone {
    pub fn new(protein: &Protein, range: ResidueRange) -> Result<Self> {
        let refuse = |cause| Error::InvalidInput(format!("cannot close {range}: {cause}"));
        let members = members(protein, &protein.find_range(range)?).map_err(refuse)?;
        let last = members.last().ok_or_else(|| refuse("it has no amino acid".into()))?;
        let next = last.psi.atoms[3];
        if members.iter().any(|member| member.atoms.contains(&next)) {
            return Err(refuse("no amino acid outside it is bonded to its end".into()));
        }
        let anchor = anchor(protein, next).map_err(refuse)?;

        let (mut torsions, mut carried) = (Vec::new(), BTreeMap::new());
        for member in &members {
            let name = protein.structure().residues()[member.phi.residue].name;
            let before = torsions.len();
            if !protein.is_in_ring(&member.phi) && !PROLINES.contains(&name.as_str()) {
                torsions.push(member.phi);
            }
            let between = torsions.len();
            if !protein.is_in_ring(&member.psi) {
                torsions.push(member.psi);
            }
            for (atom, turns) in member.divide(protein, [before, between, torsions.len()]) {
                carried.extend(turns.checked_sub(1).map(|torsion| (atom, torsion)));
            }
        }
        if carried.is_empty() {
            return Err(refuse("no free torsion moves any of its atoms".into()));
        }
        let mut backbone = Self { torsions, anchor, carried, broken_bonds: Vec::new() };
        backbone.list_broken_bonds(protein, [last.psi.atoms[2], anchor[0]]);
        Ok(backbone)
    }

    /// A bond keeps its length if each torsion that carries only one end has an end on its axis.
    fn list_broken_bonds(&mut self, protein: &Protein, [last_carbon, next]: [usize; 2]) {
        let turns = |atom| self.carried.get(&atom).map_or(0, |torsion| torsion + 1);
        let bonds = self.carried.keys().flat_map(|&atom| {
            protein.graph().neighbours(atom as u32).map(move |other| [atom, other as usize])
        });
        let tethers = protein.tethers().into_iter().map(|tether| tether.atoms);
        for [atom, other] in
            bonds.chain(tethers.flat_map(|[one, other]| [[one, other], [other, one]]))
        {
            let between = self.torsions.get(turns(other)..turns(atom)).unwrap_or_default();
            let on_axis = |torsion: &Torsion| torsion.atoms[1..3].contains(&other);
            let names = [other, next].map(|it| protein.structure().atoms()[it].name);
            let closes = atom == last_carbon && turns(other) == 0 && names[0] == names[1];
            if !closes && !between.iter().all(on_axis) {
                self.broken_bonds.push([atom.min(other), atom.max(other)]);
            }
        }
    }
}

impl Member {
    /// Gives each atom one of `parts`: that of the peptide before, of the side chain, or of the
    /// peptide after. An atom on an axis goes with the earlier part, since the turn leaves it be.
    fn divide(&self, protein: &Protein, parts: [usize; 3]) -> BTreeMap<usize, usize> {
        let neighbours =
            |atom: usize| protein.graph().neighbours(atom as u32).map(|it| it as usize);
        let [_, nitrogen, alpha, carbon] = self.phi.atoms;
        let mut divided =
            BTreeMap::from([(nitrogen, parts[0]), (alpha, parts[0]), (carbon, parts[1])]);
        let mut spread = |mut pending: Vec<usize>, part: usize| {
            while let Some(atom) = pending.pop() {
                if self.atoms.contains(&atom) && !divided.contains_key(&atom) {
                    divided.insert(atom, part);
                    pending.extend(neighbours(atom));
                }
            }
        };
        // Further altlocs of CA are bonded to both N and C.
        let joins_both = |&atom: &usize| neighbours(atom).any(|other| other == carbon);
        let alphas = neighbours(nitrogen).filter(joins_both);
        spread(neighbours(alpha).chain(alphas).collect(), parts[1]);
        spread(neighbours(nitrogen).collect(), parts[0]);
        spread(neighbours(carbon).collect(), parts[2]);
        spread(self.atoms.clone(), parts[1]);
        divided
    }
}

/// The amino acids among `runs` in the first model that has any, if they make one unbroken stretch.
fn members(protein: &Protein, runs: &[usize]) -> Result<Vec<Member>, String> {
    let structure = protein.structure();
    let residues = structure.residues();
    let model = structure.models()[structure.model_of(residues[runs[0]].atoms().start)].residues();
    let monomers: HashSet<usize> = protein.monomers().collect();
    let mut members: Vec<Member> = Vec::new();
    for &run in runs.iter().filter(|&run| model.contains(run) && monomers.contains(run)) {
        let id = protein.residue_id(run);
        let torsion = |name| {
            protein.torsion_altlocs(run, name).next().ok_or_else(|| {
                format!(
                    "{id} ({}) has no {name}, and a loop is an unbroken stretch of amino acids \
                     with a fixed one bonded to each end",
                    residues[run].name
                )
            })
        };
        let (phi, psi) = (torsion(TorsionName::Phi)?, torsion(TorsionName::Psi)?);
        let atoms: Vec<usize> = protein.atoms_at(run).collect();
        for end in [phi.atoms[1], phi.atoms[3]] {
            let name = structure.atoms()[end].name;
            if atoms.iter().any(|&atom| atom != end && structure.atoms()[atom].name == name) {
                return Err(format!("{id} has several altlocs of {name}: select one altloc first"));
            }
        }
        if members.last().is_some_and(|before| before.psi.atoms[3] != phi.atoms[1]) {
            return Err(format!("{id} is not bonded to the amino acid before it"));
        }
        members.push(Member { phi, psi, atoms });
    }
    Ok(members)
}

fn anchor(protein: &Protein, nitrogen: usize) -> Result<[usize; 3], String> {
    let structure = protein.structure();
    let residue = structure.residue_of(nitrogen);
    let find = |name: &str| {
        let mut atoms = structure.residues()[residue].atoms();
        atoms.find(|&atom| structure.atoms()[atom].name == name).ok_or_else(|| {
            format!("the residue after it, {}, has no {name}", protein.residue_id(residue))
        })
    };
    if structure.atoms()[nitrogen].name != "N" {
        return Err(format!(
            "its end is bonded to {}, and not to an N",
            structure.describe_atom(nitrogen)
        ));
    }
    Ok([nitrogen, find("CA")?, find("C")?])
}
