//! Building what a structure lacks: atoms of residues, the residues in gaps, and tails.

use glam::DVec3;
use rayon::prelude::*;

use super::bridges::Bridges;
use super::close::{Finished, STRAINED, Sampler, Stretch};
use super::{CloseOptions, Progress, check_positions, require};
use crate::cuda::Device;
use crate::protein::modelling::contacts::Cells;
use crate::protein::modelling::missing::{Gap, Request};
use crate::protein::modelling::pack::Packing;
use crate::protein::modelling::rebuilt::new_atoms;
use crate::protein::{Bond, Protein, Rebuilt, ResidueId, ResidueRange, Sequence};
use crate::structure::Structure;
use crate::{Error, Result};

/// How far bond angles may give, in turn, for a gap that does not close. The first is within 2.5 standard
/// deviations. The last is only for a cramped gap, whose ends were not modelled to be joined.
const GIVES: [f64; 3] = [1.0, 1.5, 5.0];

/// What [`fill`] builds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FillOptions {
    /// Where to build: everywhere by default. A gap is filled whole if a range holds any of it, and a tail as
    /// far as a range names it.
    pub residues: Vec<ResidueRange>,
    /// Sequences that outrank the file's. Each chain takes the one that fits it. With one range of
    /// `residues`, the one sequence may be that of the range alone.
    pub sequences: Vec<Sequence>,
    /// Whether to build the residues that the sequence has beyond each chain's ends.
    pub tails: bool,
    /// Whether a chain that stops short of its sequence's end gets an OXT too, as a force field needs.
    pub termini: bool,
    /// How many conformations to make: 1 by default.
    pub count: usize,
    /// How each gap and tail is searched.
    pub search: CloseOptions,
}

impl Default for FillOptions {
    fn default() -> Self {
        let (residues, sequences) = (Vec::new(), Vec::new());
        Self {
            residues,
            sequences,
            tails: false,
            termini: false,
            count: 1,
            search: CloseOptions::default(),
        }
    }
}

/// A gap's atoms, and its conformations, each with its score.
struct Filling {
    atoms: Vec<usize>,
    conformations: Vec<(Vec<[f64; 3]>, f64)>,
}

/// Builds the heavy atoms that a protein's amino acids lack, and the residues that are missing between them.
///
/// The atoms that are there do not move. Gaps are searched as [`Loop::close`](super::Loop::close) searches,
/// but with ideal geometry, and side chains take the rotamers that fit best. If there is no gap, there is only
/// one conformation.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::protein::Protein;
/// use kinscan::solve::{FillOptions, fill};
///
/// let toxin = Protein::read("data/1tii.pdb.gz")?;
/// let filled = fill(&toxin, &FillOptions::default(), &Device::Cpu)?;
/// assert!(filled.protein.torsion("A:47:phi".parse()?).is_ok());
/// # Ok::<(), kinscan::Error>(())
/// ```
///
/// # Errors
/// If the protein has several models, a given sequence fits no chain, a range holds nothing to fill, a gap is
/// too wide for its residues or cannot be closed, or a missing residue is not one that can be built; or as for
/// `Loop::close`.
pub fn fill(protein: &Protein, options: &FillOptions, device: &Device) -> Result<Rebuilt> {
    check_positions(protein)?;
    options.search.check()?;
    require(options.count > 0, "count", "at least 1", options.count)?;
    if let count @ 2.. = protein.structure().models().len() {
        return Err(Error::InvalidInput(format!(
            "one model is filled at a time, and there are {count}: select one"
        )));
    }
    let sequences = options.sequences.iter().map(|sequence| sequence.names().collect()).collect();
    let stated = protein.structure().stated();
    let id = |(chain, number, code)| ResidueId::new(chain, number, code);
    let (&FillOptions { tails, termini, .. }, labels) =
        (options, Vec::from_iter(stated.residues.into_iter().map(id)));
    let request =
        Request { residues: &options.residues, sequences, tails, termini, labels: &labels };
    let mended = protein.with_stubs_mended(&request)?;
    let base = mended.as_ref().map_or(protein, |mended| &mended.0);
    let mut draft = base.draft(&request, protein.structure().sequences())?;
    let is_unknown = |gap: &&Gap| {
        options.sequences.is_empty()
            && gap.range.ends().is_some_and(|it| stated.damaged.contains(&it[0].chain))
    };
    if let Some(Gap { range, .. }) = draft.gaps.iter().find(is_unknown) {
        return Err(Error::InvalidInput(format!(
            "cannot fill {range}: the chain's SEQRES records list fewer residues than they count; \
             mend them, or give the sequence"
        )));
    }
    let (mut structure, mut map) = base.structure().spliced(&draft.splice, base.positions())?;
    let new = new_atoms(&map, structure.atoms().len());
    let is_new = |atom: usize| new.binary_search(&atom).is_ok();
    // The gaps that have the least freedom go first.
    draft.gaps.sort_by_key(|gap| (gap.anchors.contains(&None), gap.len));
    let (mut scaffold, mut stretches) = scaffold(structure.clone(), &map, &draft.gaps)?;

    // Of the new atoms, a gap need only heed the gaps before it and what no torsion moves.
    let solid = scaffold.solid_atoms(0);
    let mut is_there: Vec<bool> = (0..structure.atoms().len()).map(|atom| !is_new(atom)).collect();
    let in_gaps: foldhash::HashSet<usize> = stretches.iter().flat_map(Stretch::residues).collect();
    let mut incomplete: Vec<usize> = new.iter().map(|&atom| scaffold.residue_of(atom)).collect();
    incomplete.retain(|residue| !in_gaps.contains(residue));
    incomplete.dedup();
    let mut incomplete: Vec<_> =
        incomplete.into_iter().filter_map(|residue| scaffold.amino(residue)).collect();
    incomplete
        .iter()
        .flat_map(|own| [own.oxygen, own.beta])
        .flatten()
        .for_each(|atom| is_there[atom] = true);

    let disulfides = stated.disulfides.into_iter().map(|sites| sites.map(id));
    let mut bridges = Bridges::new(
        &mut scaffold,
        disulfides,
        &stretches,
        &new,
        &mut is_there,
        &mut draft.warnings,
    )?;
    incomplete.retain(|own| !bridges.holds(own));

    let mut fillings = Vec::new();
    for (index, (gap, stretch)) in draft.gaps.iter().zip(&mut stretches).enumerate() {
        stretch
            .residues()
            .flat_map(|residue| scaffold.atoms_at(residue))
            .for_each(|atom| is_there[atom] = true);
        let solid: Vec<usize> = solid.iter().copied().filter(|&atom| is_there[atom]).collect();
        let (mut search, whole, parts) =
            (options.search.clone(), options.search.clone(), draft.gaps.len());
        search.progress =
            Some(Progress::new(move |share| whole.report((index as f64 + share) / parts as f64)));
        let mut nearest = f64::INFINITY;
        let mut attempt = |scaffold: &Protein| -> Result<Option<Filling>> {
            for give in GIVES.into_iter().filter(|&give| give < STRAINED || gap.is_cramped) {
                stretch.give = give;
                let sampler = Sampler::new(scaffold, stretch, &solid, is_new);
                let mut found = sampler.search(options.count, &search, device)?;
                nearest = found.iter().map(|it| it.error).fold(nearest, f64::min);
                found.retain(|it| it.error <= search.tolerance);
                if !found.is_empty() {
                    let built = |it: &Finished| (sampler.positions(it), it.score);
                    let conformations = found.par_iter().map(built).collect();
                    return Ok(Some(Filling { atoms: sampler.atoms().to_vec(), conformations }));
                }
            }
            Ok(None)
        };
        let mut filling = attempt(&scaffold)?;
        if filling.is_none() && bridges.give_up(index, &mut scaffold, &mut draft.warnings)? {
            filling = attempt(&scaffold)?;
        }
        let filling = filling.ok_or_else(|| {
            Error::InvalidInput(format!(
                "cannot fill {}: the gap is too wide for its residues, or its ends point away from each other \
                 (the nearest attempt missed by {nearest:.1} Å); delete a residue or two beside it",
                gap.range
            ))
        })?;
        if stretch.give > GIVES[0] {
            let how = match stretch.give < STRAINED {
                true => "strained angles or torsions",
                false => "twisted peptides and angles that no protein has",
            };
            draft.warnings.push(format!(
                "{} closes only with {how}, since the residues beside it may not move: refine it, \
                 or delete them and fill again",
                gap.range
            ));
        }
        put(&mut scaffold, &filling.atoms, &filling.conformations[0].0);
        fillings.push(filling);
    }

    let count = fillings.iter().map(|filling| filling.conformations.len()).max().unwrap_or(1);
    if count < options.count {
        let cause = if fillings.is_empty() { "there is no gap to fill" } else { "no more closed" };
        draft.warnings.push(format!(
            "only {count} of the {} conformations were made: {cause}",
            options.count
        ));
    }
    if let Some((_, earlier)) = &mended {
        map = earlier.iter().map(|&atom| map[atom?]).collect();
    }
    let built = new_atoms(&map, structure.atoms().len());
    let (mut positions, mut scores) = (Vec::with_capacity(count * built.len()), Vec::new());
    for rank in 0..count {
        options.search.interrupt.check()?;
        let chosen = combine(&fillings, rank, options.search.clash_distance);
        for (filling, &own) in fillings.iter().zip(&chosen) {
            put(&mut scaffold, &filling.atoms, &filling.conformations[own].0);
        }
        let each = fillings.iter().zip(&chosen).map(|(filling, &own)| filling.conformations[own].1);
        // The sum of no numbers would be -0.
        scores.push(each.fold(0.0, |sum, score| sum + score));
        // After the first conformation, only the side chains that a gap can reach are packed again.
        let gaps =
            fillings.iter().flat_map(|filling| &filling.atoms).map(|&atom| (scaffold.at(atom), ()));
        let gaps = Cells::new(10.0, gaps.filter(|_| rank > 0 && !incomplete.is_empty()));
        let mut aminos = incomplete.clone();
        aminos.retain(|own| rank == 0 || gaps.has_near(scaffold.at(own.backbone[1])));
        if !aminos.is_empty() {
            let packing = Packing::new(&scaffold, &aminos, is_new);
            for (site, pose) in
                packing.pack(|| options.search.interrupt.check())?.into_iter().enumerate()
            {
                packing
                    .place(site, pose)
                    .for_each(|(atom, at)| scaffold.positions_mut()[atom] = at.into());
            }
        }
        positions.extend(built.iter().map(|&atom| scaffold.positions()[atom]));
    }
    bridges.declare(&mut structure);
    Ok(Rebuilt::new(
        protein,
        (structure, map),
        draft.sequences,
        (positions, scores),
        draft.warnings,
    ))
}

fn put(protein: &mut Protein, atoms: &[usize], positions: &[[f64; 3]]) {
    let all = protein.positions_mut();
    atoms.iter().zip(positions).for_each(|(&atom, &position)| all[atom] = position);
}

/// The protein of a draft, with the bonds that its gaps are to have, and each gap's stretch in it.
fn scaffold(
    mut structure: Structure,
    map: &[Option<usize>],
    gaps: &[Gap],
) -> Result<(Protein, Vec<Stretch>)> {
    // Drafts lie anywhere, so what they touch is no bond, and no box may move them.
    structure.declare_links(None, true);
    let positions = structure.positions().to_vec();
    let open = Protein::new(structure);
    let (mut bonds, mut places) = (Vec::from_iter(open.bonds()), Vec::new());
    for gap in gaps {
        let anchors = gap.anchors.map(|alpha| Some(open.residue_of(map[alpha?]?)));
        let first = match anchors {
            [Some(before), _] => (before..)
                .find(|&run| Some(open.residue_id(run)) == gap.range.ends().map(|it| it[0])),
            [None, after] => after.map(|after| after - gap.len),
        };
        let residues: Vec<usize> = (first.unwrap_or(0)..).take(gap.len).collect();
        for pair in [[anchors[0], Some(residues[0])], [Some(residues[gap.len - 1]), anchors[1]]] {
            if let [Some(before), Some(after)] = pair.map(|residue| open.amino(residue?)) {
                bonds.push(Bond::new([before.backbone[2], after.backbone[0]]));
            }
        }
        places.push((residues, anchors));
    }
    let mut protein =
        if gaps.is_empty() { open } else { Protein::from_bonds(open.into_structure(), bonds)? };
    protein.positions_mut().copy_from_slice(&positions);
    let stretches =
        gaps.iter().zip(places).map(|(gap, own)| Stretch::drafted(&protein, gap, &own.0, own.1));
    let stretches = stretches.collect();
    Ok((protein, stretches))
}

/// A conformation of each gap: the one of this rank, or the next that keeps clear of the gaps before it.
fn combine(fillings: &[Filling], rank: usize, distance: f64) -> Vec<usize> {
    let (mut chosen, mut taken) = (Vec::new(), Vec::<(DVec3, ())>::new());
    for filling in fillings {
        let (cells, count) =
            (Cells::new(distance, taken.iter().copied()), filling.conformations.len());
        let points = |own: usize| filling.conformations[own].0.iter().map(|&it| DVec3::from(it));
        let mut order = (rank..rank + count).map(|own| own % count);
        let own =
            order.find(|&own| !points(own).any(|it| cells.has_near(it))).unwrap_or(rank % count);
        taken.extend(points(own).map(|point| (point, ())));
        chosen.push(own);
    }
    chosen
}
