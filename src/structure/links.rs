//! Between link records, which name their atoms, and links, which index them.

use std::collections::{HashMap, HashSet};

use super::limits::{link_budget, too_many_links};
use super::{BondOrder, Link, LinkKind, Model, Name, Structure};

/// Where a record's names fit several atoms, only pairs within this many ångströms of the sum of
/// their covalent radii are linked.
const BOND_TOLERANCE: f64 = 0.6;

/// Where they fit more than this many, each atom is tried with only those nearest to it in the file.
const MOST_CANDIDATES: usize = 12;

/// One end of a link record.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Partner {
    pub chain: Name,
    pub number: i32,
    pub insertion_code: Option<char>,
    /// Empty for any.
    pub residue: Name,
    pub atom: Name,
    /// `None` for any.
    pub altloc: Option<char>,
}

/// A LINK, SSBOND or `struct_conn` row. It applies to every model of its entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinkRecord {
    pub partners: [Partner; 2],
    /// `None` for a LINK, whose kind follows from the elements.
    pub kind: Option<LinkKind>,
    pub symmetry: Option<[Name; 2]>,
    pub order: Option<BondOrder>,
}

/// The link records of the atoms from `first_atom` to the next entry's.
pub struct Entry {
    pub first_atom: usize,
    pub records: Vec<LinkRecord>,
}

impl Partner {
    pub fn of(structure: &Structure, index: usize) -> Self {
        let (atom, residue) = (&structure.atoms()[index], structure.residue_of(index));
        let residue = &structure.residues()[residue];
        Self {
            chain: structure.chains()[structure.chain_of(index)].id,
            number: residue.number,
            insertion_code: residue.insertion_code,
            residue: residue.name,
            atom: atom.name,
            altloc: atom.altloc,
        }
    }
}

impl LinkRecord {
    pub fn of(structure: &Structure, link: &Link) -> Self {
        let partners = link.atoms.map(|atom| Partner::of(structure, atom));
        Self { partners, kind: Some(link.kind), symmetry: link.symmetry, order: link.order }
    }
}

/// Two operators in mmCIF's spelling, if they differ. An empty one is the identity.
pub fn crossing(operators: [Name; 2]) -> Option<[Name; 2]> {
    let operators = operators.map(|it| if it.is_empty() { Name::literal("1_555") } else { it });
    (operators[0] != operators[1]).then_some(operators)
}

/// What is equal in two links that say the same.
pub fn identity(link: &Link) -> ([usize; 2], Option<[Name; 2]>) {
    let [first, second] = link.atoms;
    if first <= second {
        (link.atoms, link.symmetry)
    } else {
        ([second, first], link.symmetry.map(|[a, b]| [b, a]))
    }
}

/// The links that the records give. A record whose atoms are not there gives none.
pub fn resolve(structure: &Structure, entries: &[Entry]) -> Result<Vec<Link>, String> {
    let mut links = Vec::new();
    let mut budget = link_budget(structure.atoms().len());
    for (index, entry) in entries.iter().enumerate().filter(|(_, it)| !it.records.is_empty()) {
        let end = entries.get(index + 1).map_or(usize::MAX, |next| next.first_atom);
        let models = structure.model_of(entry.first_atom)..structure.model_of(end);
        let index = Index::new(&entry.records);
        for model in &structure.models()[models] {
            index.link(structure, model, &mut links, &mut budget).ok_or_else(too_many_links)?;
        }
    }
    let mut seen = HashSet::new();
    links.retain(|link| seen.insert(identity(link)));
    Ok(links)
}

/// Chain, residue number, insertion code and upper-case atom name.
type Site = (Name, i32, Option<char>, Name);

/// An atom's site, index and residue name.
type Found = (usize, usize, Name);

/// An entry's records by their atoms, so that a model costs only as much as it is large.
struct Index<'a> {
    records: &'a [LinkRecord],
    /// Sorted. Most residues are passed over by their number alone.
    numbers: Vec<i32>,
    sites: HashMap<Site, usize>,
    /// For each site, the records whose first partner is there, with their second partner's site.
    starting_at: Vec<Vec<(usize, usize)>>,
}

impl<'a> Index<'a> {
    fn new(records: &'a [LinkRecord]) -> Self {
        let mut sites = HashMap::new();
        let mut starting_at = vec![Vec::new(); 2 * records.len()];
        for (index, record) in records.iter().enumerate() {
            let [first, second] = record.partners.map(|it| {
                let next = sites.len();
                let site = (it.chain, it.number, it.insertion_code, it.atom.upper_case());
                *sites.entry(site).or_insert(next)
            });
            starting_at[first].push((index, second));
        }
        let mut numbers: Vec<i32> = sites.keys().map(|site| site.1).collect();
        numbers.sort_unstable();
        numbers.dedup();
        Self { records, numbers, sites, starting_at }
    }

    /// The atoms that a record names, sorted.
    fn find(&self, structure: &Structure, model: &Model) -> Vec<Found> {
        let mut found = Vec::new();
        for chain in &structure.chains()[model.chains()] {
            let residues = structure.residues()[chain.residues()].iter();
            for residue in residues.filter(|it| self.numbers.binary_search(&it.number).is_ok()) {
                for index in residue.atoms() {
                    let name = structure.atoms()[index].name.upper_case();
                    let site = (chain.id, residue.number, residue.insertion_code, name);
                    found.extend(self.sites.get(&site).map(|&site| (site, index, residue.name)));
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// Adds a model's links, or returns `None` when the pairs tried have spent the budget.
    fn link(
        &self,
        structure: &Structure,
        model: &Model,
        links: &mut Vec<Link>,
        budget: &mut usize,
    ) -> Option<()> {
        let found = self.find(structure, model);
        let mut by_record = Vec::new();
        for firsts in found.chunk_by(|a, b| a.0 == b.0) {
            for &(index, site) in &self.starting_at[firsts[0].0] {
                let seconds = &found[found.partition_point(|it| it.0 < site)..];
                let seconds = &seconds[..seconds.partition_point(|it| it.0 == site)];
                *budget = budget.checked_sub(firsts.len().max(seconds.len()))?;
                let linked = link_candidates(structure, &self.records[index], [firsts, seconds]);
                *budget = budget.checked_sub(linked.len())?;
                by_record.extend(linked.into_iter().map(|link| (index, link)));
            }
        }
        by_record.sort_by_key(|it| it.0);
        links.extend(by_record.into_iter().map(|it| it.1));
        Some(())
    }
}

/// The links that a record gives between the atoms at its two sites.
fn link_candidates(structure: &Structure, record: &LinkRecord, sides: [&[Found]; 2]) -> Vec<Link> {
    let (atoms, positions) = (structure.atoms(), structure.positions());
    let [firsts, seconds] = [0, 1].map(|side| {
        let Partner { residue, altloc, .. } = record.partners[side];
        let fitting = sides[side].iter().filter(|&&(_, atom, name)| {
            (residue.is_empty() || residue.upper_case() == name.upper_case())
                && altloc.zip(atoms[atom].altloc).is_none_or(|(a, b)| a == b)
        });
        fitting.map(|it| it.1).collect::<Vec<_>>()
    });
    // Chains that share an id can repeat every label, and a ligand can repeat a name.
    let ambiguous = [&firsts, &seconds]
        .iter()
        .any(|side| side.iter().skip(1).any(|&atom| atoms[atom].altloc == atoms[side[0]].altloc));
    let bonded = |a: usize, b: usize| {
        let squared: f64 = (0..3).map(|i| (positions[a][i] - positions[b][i]).powi(2)).sum();
        let radii = atoms[a].element.covalent_radius() + atoms[b].element.covalent_radius();
        squared <= (radii + BOND_TOLERANCE).powi(2)
    };
    let explicit =
        firsts.len() * seconds.len() == 1 || record.partners.iter().all(|it| it.altloc.is_some());
    let mut links = Vec::new();
    for &a in &firsts {
        let nearest = seconds.partition_point(|&b| b < a).saturating_sub(MOST_CANDIDATES / 2);
        let start = nearest.min(seconds.len().saturating_sub(MOST_CANDIDATES));
        for &b in seconds[start..].iter().take(MOST_CANDIDATES) {
            if (a != b || record.symmetry.is_some())
                && (explicit || atoms[a].coexists_with(&atoms[b]))
                && (!ambiguous || bonded(a, b))
            {
                let metal = atoms[a].element.is_metal() || atoms[b].element.is_metal();
                let kind =
                    record.kind.unwrap_or(if metal { LinkKind::Metal } else { LinkKind::Covalent });
                let LinkRecord { symmetry, order, .. } = *record;
                links.push(Link { atoms: [a, b], kind, symmetry, order });
            }
        }
    }
    links
}

impl Structure {
    /// The component bonds of a model's ligands and modified residues, atom by atom, for a format that
    /// has no dictionary. A residue that repeats an atom's name has none.
    pub(super) fn component_links(&self, model: &Model) -> Vec<Link> {
        let (mut links, all) = (Vec::new(), self.component_bonds());
        let residues = self.residues()[model.residues()].iter();
        for residue in residues
            .filter(|it| !all.is_empty() && !it.name.is_standard_residue() && !it.is_water())
        {
            let bonds = &all[all.partition_point(|bond| bond.residue < residue.name)..];
            let bonds = &bonds[..bonds.partition_point(|bond| bond.residue == residue.name)];
            let key = |atom: usize| (self.atoms()[atom].name, self.atoms()[atom].altloc);
            let mut atoms: Vec<usize> = residue.atoms().collect();
            atoms.sort_by_key(|&atom| key(atom));
            if atoms.windows(2).any(|pair| key(pair[0]) == key(pair[1])) {
                continue;
            }
            let named = |name: Name| {
                let from = &atoms[atoms.partition_point(|&atom| key(atom).0 < name)..];
                from.iter().copied().take_while(move |&atom| key(atom).0 == name)
            };
            for bond in bonds {
                for one in named(bond.atoms[0]) {
                    let others = named(bond.atoms[1]).filter(|&it| {
                        it != one && self.atoms()[it].coexists_with(&self.atoms()[one])
                    });
                    links.extend(others.map(|other| Link {
                        order: bond.order,
                        ..Link::new([one, other], LinkKind::Unspecified)
                    }));
                }
            }
        }
        links
    }
}
