//! A loop as the search sees it, in `f32`: hinges, a few atoms for each residue, and what stays put.
//!
//! Its *values* are the six [numbers](super::body) of each residue's backbone, and then one chi1 for each
//! residue, which counts only in a disulfide. Positions are relative to an anchor, so that they are accurate
//! wherever the structure lies. The plain data here has twins in `chain.cuh`.

use std::f64::consts::{FRAC_PI_2, PI};

use bytemuck::{Pod, Zeroable};
use glam::{DAffine3, DVec3, Vec3A};

use super::body::Body;
use super::field::Field;
use super::frame::Frame;
use super::hinges::Hinge;
use super::maps::Maps;
use super::stretch::{STRAINED, Stretch};
use crate::protein::Protein;
use crate::protein::chemistry::templates::amino;
use crate::protein::modelling::contacts::{BONDED, HYDROGEN_BOND, KINDS, Kind, RANGE, Scores};
use crate::protein::modelling::residue::Amino;

/// A residue's slots. The first five are those of a template.
pub(super) const CA: usize = amino::CA as usize;
pub(super) const O: usize = amino::O as usize;
pub(super) const CB: usize = amino::CB as usize;
/// The sulfur of a disulfide.
pub(super) const SG: usize = 5;
/// The socket of the amide's hydrogen.
pub(super) const SOCKET: usize = 6;
pub(super) const SLOTS: usize = 7;
/// Which of its residue's backbone atoms each slot rides on.
pub(super) const CARRIERS: [usize; SLOTS] = [0, 1, 2, 2, 1, 1, 0];
/// Stands for no residue, no pose and no parent.
pub(super) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Residue {
    /// Each slot's place in its carrier's frame if it is `placed`, and otherwise its position.
    pub points: [[f32; 3]; SLOTS],
    /// What the cosine and the sine of chi1 add to SG's place.
    pub swing: [[f32; 3]; 2],
    pub lengths: [f32; 3],
    /// A point, and how far from it CA can be with a disulfide closed.
    pub tether: [f32; 4],
    pub kinds: [u32; SLOTS],
    /// A bit for each slot that moves, and for each that other residues must keep clear of.
    pub placed: u32,
    pub present: u32,
    /// Its maps after a trans peptide and after a cis one.
    pub maps: [u32; 2],
    /// Where its poses start in `Chain::probes`, and how many probes each has.
    pub probes: [u32; 2],
    /// The pose that it has when none has been chosen.
    pub pose: u32,
}

/// A position, and the slot that it stands for or the residue that is too closely bonded to it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Point {
    pub position: [f32; 3],
    pub residue: u32,
    /// For the end of a restraint its slot, and otherwise its kind.
    pub label: u32,
}

/// A distance that keeps a disulfide closed. An end with no residue stays at its position.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Restraint {
    pub ends: [Point; 2],
    pub range: [f32; 2],
}

#[derive(Clone, Debug)]
pub(super) struct Chain {
    pub residues: Vec<Residue>,
    pub hinges: Vec<Hinge>,
    /// The frames at the anchors' CAs. A tail lacks one.
    pub ends: [Option<Frame>; 2],
    /// After how many residues a ring comes back to the same one, or `NONE`.
    pub period: u32,
    /// The square of the distance at which each two kinds touch.
    pub contacts: [[f32; KINDS]; KINDS],
    pub maps: Maps,
    pub probes: Vec<Point>,
    pub restraints: Vec<Restraint>,
    /// The atoms that the field leaves out for being bonded to the loop, apart from the anchors' slots.
    pub sentinels: Vec<Point>,
    /// What makes the field, and the corners of its box.
    obstacles: Vec<(Vec3A, Kind)>,
    corners: [Vec3A; 2],
    /// The sulfurs of each disulfide.
    pub disulfides: Vec<[usize; 2]>,
}

fn slots(own: &Amino) -> [Option<usize>; 5] {
    let [n, ca, c] = own.backbone.map(Some);
    [n, ca, c, own.oxygen, own.beta]
}

impl Chain {
    /// `solid` are the atoms that count, the loop's own included, rising.
    pub fn new(protein: &Protein, stretch: &Stretch, body: &Body, solid: &[usize]) -> Self {
        let origin = body.ends[0].or(body.ends[1]).unwrap_or_default().translation;
        let to_origin = DAffine3::from_translation(-origin);
        let [before, after] =
            [0, body.len() - 1].map(|place| stretch.amino(place).map(|it| it.residue));
        let mut chain = Self {
            residues: Vec::new(),
            hinges: body.own[..6 * body.len()].iter().map(|&value| Hinge::fixed(value)).collect(),
            ends: body.ends.map(|end| end.map(|end| Frame::of(to_origin * end))),
            period: match stretch.members.len() as u32 {
                count if stretch.is_ring() => count,
                count if before.is_some() && before == after => count + 1,
                _ => NONE,
            },
            contacts: Kind::ALL.map(|one| Kind::ALL.map(|other| one.contact_squared(other))),
            maps: Maps::new(),
            probes: Vec::new(),
            restraints: Vec::new(),
            sentinels: Vec::new(),
            obstacles: Vec::new(),
            corners: [Vec3A::ZERO; 2],
            disulfides: Vec::new(),
        };
        chain.hinges.resize(7 * body.len(), Hinge::fixed(0.0));
        for place in 0..body.len() {
            chain.add_residue(protein, stretch, body, place);
        }
        chain.free_hinges(protein, stretch, body);
        chain.add_disulfides(protein, stretch, body, origin);
        chain.add_surroundings(protein, stretch, body, solid, origin);
        chain
    }

    pub fn field(&self, table: &Scores) -> Field {
        Field::new(&self.obstacles, self.corners, table)
    }

    /// Whether two residues are neither one and the same, nor neighbours.
    #[inline(always)]
    pub fn keeps_apart(&self, one: usize, other: usize) -> bool {
        let apart = one.abs_diff(other);
        apart > 1 && apart.abs_diff(self.period as usize) > 1
    }

    fn add_residue(&mut self, protein: &Protein, stretch: &Stretch, body: &Body, place: usize) {
        let mut residue = Residue::zeroed();
        residue.lengths = [0, 1, 2].map(|atom| body.lengths[3 * place + atom] as f32);
        (residue.tether[3], residue.pose) = (f32::MAX, NONE);
        let side = body.sides.get(place.wrapping_sub(1));
        if let Some(own) = stretch.amino(place) {
            for (slot, atom) in slots(&own).into_iter().enumerate() {
                let Some(atom) = atom else { continue };
                let rider = body.riders.iter().find(|it| it.0 == atom).map(|it| it.2);
                let on_side = side.map(|side| {
                    side.atoms.iter().find(|it| it.0 == atom).map_or(DVec3::ZERO, |it| it.1)
                });
                residue.kinds[slot] = protein.kind_of(atom) as u32;
                if let Some(local) = rider.or(on_side) {
                    residue.points[slot] = local.as_vec3().into();
                    residue.placed |= 1 << slot;
                }
            }
            let moves = side.is_some() || (place > 0 && stretch.give > 0.0);
            if moves && residue.kinds[0] == Kind::Donor as u32 {
                let half = (PI - body.own[6 * place]) / 2.0;
                let socket = -HYDROGEN_BOND * DVec3::new(half.cos(), half.sin(), 0.0);
                (residue.points[SOCKET], residue.kinds[SOCKET]) =
                    (socket.as_vec3().into(), Kind::Socket as u32);
                residue.placed |= 1 << SOCKET;
            }
            if side.is_some() && stretch.give < STRAINED {
                let class = |is_cis| protein.class_if(&own, is_cis);
                residue.maps =
                    [false, true].map(|it| self.maps.index(class(it), own.kind, own.hand));
            }
        }
        if let Some(side) = side {
            residue.probes = [self.probes.len() as u32, side.probes.len() as u32];
            residue.pose = if side.poses.len() == 1 { 0 } else { NONE };
            let probes = (0..side.poses.len()).flat_map(|pose| side.probes_of(pose));
            self.probes.extend(probes.map(|(at, kind)| Point {
                position: at.into(),
                residue: NONE,
                label: kind as u32,
            }));
        }
        residue.present = residue.placed;
        self.residues.push(residue);
    }

    fn add_disulfides(&mut self, protein: &Protein, stretch: &Stretch, body: &Body, origin: DVec3) {
        /// The ranges of SG to SG, of each CB to the other SG, and of CB to CB, in ångströms. They leave the
        /// angles at the sulfurs near 104°, and the torsion between them from 60° to 125° either way.
        const RANGES: [[f32; 2]; 3] = [[2.03, 2.05], [3.0, 3.1], [3.4, 4.2]];
        let is_sulfur = |atom: usize| protein.structure().atoms()[atom].name == "SG";
        let half = |sulfur: usize| {
            let own = protein.amino(protein.residue_of(sulfur))?;
            let member = stretch.members.iter().position(|it| it.residue == own.residue);
            let residue = member.map_or(NONE, |member| member as u32 + 1);
            let point = |atom, slot: usize| Point {
                position: (protein.at(atom) - origin).as_vec3().into(),
                residue,
                label: slot as u32,
            };
            Some([point(sulfur, SG), point(own.beta?, CB)])
        };
        for (place, side) in (1..).zip(&body.sides) {
            let Some(sulfur) =
                side.chis.first().map(|chi| chi.atoms[3]).filter(|&it| is_sulfur(it))
            else {
                continue;
            };
            let Some(partner) =
                protein.heavy_partners(sulfur).into_iter().find(|&it| is_sulfur(it))
            else {
                continue;
            };
            let (Some(own), Some(other)) = (half(sulfur), half(partner)) else { continue };
            let [start, quarter, opposite] = [0.0, FRAC_PI_2, PI].map(|chi| {
                side.place(&[chi; 4], DAffine3::IDENTITY)
                    .find(|it| it.0 == sulfur)
                    .unwrap_or_default()
                    .1
            });
            let (centre, residue) = (start.midpoint(opposite), &mut self.residues[place]);
            residue.points[SG] = centre.as_vec3().into();
            residue.swing = [start, quarter].map(|point| (point - centre).as_vec3().into());
            (residue.placed, residue.probes[1]) = (residue.placed | 1 << SG, 0);
            self.hinges[6 * body.len() + place] = Hinge::drawn(0.0, f64::INFINITY);
            if other[0].residue > place as u32 {
                let pairs = [(0, 0), (0, 1), (1, 0), (1, 1)];
                self.restraints.extend(
                    pairs
                        .map(|(a, b)| Restraint { ends: [own[a], other[b]], range: RANGES[a + b] }),
                );
                self.disulfides.push([sulfur.min(partner), sulfur.max(partner)]);
            }
            for (index, residue) in
                self.residues.iter_mut().enumerate().filter(|_| other[0].residue == NONE)
            {
                let ([x, y, z], reach) =
                    (other[0].position, 4.2 + 3.3 * index.abs_diff(place) as f32);
                if reach < residue.tether[3] {
                    residue.tether = [x, y, z, reach];
                }
            }
        }
    }

    /// Shares out what stays put among the field, the anchors' slots and the sentinels.
    fn add_surroundings(
        &mut self,
        protein: &Protein,
        stretch: &Stretch,
        body: &Body,
        solid: &[usize],
        origin: DVec3,
    ) {
        let local = |position: DVec3| (position - origin).as_vec3a();
        let is_fixed = |atom: usize| body.atoms.binary_search(&atom).is_err();
        let mut bonded = std::collections::BTreeMap::new();
        for (place, own) in (1..).zip(&stretch.members) {
            let near = slots(own)
                .into_iter()
                .flatten()
                .flat_map(|it| protein.graph().within(it as u32, BONDED));
            bonded.extend(near.map(|atom| (atom as usize, place)));
        }
        bonded.retain(|atom, _| is_fixed(*atom) && solid.binary_search(atom).is_ok());

        // No CA is further from the two anchors together than the backbone is long, nor any atom much more.
        let length = 3.6 * (body.len() - 1) as f32;
        let [one, other] = [0, 1]
            .map(|end| self.ends[end].or(self.ends[1 - end]).map_or(Vec3A::ZERO, |it| it.origin));
        let reach = if self.ends.iter().all(Option::is_some) { length / 2.0 } else { length } + 5.0;
        self.corners = [-reach, reach].map(|reach| one.midpoint(other) + reach);
        let near = solid.iter().copied().filter(|&atom| {
            is_fixed(atom) && local(protein.at(atom)).distance(one.midpoint(other)) < reach + RANGE
        });
        let is_there =
            |atom| solid.binary_search(&atom).is_ok() && (is_fixed(atom) || stretch.give == 0.0);
        let mut obstacles = protein.obstacles(near, is_there);
        obstacles.retain(|it| it.kind == Kind::Socket || !bonded.contains_key(&it.atom));
        self.obstacles = obstacles.iter().map(|it| (local(it.position), it.kind)).collect();

        for place in [0, body.len() - 1] {
            let atoms = stretch.amino(place).map(|own| slots(&own)).unwrap_or_default();
            for (slot, atom) in atoms.into_iter().enumerate() {
                if let Some(atom) = atom.filter(|atom| bonded.remove(atom).is_some()) {
                    self.residues[place].points[slot] = local(protein.at(atom)).into();
                    self.residues[place].present |= 1 << slot;
                }
            }
        }
        self.sentinels.extend(bonded.into_iter().map(|(atom, residue)| Point {
            position: local(protein.at(atom)).into(),
            residue,
            label: protein.kind_of(atom) as u32,
        }));
    }
}
