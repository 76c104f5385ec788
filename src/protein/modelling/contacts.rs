//! The score of two atoms at a distance, by which loops and side chains are ranked. Lower is better.
//!
//! It is no force field. It has three terms, in the units of a [surprise](crate::protein::chemistry::priors):
//! atoms should not overlap, carbons like to touch, and donors like to meet acceptors.

use std::sync::LazyLock;

use foldhash::HashMap;
use glam::{DVec3, IVec3};

use crate::protein::Protein;
use crate::structure::Element;

/// Atoms that this many bonds join, or fewer, do not clash.
pub(crate) const BONDED: usize = 3;
/// Heavy atoms that are nearer than this clash, in ångströms: just under a short hydrogen bond.
pub(crate) const CLASH_DISTANCE: f64 = 2.5;
/// Nothing counts from further away, in ångströms.
pub(crate) const RANGE: f32 = 6.0;
/// From a donor to the best place for its acceptor, in ångströms.
pub(crate) const HYDROGEN_BOND: f64 = 2.9;

/// What the score knows of an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Sulfur, or a carbon with no nitrogen or oxygen on it.
    Apolar,
    /// Any other atom that makes no hydrogen bond.
    Neutral,
    Donor,
    Acceptor,
    /// Both a donor and an acceptor, as a hydroxyl is.
    Both,
    /// No atom, but the best place for a planar donor's acceptor.
    Socket,
}

pub(crate) const KINDS: usize = 6;

// The twin of these is in `score.cuh`.
const SOFT: f32 = 12.0;
const WALL: f32 = 50.0;
const WALL_SQUARED: f32 = 2.8 * 2.8;
const SOCKET_SQUARED: f32 = 1.7 * 1.7;
const SOCKET_DEPTH: f32 = 1.5;

/// `height` (1 − d²/r²)² within r, and its derivative by d².
#[inline(always)]
fn bump(height: f32, radius_squared: f32, squared: f32) -> (f32, f32) {
    let left = (1.0 - squared / radius_squared).max(0.0);
    (height * left * left, -2.0 * height * left / radius_squared)
}

/// The penalty of atoms that touch at √`contact_squared`, and its derivative by the squared distance.
#[inline(always)]
pub(crate) fn overlap(contact_squared: f32, squared: f32) -> (f32, f32) {
    let (soft, wall) = (bump(SOFT, contact_squared, squared), bump(WALL, WALL_SQUARED, squared));
    (soft.0 + wall.0, soft.1 + wall.1)
}

/// The reward of an acceptor near a socket, and its derivative by the squared distance.
#[inline(always)]
pub(crate) fn socket(squared: f32) -> (f32, f32) {
    bump(-SOCKET_DEPTH, SOCKET_SQUARED, squared)
}

/// The reward of atoms that touch at √`contact_squared`, which fades out at the end of the range.
pub(crate) fn attraction(contact_squared: f32, squared: f32) -> f32 {
    bump(-1.0, RANGE * RANGE, squared.max(contact_squared)).0
}

impl Kind {
    pub const ALL: [Self; KINDS] =
        [Self::Apolar, Self::Neutral, Self::Donor, Self::Acceptor, Self::Both, Self::Socket];

    pub fn accepts(self) -> bool {
        matches!(self, Self::Acceptor | Self::Both)
    }

    fn pairs_with(self, other: Self) -> bool {
        let donates = |kind| matches!(kind, Self::Donor | Self::Both);
        (donates(self) && other.accepts()) || (donates(other) && self.accepts())
    }

    /// The square of the distance at which two atoms touch.
    pub fn contact_squared(self, other: Self) -> f32 {
        let radius = |kind| match kind {
            Self::Apolar => 1.85,
            Self::Neutral => 1.65,
            _ => 1.5,
        };
        let distance: f32 = if self.pairs_with(other) { 2.7 } else { radius(self) + radius(other) };
        distance * distance
    }

    fn score(self, other: Self, squared: f32) -> f32 {
        if self == Self::Socket || other == Self::Socket {
            return if self.accepts() || other.accepts() { socket(squared).0 } else { 0.0 };
        }
        let contact = self.contact_squared(other);
        let (depth, range) = match (self, other) {
            _ if self.pairs_with(other) => (2.0, 4.0),
            (Self::Apolar, Self::Apolar) => (0.3, RANGE),
            (Self::Apolar, Self::Neutral) | (Self::Neutral, Self::Apolar) => (0.15, RANGE),
            (Self::Neutral, Self::Neutral) => (0.1, RANGE),

            _ => (0.03, RANGE),
        };
        overlap(contact, squared).0 - bump(depth, range * range, squared.max(contact)).0
    }
}

/// Steps of the table in one square ångström.
pub(super) const STEPS: f32 = 8.0;
pub(super) const LAST_STEP: usize = (RANGE * RANGE * STEPS) as usize;

/// The squared distance in the middle of a step.
pub(super) fn squared_at(step: usize) -> f32 {
    (step as f32 + 0.5) / STEPS
}

/// The score of each pair of kinds, by the squared distance.
pub(crate) struct Scores(Vec<[[f32; 8]; LAST_STEP + 1]>);

pub(crate) static SCORES: LazyLock<Scores> = LazyLock::new(|| Scores::new(Kind::score));

impl Scores {
    pub fn new(score: impl Fn(Kind, Kind, f32) -> f32) -> Self {
        let table = Kind::ALL.iter().map(|&one| {
            std::array::from_fn(|step| {
                let score = |&other: &Kind| score(one, other, squared_at(step));
                std::array::from_fn(|other| Kind::ALL.get(other).map_or(0.0, score))
            })
        });
        Self(table.collect())
    }

    /// The scores of an atom of each kind with one of this `kind`, padded to two vectors.
    #[inline(always)]
    pub fn with(&self, kind: Kind, squared: f32) -> &[f32; 8] {
        &self.0[kind as usize][((squared * STEPS) as u32 as usize).min(LAST_STEP)]
    }
}

/// An atom that others must make room for, or a donor's socket.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Obstacle {
    pub position: DVec3,
    pub kind: Kind,
    /// An index into the structure's atoms. A socket has its donor's.
    pub atom: usize,
}

impl Protein {
    /// The heavy atoms of the model that holds `inside`, but for waters and further altlocs.
    pub(crate) fn solid_atoms(&self, inside: usize) -> Vec<usize> {
        let structure = self.structure();
        let mut solid = Vec::new();
        for chain in &structure.chains()[structure.models()[structure.model_of(inside)].chains()] {
            let sites = structure.residues()[chain.residues()].chunk_by(|one, other| {
                (one.number, one.insertion_code) == (other.number, other.insertion_code)
            });
            for site in sites {
                let atoms =
                    || site.iter().filter(|run| !run.is_water()).flat_map(|run| run.atoms());
                let first = atoms().find_map(|atom| structure.atoms()[atom].altloc);
                solid.extend(atoms().filter(|&atom| {
                    let atom = &structure.atoms()[atom];
                    !atom.element.is_hydrogen() && (atom.altloc.is_none() || atom.altloc == first)
                }));
            }
        }
        solid
    }

    /// The heavy atoms that are bonded to `atom`, each at its first altloc.
    pub(crate) fn heavy_partners(&self, atom: usize) -> Vec<usize> {
        let atoms = self.structure().atoms();
        let mut found: Vec<usize> = Vec::new();
        for other in self.graph().neighbours(atom as u32).map(|it| it as usize) {
            let is_twin = |&known: &usize| !atoms[known].coexists_with(&atoms[other]);
            if !atoms[other].element.is_hydrogen() && !found.iter().any(is_twin) {
                found.push(other);
            }
        }
        found
    }

    /// What a heavy atom is to the score, by its element and its bonds.
    pub(crate) fn kind_of(&self, atom: usize) -> Kind {
        let element = |atom: usize| self.structure().atoms()[atom].element;
        let partners = self.heavy_partners(atom);
        let is_polar = |&other: &usize| [Element::N, Element::O].contains(&element(other));
        let in_template = self.chemistry().standard_template(atom as u32).map(|it| it.name);
        let is_side = |name| in_template.is_some_and(|it| it == name) && !self.is_main(atom);
        match element(atom) {
            Element::C if partners.iter().any(is_polar) => Kind::Neutral,
            Element::C | Element::S => Kind::Apolar,
            Element::N if partners.len() > 2 => Kind::Neutral,
            Element::N if is_side("HIS") || in_template.is_none() => Kind::Both,
            Element::N => Kind::Donor,
            Element::O if is_side("SER") || is_side("THR") || is_side("TYR") => Kind::Both,
            Element::O if in_template.is_none() && !self.is_main(atom) => Kind::Both,
            Element::O => Kind::Acceptor,
            other if other.is_metal() => Kind::Donor,
            _ => Kind::Apolar,
        }
    }

    fn is_main(&self, atom: usize) -> bool {
        matches!(self.structure().atoms()[atom].name.as_str(), "N" | "O" | "OXT")
    }

    /// `atoms` as obstacles, with the sockets of the planar donors among them. No socket is placed from
    /// an atom that `is_there` refuses.
    pub(crate) fn obstacles(
        &self,
        atoms: impl IntoIterator<Item = usize>,
        is_there: impl Fn(usize) -> bool,
    ) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for atom in atoms {
            let (position, kind) = (self.at(atom), self.kind_of(atom));
            obstacles.push(Obstacle { position, kind, atom });
            if kind != Kind::Donor {
                continue;
            }
            let away = |other: usize, from: DVec3| (from - self.at(other)).normalize_or_zero();
            let directions = match self.heavy_partners(atom)[..] {
                [one, other] if is_there(one) && is_there(other) => {
                    vec![(away(one, position) + away(other, position)).normalize_or_zero()]
                }
                // The hydrogens of an amide's or arginine's NH2 lie along its carbon's other bonds.
                [carbon] if !self.is_main(atom) && is_there(carbon) => {
                    let mut others = self.heavy_partners(carbon);
                    others.retain(|&other| other != atom && is_there(other));
                    let both = others.iter().filter(|_| others.len() == 2);
                    both.map(|&other| away(other, self.at(carbon))).collect()
                }
                _ => Vec::new(),
            };
            obstacles.extend(directions.into_iter().map(|direction| Obstacle {
                position: position + HYDROGEN_BOND * direction,
                kind: Kind::Socket,
                atom,
            }));
        }
        obstacles
    }
}

/// Points sorted into cubes, to find those within a distance of any other.
#[derive(Clone, Debug)]
pub(crate) struct Cells<T> {
    distance: f64,
    per_length: f64,
    cells: HashMap<IVec3, Vec<(DVec3, T)>>,
}

impl<T: Copy> Cells<T> {
    pub fn new(distance: f64, points: impl IntoIterator<Item = (DVec3, T)>) -> Self {
        let per_length = (2.0 * distance).max(4.0).recip();
        let mut cells = HashMap::<_, Vec<_>>::default();
        for point in points {
            cells.entry((point.0 * per_length).floor().as_ivec3()).or_default().push(point);
        }
        Self { distance, per_length, cells }
    }

    pub fn has_near(&self, centre: DVec3) -> bool {
        let mut has = false;
        self.near(centre, |_, _| has = true);
        has
    }

    /// Calls `visit` with each point that is nearer than the distance, in a fixed order.
    pub fn near(&self, centre: DVec3, mut visit: impl FnMut(DVec3, T)) {
        let [low, high] = [-self.distance, self.distance]
            .map(|reach| ((centre + reach) * self.per_length).floor().as_ivec3());
        for z in low.z..=high.z {
            for y in low.y..=high.y {
                for x in low.x..=high.x {
                    for &(point, label) in
                        self.cells.get(&IVec3::new(x, y, z)).into_iter().flatten()
                    {
                        if point.distance_squared(centre) < self.distance * self.distance {
                            visit(point, label);
                        }
                    }
                }
            }
        }
    }
}
