//! Writing `_chem_comp_bond`, which is where readers look for the bonds within residues.
//!
//! biotite takes that table for the bonds of every residue, and takes any row of `_struct_conn` for a
//! single bond. So links within residues move to the table, and the table then covers all residues.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::connections;
use super::labels::Label;
use super::section::{Section, bare, spell};
use super::table::Category;
use crate::structure::dictionary::{is_aromatic, standard_order};
use crate::structure::links::identity;
use crate::structure::{BondOrder, ComponentBond, Link, LinkKind, Name, Structure};

/// How much longer than its atoms' covalent radii a bond may be, in ångströms, for distance to show it.
const SLACK: f64 = 0.4;

/// How much longer a bond may be for a reader to believe the table.
const STRETCH: f64 = 1.0;

/// The most atoms of a residue that is tabulated, since all its pairs are tried.
const MOST_ATOMS: usize = 1000;

/// The names that programs give to any ligand. A reader's dictionary has other molecules under them.
const PLACEHOLDERS: [&str; 8] = ["UNL", "UNK", "LIG", "MOL", "DRG", "INH", "RES", ""];

/// Two atoms' names, the lower first.
type Pair = [Name; 2];

/// The rows of the table.
#[derive(Default)]
pub struct Components {
    bonds: Vec<ComponentBond>,
    /// The atoms of the links that the rows stand for.
    pub links: HashSet<[usize; 2]>,
}

impl Components {
    pub fn new(structure: &Structure, labels: &[Label], atom_name: &dyn Fn(usize) -> Name) -> Self {
        let declared = structure.component_bonds();
        let mut table = Self { bonds: declared.to_vec(), links: HashSet::new() };
        let first_runs = structure.first_runs();
        let residue_of = |atom: usize| first_runs[structure.residue_of(atom)];
        let is_inside = |link: &&Link| {
            let is_metal = link.atoms.iter().any(|&it| structure.atoms()[it].element.is_metal());
            (link.kind, link.symmetry, is_metal) == (LinkKind::Unspecified, None, false)
                && residue_of(link.atoms[0]) == residue_of(link.atoms[1])
        };
        let links = structure.links().iter().filter(is_inside);
        let links: HashMap<_, _> = links.map(|link| (identity(link).0, link.order)).collect();
        if links.is_empty() {
            return table;
        }
        let linked: HashSet<usize> = links.keys().flatten().copied().collect();
        let with_links: HashSet<Name> =
            linked.iter().map(|&atom| labels[residue_of(atom)].component).collect();
        // The residues of each name, by their first runs. The first model speaks for those with no links.
        let mut namesakes = BTreeMap::<Name, BTreeMap<usize, Vec<usize>>>::new();
        for (run, residue) in structure.residues().iter().enumerate() {
            let name = labels[run].component;
            if (with_links.contains(&name) || structure.models()[0].residues().contains(&run))
                && declared.binary_search_by_key(&name, |bond| bond.residue).is_err()
            {
                let residues = namesakes.entry(name).or_default();
                residues.entry(first_runs[run]).or_default().extend(residue.atoms());
            }
        }
        let survey = Survey { structure, atom_name, links, linked };
        let (linked, others): (Vec<_>, Vec<_>) =
            namesakes.into_iter().partition(|own| with_links.contains(&own.0));
        linked.into_iter().for_each(|(name, residues)| survey.add(name, &residues, &mut table));
        let gives_orders = table.links.iter().any(|atoms| survey.links[atoms].is_some());
        if declared.is_empty() && !gives_orders {
            table.bonds.iter_mut().for_each(|bond| (bond.order, bond.aromatic) = (None, false));
        }
        if !table.links.is_empty() && !table.defers_to_dictionary() {
            others.into_iter().for_each(|(name, residues)| survey.add(name, &residues, &mut table));
        }
        table
    }

    /// Whether a reader's own dictionary knows more than these rows, as for the wwPDB's CONECT records.
    /// The table then has no columns for orders, which sends biotite to its dictionary for all residues.
    fn defers_to_dictionary(&self) -> bool {
        self.bonds.iter().all(|it| it.order.is_none() && !PLACEHOLDERS.contains(&&*it.residue))
    }

    pub fn section<'a>(&self, name: &str) -> Section<'a> {
        let width = if self.defers_to_dictionary() { 3 } else { 5 };
        let mut section = Section::new(name, &Category::ChemCompBond.fields()[..width]);
        for bond in &self.bonds {
            let names = [bond.residue, bond.atoms[0], bond.atoms[1]].map(spell);
            let is_aromatic = bond.aromatic || bond.order == Some(BondOrder::Aromatic);
            let kind = [connections::order(bond.order), bare(if is_aromatic { 'Y' } else { 'N' })];
            section.push(names.into_iter().chain(kind).take(width));
        }
        section
    }
}

/// What the links and the distances say of the bonds within residues.
struct Survey<'a> {
    structure: &'a Structure,
    atom_name: &'a dyn Fn(usize) -> Name,
    /// The links within residues, with their orders, and the atoms that have one.
    links: HashMap<[usize; 2], Option<BondOrder>>,
    linked: HashSet<usize>,
}

/// How the residues of one name stand on one pair of atoms.
#[derive(Default)]
struct Votes {
    bonded: usize,
    apart: usize,
    order: Option<BondOrder>,
    links: Vec<[usize; 2]>,
}

impl Survey<'_> {
    /// Adds the rows for one name, unless its residues are not all one molecule.
    fn add(&self, name: Name, residues: &BTreeMap<usize, Vec<usize>>, table: &mut Components) {
        // A standard residue has its bonds however badly a few copies are placed. They are read from
        // its template and from distances, and never from the table.
        let is_standard = name.is_standard_residue();
        let Some(votes) = self.vote(residues, if is_standard { SLACK } else { STRETCH }) else {
            return;
        };
        let has_links = votes.values().any(|own| !own.links.is_empty());
        let is_disputed = |own: &Votes| own.apart > 0 && own.links.is_empty() != has_links;
        if !is_standard && votes.values().any(is_disputed) {
            return;
        }
        for (atoms, own) in votes.into_iter().filter(|(_, own)| own.bonded > own.apart) {
            let order = if is_standard { Some(standard_order(name, atoms)) } else { own.order };
            let aromatic = is_standard && is_aromatic(name, atoms);
            table.bonds.push(ComponentBond { residue: name, atoms, order, aromatic });
            table.links.extend(own.links);
        }
    }

    /// `None` if names cannot stand for the bonds: atoms share a name, orders disagree, or a link is
    /// over `slack` too long, so that only a row of its own will be believed.
    fn vote(
        &self,
        residues: &BTreeMap<usize, Vec<usize>>,
        slack: f64,
    ) -> Option<BTreeMap<Pair, Votes>> {
        let mut votes = BTreeMap::<Pair, Votes>::new();
        for atoms in residues.values() {
            let mut seen = HashSet::new();
            let key = |atom: usize| ((self.atom_name)(atom), self.structure.atoms()[atom].altloc);
            if atoms.len() > MOST_ATOMS || !atoms.iter().all(|&atom| seen.insert(key(atom))) {
                return None;
            }
            for pair in self.pairs(atoms).filter(|&pair| self.is_bond(pair)) {
                let own = votes.entry(self.names(pair)).or_default();
                own.bonded += 1;
                if let Some(&order) = self.links.get(&pair) {
                    if !self.is_near(pair, slack)
                        || own.order.zip(order).is_some_and(|(a, b)| a != b)
                    {
                        return None;
                    }
                    own.order = own.order.or(order);
                    own.links.push(pair);
                }
            }
        }
        for pair in residues.values().flat_map(|atoms| self.pairs(atoms)) {
            if let Some(own) = votes.get_mut(&self.names(pair)) {
                own.apart += usize::from(!self.is_bond(pair));
            }
        }
        Some(votes)
    }

    /// The pairs that are in one conformer, the lower atom first.
    fn pairs(&self, atoms: &[usize]) -> impl Iterator<Item = [usize; 2]> {
        let all = self.structure.atoms();
        let pairs =
            (0..atoms.len()).flat_map(move |at| atoms[..at].iter().map(move |&it| [it, atoms[at]]));
        pairs.filter(|&[one, other]| all[one].coexists_with(&all[other]))
    }

    fn names(&self, pair: [usize; 2]) -> Pair {
        let [one, other] = pair.map(self.atom_name);
        [one.min(other), one.max(other)]
    }

    fn is_bond(&self, pair: [usize; 2]) -> bool {
        let is_listed = pair.iter().all(|atom| self.linked.contains(atom));
        let elements = pair.map(|atom| self.structure.atoms()[atom].element);
        let is_ruled_out = (is_listed && self.structure.links_are_complete())
            || elements.iter().all(|it| it.is_hydrogen())
            || elements.iter().any(|it| it.is_metal() || it.atomic_number() == 0);
        (is_listed && self.links.contains_key(&pair))
            || (!is_ruled_out && self.is_near(pair, SLACK))
    }

    fn is_near(&self, pair: [usize; 2], slack: f64) -> bool {
        let [from, to] = pair.map(|it| nalgebra::Vector3::from(self.structure.positions()[it]));
        let [one, other] = pair.map(|it| self.structure.atoms()[it].element.covalent_radius());
        (to - from).norm_squared() <= (one + other + slack).powi(2)
    }
}
