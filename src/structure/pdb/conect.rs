//! CONECT records, which name atoms by serial.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::columns::{Record, field};
use crate::structure::kekule::kekulise;
use crate::structure::limits::{link_budget, too_many_links};
use crate::structure::links::identity;
use crate::structure::{BondOrder, Link, LinkKind, Model, Name, Structure};

/// A serial's five characters as a number that rises with it. Serials are only compared, so that
/// decimal, hexadecimal and hybrid-36 need not be told apart.
fn key(serial: [u8; 5]) -> u64 {
    let significant = serial.into_iter().filter(|&byte| byte != b' ');
    significant
        .fold(0, |key, byte| if key == 0 && byte == b'0' { 0 } else { key << 8 | u64::from(byte) })
}

/// Two atoms, the lower first, and the most times that one of them lists the other.
type Listed = ([usize; 2], usize);

/// Every atom's serial, and the pairs that CONECT records join.
#[derive(Default)]
pub struct Conects {
    serials: Vec<[u8; 5]>,
    /// The number of atoms before the record, its own atom's key, and a partner's.
    pairs: Vec<(usize, [u64; 2])>,
    /// Whether each list speaks of the model that it follows, and not one list of the whole file.
    by_model: bool,
    /// The names of the residues whose records a remark says give orders.
    pub with_orders: HashSet<Name>,
}

impl Conects {
    pub fn with_capacity(atoms: usize) -> Self {
        Self { serials: Vec::with_capacity(atoms), ..Self::default() }
    }

    pub fn serials(&self) -> &[[u8; 5]] {
        &self.serials
    }

    #[inline]
    pub fn add_atom(&mut self, record: &[u8]) {
        self.serials.push(field(record, 6));
    }

    /// `in_later_model` is between a MODEL and its ENDMDL, other than the first.
    pub fn add_record(&mut self, record: &Record, in_later_model: bool) -> Result<(), String> {
        let new_list = self.pairs.last().is_some_and(|last| last.0 != self.serials.len());
        self.by_model |= in_later_model || new_list;
        let first = key(field(record, 6));
        // Later columns once held hydrogen bonds and salt bridges.
        let others = [11, 16, 21, 26].map(|start| key(field(record, start)));
        for second in others.into_iter().filter(|&other| other != 0 && other != first) {
            self.pairs.push((self.serials.len(), [first, second]));
        }
        if self.pairs.len() > link_budget(self.serials.len()) {
            return Err(too_many_links());
        }
        Ok(())
    }

    /// Adds the links that the structure does not have yet.
    pub fn apply(&self, structure: &mut Structure) -> Result<(), String> {
        let mut found = Vec::new();
        let models = structure.models();
        match self.pairs.as_slice() {
            [] => return Ok(()),
            _ if self.by_model => {
                let model_of = |atoms: usize| structure.model_of(atoms.saturating_sub(1));
                for pairs in self.pairs.chunk_by(|a, b| model_of(a.0) == model_of(b.0)) {
                    self.resolve(pairs, models[model_of(pairs[0].0)].atoms(), &mut found);
                }
            }
            // One list speaks of the first model, unless the serials run on.
            pairs => {
                let mut starts = models.iter().skip(1).map(|model| model.atoms().start);
                let restart = starts.find(|&start| self.serials[start] == self.serials[0]);
                self.resolve(pairs, 0..restart.unwrap_or(self.serials.len()), &mut found);
                found.retain(|&([a, b], _)| structure.model_of(a) == structure.model_of(b));
                copy_to_like_models(structure, &mut found)?;
            }
        }
        let mut links = structure.links().to_vec();
        let known: HashMap<_, _> = links.iter().map(|link| identity(link).0).zip(0..).collect();
        for (atoms, order) in orders(structure, &found, &self.with_orders) {
            match known.get(&atoms) {
                Some(&index) => links[index].order = order,
                None => links.push(Link { order, ..Link::new(atoms, LinkKind::Unspecified) }),
            }
        }
        structure.set_links(links);
        Ok(())
    }

    /// Appends each pair's atoms, in order, where its serials occur just once among `atoms`.
    fn resolve(&self, pairs: &[(usize, [u64; 2])], atoms: Range<usize>, found: &mut Vec<Listed>) {
        const ABSENT: usize = usize::MAX;
        const REPEATED: usize = usize::MAX - 1;
        let mut wanted: Vec<u64> = pairs.iter().flat_map(|pair| pair.1).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let mut owners = vec![ABSENT; wanted.len()];
        // Serials mostly rise, so the place of the last is usually the place of the next.
        let mut place = 0;
        for atom in atoms {
            let key = key(self.serials[atom]);
            if wanted.get(place).is_some_and(|&it| it < key)
                || (place > 0 && wanted[place - 1] >= key)
            {
                place = wanted.partition_point(|&it| it < key);
            }
            if wanted.get(place) == Some(&key) {
                owners[place] = if owners[place] == ABSENT { atom } else { REPEATED };
            }
        }
        let owner = |key| owners[wanted.partition_point(|&it| it < key)];
        let resolved = pairs.iter().map(|pair| pair.1.map(owner));
        let resolved = resolved.map(|[a, b]| ([a.min(b), a.max(b)], a < b));
        let mut resolved: Vec<_> = resolved.filter(|(atoms, _)| atoms[1] < REPEATED).collect();
        resolved.sort_unstable();
        for same in resolved.chunk_by(|a, b| a.0 == b.0) {
            let forward = same.iter().filter(|it| it.1).count();
            found.push((same[0].0, forward.max(same.len() - forward)));
        }
    }
}

/// Each pair with its order. Chemistry programs list a double bond's partner twice, and the wwPDB lists
/// every partner once. So once means a single bond only in a residue that also has a repeat, or that
/// has one of the `stated` names.
fn orders(
    structure: &Structure,
    pairs: &[Listed],
    stated: &HashSet<Name>,
) -> impl Iterator<Item = ([usize; 2], Option<BondOrder>)> {
    // Where several bonds are all repeated, it is the list that was written more than once.
    let repeated_list = stated.is_empty() && pairs.len() > 2 && pairs.iter().all(|pair| pair.1 > 1);
    let repeats = pairs.iter().filter(|pair| pair.1 > 1 && !repeated_list);
    let with_orders: HashSet<_> = repeats.map(|pair| structure.residue_of(pair.0[0])).collect();
    pairs.iter().map(move |&(atoms, times)| {
        let have_orders = || {
            let residues @ [one, other] = atoms.map(|atom| structure.residue_of(atom));
            residues.iter().all(|it| with_orders.contains(it))
                || (one == other && stated.contains(&structure.residues()[one].name))
        };
        let order = match times {
            1 if with_orders.len() + stated.len() > 0 && have_orders() => Some(BondOrder::Single),
            2 if !repeated_list => Some(BondOrder::Double),
            3 if !repeated_list => Some(BondOrder::Triple),
            _ => None,
        };
        (atoms, order)
    })
}

/// A model's bonds for CONECT records. A partner that is listed once beside a repeated one is read as a
/// single bond. So a residue with a bond of any other order, or of none, is given no orders at all.
pub fn bonds(structure: &Structure, model: &Model) -> Vec<Link> {
    let mut links = structure.component_links(model);
    links.extend(&structure.links()[model.links()]);
    links.retain(|link| link.kind != LinkKind::Noncovalent && link.symmetry.is_none());
    links.sort_by_key(|link| (identity(link).0, link.order.is_none()));
    links.dedup_by_key(|link| identity(link).0);
    kekulise(structure, &mut links);
    let is_vague = |link: &&Link| {
        !matches!(link.order, Some(BondOrder::Single | BondOrder::Double | BondOrder::Triple))
            && !link.atoms.iter().any(|&atom| structure.atoms()[atom].element.is_hydrogen())
    };
    let vague: HashSet<usize> =
        links.iter().filter(is_vague).filter_map(|link| owner(structure, link)).collect();
    for link in &mut links {
        if owner(structure, link).is_some_and(|residue| vague.contains(&residue)) {
            link.order = None;
        }
    }
    links
}

/// The residue that a covalent bond lies within.
fn owner(structure: &Structure, link: &Link) -> Option<usize> {
    let [one, other] = link.atoms.map(|atom| structure.residue_of(atom));
    let is_metal = link.atoms.iter().any(|&atom| structure.atoms()[atom].element.is_metal());
    (one == other && !is_metal).then_some(one)
}

/// The names of the residues that have orders which their records alone do not show, since the bonds
/// are all single or all multiple.
pub fn names_with_hidden_orders(structure: &Structure) -> BTreeSet<Name> {
    let (mut hidden, mut without_orders) = (BTreeSet::new(), BTreeSet::new());
    for model in structure.models() {
        let links = bonds(structure, model);
        let mut orders: Vec<_> =
            links.iter().filter_map(|link| Some((owner(structure, link)?, link.order))).collect();
        orders.sort_unstable();
        for own in orders.chunk_by(|a, b| a.0 == b.0) {
            let name = structure.residues()[own[0].0].name;
            let singles = own.iter().filter(|it| it.1 == Some(BondOrder::Single)).count();
            if own.iter().all(|it| it.1.is_none()) {
                without_orders.insert(name);
            } else if singles == 0 || own.iter().all(|it| it.1 <= Some(BondOrder::Single)) {
                hidden.insert(name);
            }
        }
    }
    &hidden - &without_orders
}

/// If only the first model has pairs, repeats them in each model that has the same atoms.
fn copy_to_like_models(structure: &Structure, pairs: &mut Vec<Listed>) -> Result<(), String> {
    let (first, count) = (&structure.models()[0], pairs.len());
    if pairs.iter().any(|pair| pair.0[1] >= first.atoms().end) {
        return Ok(());
    }
    for model in structure.models()[1..].iter().filter(|model| are_alike(structure, first, model)) {
        if pairs.len() + count > link_budget(structure.atoms().len()) {
            return Err(too_many_links());
        }
        for index in 0..count {
            let (atoms, times) = pairs[index];
            pairs.push((atoms.map(|atom| atom + model.atoms().start), times));
        }
    }
    Ok(())
}

/// Whether two models list the same atom names.
pub fn are_alike(structure: &Structure, a: &Model, b: &Model) -> bool {
    let (a, b) = (&structure.atoms()[a.atoms()], &structure.atoms()[b.atoms()]);
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.name == b.name)
}
