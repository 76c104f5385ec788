//! Makes a structure declare a bond graph, so that a file written from it reads back with those bonds.
//!
//! The structure gets a link for each bond that a reader could otherwise miss, and is marked as having
//! no others. Templates and the backbone need no links, and nor does a ligand that is in good shape.

use foldhash::{HashMap, HashSet};

use crate::protein::chemistry::valence::is_sulfur_like;
use crate::protein::topology::Topology;
use crate::protein::topology::graph::BondKind;
use crate::protein::topology::perceive::declared::{Claim, claim};
use crate::protein::topology::perceive::perceive;
use crate::structure::{Link, LinkKind, Structure};

impl Topology {
    /// Declares the bonds that were just found by distance.
    pub(super) fn declare_found(
        &self,
        structure: &mut Structure,
        mut found: Vec<[u32; 2]>,
        complete: bool,
    ) {
        found.iter_mut().for_each(|pair| pair.sort_unstable());
        found.sort_unstable();
        let in_model = |pair: [u32; 2]| {
            let start = structure.models()[structure.model_of(pair[0] as usize)].atoms().start;
            pair.map(|atom| atom as usize - start)
        };
        let mut models = HashMap::<_, usize>::default();
        found.iter().for_each(|&pair| *models.entry(in_model(pair)).or_default() += 1);
        // A link record speaks of every model. A CONECT is believed only where its atoms are near.
        let added =
            found.iter().map(|&pair| match self.link(structure, pair, BondKind::Covalent) {
                link if models[&in_model(pair)] == structure.models().len() => link,
                link => Link { kind: LinkKind::Unspecified, ..link },
            });
        let links =
            (!found.is_empty()).then(|| structure.links().iter().copied().chain(added).collect());
        structure.declare_links(links, complete);
    }

    /// Declares whatever a reader would get wrong at the structure's present positions.
    pub(in crate::protein) fn declare(&self, structure: &mut Structure) {
        let (graph, chemistry) = (&*self.graph, &*self.chemistry);
        let ends = |link: &Link| link.atoms.map(|atom| atom as u32);
        let false_claim = |link: &Link| {
            let space = self.boxes.space(structure, structure.positions(), ends(link)[0]);
            if graph.has(ends(link)) {
                Claim::Nothing
            } else {
                claim(structure, chemistry, space, link)
            }
        };
        // A record that was never believed is the user's to keep, and stays in doubt.
        let is_doubted = |link: &Link| matches!(false_claim(link), Claim::TornBond(_));
        let complete = structure.links_are_complete() || !structure.links().iter().any(is_doubted);
        let kept = structure
            .links()
            .iter()
            .filter(|link| !complete || false_claim(link) == Claim::Nothing);
        let mut links: Vec<Link> = kept.copied().collect();
        for link in links.iter_mut().filter(|link| link.symmetry.is_none()) {
            let is_own = link.order.is_some() || self.has_own_order(ends(link));
            link.order = graph.order(ends(link)).filter(|_| is_own).or(link.order);
        }
        if links != structure.links() {
            structure.declare_links(Some(links.clone()), complete);
        }

        let read = perceive(structure, chemistry, &self.boxes, complete).graph;
        let is_inside = |pair: [u32; 2]| {
            chemistry.residue(pair[0]) == chemistry.residue(pair[1])
                && !pair.iter().any(|&it| chemistry.is_hydrogen(it))
        };
        let missed = graph.edges().filter(|edge| !read.has(edge.0));
        let misread = missed.chain(read.edges().filter(|edge| !graph.has(edge.0)));
        let reordered = graph.edges().filter(|&(pair, _)| {
            self.has_own_order(pair)
                && graph.order(pair).is_some_and(|own| read.order(pair) != Some(own))
        });
        // The links within a residue must give all of its bonds.
        let misshapen: HashSet<usize> = (misread.chain(reordered))
            .filter(|&(pair, kind)| is_inside(pair) && kind == BondKind::Covalent)
            .map(|(pair, _)| chemistry.residue(pair[0]))
            .collect();
        let sorted = |[first, second]: [usize; 2]| [first.min(second), first.max(second)];
        let known: HashSet<_> = links
            .iter()
            .filter(|it| it.symmetry.is_none() && it.kind != LinkKind::Noncovalent)
            .map(|it| sorted(it.atoms))
            .collect();
        let count = links.len();
        for bond in graph.bonds().filter(|bond| bond.kind != BondKind::Virtual) {
            let pair = bond.atoms.map(|atom| atom as u32);
            let [own, other] = pair.map(|atom| chemistry.residue(atom));
            let is_needed = !read.has(pair) || (own == other && misshapen.contains(&own));
            if is_needed && !known.contains(&bond.atoms) {
                links.push(Link { order: bond.order, ..self.link(structure, pair, bond.kind) });
            }
        }
        structure.declare_links((links.len() > count).then_some(links), complete);
    }

    /// Whether only the file can give a bond's order: it is within a residue, between heavy atoms that
    /// no template covers.
    fn has_own_order(&self, pair: [u32; 2]) -> bool {
        let chemistry = &*self.chemistry;
        chemistry.residue(pair[0]) == chemistry.residue(pair[1])
            && pair.iter().all(|&atom| !chemistry.is_hydrogen(atom))
            && pair.iter().any(|&atom| chemistry.standard_template(atom).is_none())
    }

    fn link(&self, structure: &Structure, pair: [u32; 2], kind: BondKind) -> Link {
        let atoms = pair.map(|atom| atom as usize);
        let kind = if kind == BondKind::Metal {
            LinkKind::Metal
        } else if self.chemistry.residue(pair[0]) == self.chemistry.residue(pair[1]) {
            LinkKind::Unspecified
        } else if atoms.iter().all(|&atom| is_sulfur_like(structure.atoms()[atom].element)) {
            LinkKind::Disulfide
        } else {
            LinkKind::Covalent
        };
        Link::new(atoms, kind)
    }
}
