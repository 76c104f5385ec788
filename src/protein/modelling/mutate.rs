//! Putting other residues on a backbone, and listing a side chain's rotamers.

use std::f64::consts::PI;
use std::str::FromStr;

use super::build::place;
use super::clashes::Clashes;
use super::contacts::CLASH_DISTANCE;
use super::monomer::Monomer;
use super::pack::Packing;
use super::rebuilt::{Rebuilt, new_atoms};
use super::residue::Amino;
use crate::protein::chemistry::names::AMINO_ACIDS;
use crate::protein::chemistry::rotamers::rotamers_of;
use crate::protein::chemistry::templates::amino;
use crate::protein::{Protein, ResidueId, TorsionName};
use crate::structure::{Name, Splice};
use crate::{Error, Result};

/// A residue, and the amino acid that it is to become.
///
/// It parses from `A:30=TRP` or `A:30=W`, and with a [rotamer](Rotamer::name) from `A:30=TRP/m100`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mutation {
    /// The residue, in every model that has it.
    pub residue: ResidueId,
    /// A standard amino acid, its D form (`DAL`), `MSE` or `SEC`.
    pub name: Name,
    /// The rotamer to give it, and by default the one that clashes least.
    pub rotamer: Option<Name>,
}

/// One of the usual conformations of a side chain, as it would lie in a protein.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rotamer {
    /// Its name in the Top8000 library, such as `mt` or `m100`.
    pub name: Name,
    /// The share of that kind of residue that has it, from 0 to 1.
    pub share: f64,
    /// Chi1 and so on, in radians. The first two may be 1.3 standard deviations from the library's.
    pub chis: Vec<f64>,
    /// The pairs of heavy atoms within 2.5 Å that its atoms beyond CB would make.
    pub clashes: u32,
    /// By which rotamers with equally many clashes are ranked. Lower is better.
    pub score: f64,
}

impl Mutation {
    /// The mutation of `residue` to the amino acid with this one-letter code or name, in either case.
    ///
    /// # Errors
    /// If there is no such amino acid.
    pub fn new(residue: ResidueId, name: &str) -> Result<Self> {
        let code = name.trim().to_ascii_uppercase();
        let by_letter = AMINO_ACIDS.iter().find(|own| code.chars().eq([own.0])).map(|own| own.1);
        let name = Name::new(by_letter.unwrap_or(&code)).unwrap_or_default();
        Monomer::named(name).map(|_| Self { residue, name, rotamer: None }).ok_or_else(|| {
            Error::InvalidInput(format!(
                "{code:?} is not an amino acid that can be built: give one of the 20, as in TRP or W, \
                 or a D form such as DAL"
            ))
        })
    }
}

impl FromStr for Mutation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (residue, rest) = text.split_once('=').ok_or_else(|| {
            Error::InvalidInput(format!("{text:?} is not a mutation: write one as in A:30=TRP"))
        })?;
        let (name, rotamer) = rest.split_once('/').map_or((rest, None), |it| (it.0, Some(it.1)));
        let rotamer = rotamer.map(|name| Name::new(name.trim())).transpose()?;
        Ok(Self { rotamer, ..Self::new(residue.parse()?, name)? })
    }
}

impl Protein {
    /// Puts other amino acids on the same backbone, each in the rotamer that clashes least. They are
    /// packed together, in every model, and no other atom moves.
    ///
    /// ```
    /// use kinscan::protein::Protein;
    ///
    /// let ubiquitin = Protein::read("data/1ubq.pdb.gz")?;
    /// let mutant = ubiquitin.mutate(&["A:6=TRP".parse()?])?;
    /// assert_eq!((mutant.new_atoms.len(), mutant.clashes[0]), (9, 0));
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a residue is not there, is named twice, or is no amino acid with N, CA and C; or if there is no
    /// such rotamer.
    pub fn mutate(&self, mutations: &[Mutation]) -> Result<Rebuilt> {
        let (mut splice, mut warnings, mut sites) = (Splice::default(), Vec::new(), Vec::new());
        for mutation in mutations {
            let monomer = Monomer::named(Mutation::new(mutation.residue, &mutation.name)?.name);
            let monomer = monomer.expect("`Mutation::new` has checked the name");
            let rotamer = mutation.rotamer.map(|name| find_rotamer(monomer, name)).transpose()?;
            for residue in self.find_residue(mutation.residue)? {
                if splice.renamed.contains_key(&residue) {
                    return Err(Error::InvalidInput(format!(
                        "{} is mutated twice",
                        mutation.residue
                    )));
                }
                let own = self.amino_or_refuse(residue)?;
                self.replace(&own, monomer, &mut splice, &mut warnings);
                sites.push((own.backbone[1], rotamer));
            }
        }
        sites.sort_unstable();
        let (structure, map) = self.structure.spliced(&splice, self.positions())?;
        let atoms = new_atoms(&map, structure.atoms().len());
        let draft = Self::new(structure.clone());
        let mut positions = structure.positions().to_vec();
        for sites in
            sites.chunk_by(|a, b| self.structure.model_of(a.0) == self.structure.model_of(b.0))
        {
            let aminos = sites.iter().map(|site| draft.amino(draft.residue_of(map[site.0]?)));
            let aminos: Vec<Amino> = aminos.flatten().collect();
            let mut packing = Packing::new(&draft, &aminos, |it| atoms.binary_search(&it).is_ok());
            for (side, site) in packing.sides.iter_mut().zip(sites) {
                site.1.into_iter().for_each(|rotamer| side.keep_only(rotamer));
            }
            for (site, pose) in packing.pack(|| Ok(()))?.into_iter().enumerate() {
                packing.place(site, pose).for_each(|(atom, at)| positions[atom] = at.into());
            }
        }
        let mut sequences = self.structure.sequences();
        for (id, residues) in self.peptides() {
            let Some(stated) = sequences.iter_mut().find(|it| it.chain == id) else { continue };
            let places = self.places_in(&residues, &stated.residues).unwrap_or_default().0;
            for (residue, place) in residues.iter().zip(places) {
                if let Some((place, &(name, _))) = place.zip(splice.renamed.get(residue)) {
                    stated.residues[place] = name;
                }
            }
        }
        let built = (atoms.iter().map(|&atom| positions[atom]).collect(), vec![0.0]);
        let mut mutant = Rebuilt::new(self, (structure, map), sequences, built, warnings);
        for &(alpha, _) in &sites {
            let found = self.misfits(alpha, &mutant);
            mutant.warnings.extend(found.into_iter().flatten());
        }
        let mut seen = std::collections::HashSet::new();
        mutant.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(mutant)
    }

    /// How the backbone at an old CA does not suit the residue that a mutant has there.
    fn misfits(&self, alpha: usize, mutant: &Rebuilt) -> Option<Vec<String>> {
        let (new, mut found) = (&mutant.protein, Vec::new());
        let (old, own) =
            (self.amino(self.residue_of(alpha))?, new.amino(new.residue_of(mutant.map[alpha]?))?);
        if own.kind != "PRO" && new.follows_cis(&own) {
            let residue = new.describe_residue(own.residue);
            found.push(format!(
                "the peptide before {residue} stays cis, which is rare but before a proline"
            ));
        }
        let is_outlier = |protein: &Self, own: &Amino| {
            protein.phi_psi(own.residue).is_some_and(|it| protein.is_outlier(own, it))
        };
        // The residue before a proline has a region of its own.
        let was_outlier = self.amino_before(&old).is_some_and(|it| is_outlier(self, &it));
        for own in new.amino_before(&own).filter(|_| !was_outlier).into_iter().chain([own]) {
            if is_outlier(new, &own) {
                let residue = new.describe_residue(own.residue);
                found.push(format!(
                    "{residue} is a Ramachandran outlier, since the backbone does not move"
                ));
            }
        }
        Some(found)
    }

    /// The rotamers that a residue's side chain could take, in the first model that has it. Those with the
    /// fewest clashes come first. Glycine, alanine, proline and modified residues have none.
    ///
    /// # Errors
    /// If the residue is not there, is no amino acid with N, CA and C, or lacks an atom of a chi angle.
    pub fn rotamers(&self, id: ResidueId) -> Result<Vec<Rotamer>> {
        let own = self.amino_or_refuse(self.find_residue(id)?[0])?;
        let packing = Packing::new(self, &[own], |_| true);
        let side = &packing.sides[0];
        if !own.template.generic && own.kind != "PRO" && side.chis.len() < own.template.chis.len() {
            let residue = self.describe_residue(own.residue);
            return Err(Error::InvalidInput(format!("{residue} lacks atoms: fill it first")));
        }
        if side.rotamers.is_empty() {
            return Ok(Vec::new());
        }
        let atoms: Vec<usize> = packing.place(0, 0).map(|placed| placed.0).collect();
        let counted = Clashes::new(self, &atoms, &self.solid_atoms(own.backbone[1]));
        let counter = counted.counter(CLASH_DISTANCE);
        let listed = packing.rank(0, &[0]).into_iter().map(|(score, pose)| {
            let positions: Vec<_> = packing.place(0, pose).map(|placed| placed.1.into()).collect();
            let rotamer = &side.rotamers[pose / side.variants];
            Rotamer {
                name: rotamer.name,
                share: rotamer.share,
                chis: side.poses[pose].chis[..side.chis.len()].to_vec(),
                clashes: counter.count(&positions),
                score: score.into(),
            }
        });
        let mut listed: Vec<_> = listed.collect();
        listed.sort_by_key(|rotamer| rotamer.clashes);
        Ok(listed)
    }

    fn amino_or_refuse(&self, residue: usize) -> Result<Amino> {
        self.amino(residue).ok_or_else(|| {
            let residue = self.describe_residue(residue);
            Error::InvalidInput(format!("{residue} is not an amino acid with N, CA and C"))
        })
    }

    /// Has `splice` exchange a side chain.
    fn replace(
        &self,
        own: &Amino,
        monomer: Monomer,
        splice: &mut Splice,
        warnings: &mut Vec<String>,
    ) {
        let (atoms, id) = (self.structure.atoms(), self.residue_id(own.residue));
        let kinds = [own.kind, monomer.template.name.as_str()];
        let is_alike = !kinds.contains(&"GLY") && own.hand == monomer.hand;
        // Proline's ring gives its CB another angle.
        let beta = own
            .beta
            .filter(|&it| is_alike && !kinds.contains(&"PRO") && atoms[it].altloc.is_none());
        let is_alpha = |atom: usize| self.chemistry().slot(atom as u32) == amino::CA;
        let [on_nitrogen, on_alpha, _] = self.parts_of(own);
        let is_hydrogen = |&atom: &usize| atoms[atom].element.is_hydrogen();
        let stays = |atom: usize| {
            let is_on_alpha = self.graph().neighbours(atom as u32).any(|it| is_alpha(it as usize));
            is_alpha(atom) || Some(atom) == beta || (is_alike && is_hydrogen(&atom) && is_on_alpha)
        };
        let mut removed: Vec<usize> = on_alpha.into_iter().filter(|&atom| !stays(atom)).collect();
        removed.extend(on_nitrogen.into_iter().filter(|it| kinds[1] == "PRO" && is_hydrogen(it)));
        for atom in self.atoms_at(own.residue) {
            if self.residue_of(atom) != own.residue {
                removed.push(atom);
            }
            splice
                .renamed
                .insert(self.structure.residue_of(atom), (monomer.name, monomer.is_hetero()));
        }
        for &atom in &removed {
            for other in self.graph().partners(atom as u32).map(|it| it.0 as usize) {
                if self.residue_id(self.residue_of(other)) != id && !is_alpha(atom) {
                    let (name, partner) =
                        (atoms[atom].name, self.residue_id(self.residue_of(other)));
                    let other = atoms[other].name;
                    warnings
                        .push(format!("the bond from {id}:{name} to {partner}:{other} is gone"));
                }
            }
        }
        splice.removed.extend(removed);

        let [n, ca, c] = own.backbone.map(|atom| self.at(atom));
        let known = [n, ca, c, place([n, ca, c], 1.0, 2.0, PI)].map(Some);
        let known =
            [&known[..], &[beta.map(|atom| self.at(atom))][..usize::from(is_alike)]].concat();
        let before = self.amino_before(own).map(|before| self.at(before.backbone[2]));
        let positions = monomer.complete(&known, before);
        let slots = usize::from(amino::CB) + usize::from(beta.is_some())..monomer.end_slot();
        let added = slots.map(|slot| (monomer.atom(slot), positions[slot].into()));
        splice.added.insert(own.residue, added.collect());
        if let Some(phi) = self.torsion_value(own.residue, TorsionName::Phi).map(f64::to_degrees)
            && kinds[1] == "PRO"
            && !(-100.0..=-35.0).contains(&(monomer.hand * phi))
        {
            let usual = -65.0 * monomer.hand;
            warnings.push(format!(
                "{id} has a phi of {phi:.0}°, and a proline's ring needs about {usual}°, so its N is not flat"
            ));
        }
    }
}

/// A rotamer's place in the library.
fn find_rotamer(monomer: Monomer, name: Name) -> Result<usize> {
    let kind = monomer.template.name;
    let known = if kind == "PRO" { &[] } else { rotamers_of(&kind) };
    known.iter().position(|rotamer| rotamer.name.eq_ignore_ascii_case(&name)).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|rotamer| rotamer.name.as_str()).collect();
        let has = if names.is_empty() { "none".into() } else { names.join(", ") };
        Error::InvalidInput(format!("{} has no rotamer {name}; it has {has}", monomer.name))
    })
}
