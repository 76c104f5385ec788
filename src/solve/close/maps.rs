//! The Ramachandran distributions of a loop's residues, as the search reads them. The twin of `maps.cuh`.

use std::f64::consts::{PI, TAU};

use crate::protein::chemistry::priors::{Class, Grid};

/// Nodes along an axis, as in the classes' grids.
const SIDE: usize = 72;
const NODES: usize = SIDE * SIDE;
/// How many equally likely squares each map is drawn from.
const DRAWS: usize = 4096;
/// Draws follow this power of the density, which favours the rarer regions a little.
const TEMPER: f64 = 0.8;
/// The surprise of a cis peptide before a proline: one in twelve.
const CIS_SURPRISE: f64 = 2.4;
/// The index of the map in which everything is allowed and equally likely.
pub(super) const FLAT: u32 = 0;

#[derive(Clone, Debug)]
pub(super) struct Maps {
    /// For each map, the surprise at each node.
    pub surprises: Vec<f32>,
    /// For each map, whether the square after each node is allowed.
    pub allowed: Vec<u8>,
    pub draws: Vec<u16>,
    keys: Vec<(Class, &'static str, bool)>,
}

impl Maps {
    pub fn new() -> Self {
        let draws = (0..DRAWS).map(|draw| (draw * NODES / DRAWS) as u16).collect();
        Self { surprises: vec![0.0; NODES], allowed: vec![1; NODES], draws, keys: Vec::new() }
    }

    /// The index of the map of a residue of this class and kind, or of its mirror image.
    pub fn index(&mut self, class: Class, kind: &'static str, hand: f64) -> u32 {
        let key = (class, kind, hand < 0.0);
        if let Some(known) = self.keys.iter().position(|&other| other == key) {
            return known as u32 + 1;
        }
        let is_usual = !matches!(class, Class::BeforeProline | Class::CisProline);
        let (grid, own) = (class.grid(), Grid::in_loops(kind).filter(|_| is_usual));
        let angles = |node: usize| {
            [node / SIDE, node % SIDE].map(|it| hand * (TAU * it as f64 / SIDE as f64 - PI))
        };
        let corners = |node: usize| {
            [[0, 0], [0, 1], [1, 0], [1, 1]]
                .map(|[down, across]| (node / SIDE + down) % SIDE * SIDE + (node + across) % SIDE)
        };
        let of_class: Vec<f64> = (0..NODES).map(|node| grid.at(angles(node))).collect();
        let allowed =
            (0..NODES).map(|node| corners(node).iter().all(|&it| of_class[it] <= grid.safe()));
        let allowed: Vec<bool> = allowed.collect();
        let surprises =
            (0..NODES).map(|it| of_class[it] + own.map_or(0.0, |own| own.at(angles(it))));
        let surprises: Vec<f64> = surprises.collect();

        let weight = |node: usize| {
            let mean = corners(node).iter().map(|&it| surprises[it]).sum::<f64>() / 4.0;
            if allowed[node] { (-TEMPER * mean).exp() } else { 0.0 }
        };
        let mut total = 0.0;
        let sums = Vec::from_iter((0..NODES).map(|node| {
            total += weight(node);
            total
        }));
        let share = |draw: usize| total * (draw as f64 + 0.5) / DRAWS as f64;
        self.draws
            .extend((0..DRAWS).map(|draw| sums.partition_point(|&sum| sum < share(draw)) as u16));
        // Scaled as a density, so that a cis proline's map and a trans one's can be compared.
        let scale = (surprises.iter().map(|it| (-it).exp()).sum::<f64>() / 100.0).ln();
        let shift = scale + if class == Class::CisProline { CIS_SURPRISE } else { 0.0 };
        self.surprises.extend(surprises.iter().map(|it| (it + shift) as f32));
        self.allowed.extend(allowed.into_iter().map(u8::from));
        self.keys.push(key);
        self.keys.len() as u32
    }

    /// The node before an angle, and how far on the angle is. It may be some turns from 0.
    #[inline(always)]
    fn locate(angle: f32) -> (usize, f32) {
        let place = angle * (SIDE as f64 / TAU) as f32 + 16.5 * SIDE as f32;
        (place as u32 as usize % SIDE, place - place as u32 as f32)
    }

    #[inline(always)]
    pub fn allows(&self, map: u32, [phi, psi]: [f32; 2]) -> bool {
        self.allowed[map as usize * NODES + Self::locate(phi).0 * SIDE + Self::locate(psi).0] != 0
    }

    /// The surprise, and its derivatives by phi and psi.
    #[inline(always)]
    pub fn surprise(&self, map: u32, [phi, psi]: [f32; 2]) -> (f32, [f32; 2]) {
        let ((row, down), (column, across)) = (Self::locate(phi), Self::locate(psi));
        let nodes = &self.surprises[map as usize * NODES..][..NODES];
        let along = |row: usize| {
            let (left, right) =
                (nodes[row * SIDE + column], nodes[row * SIDE + (column + 1) % SIDE]);
            (left + across * (right - left), right - left)
        };
        let (upper, lower, scale) =
            (along(row), along((row + 1) % SIDE), (SIDE as f64 / TAU) as f32);
        let slopes = [lower.0 - upper.0, upper.1 + down * (lower.1 - upper.1)];
        (upper.0 + down * slopes[0], slopes.map(|slope| slope * scale))
    }

    /// Phi and psi, for 32 random bits.
    #[inline(always)]
    pub fn draw(&self, map: u32, bits: u32) -> [f32; 2] {
        let node = usize::from(self.draws[map as usize * DRAWS + bits as usize % DRAWS]);
        let angle = |node: usize, bits: u32| {
            (node as f32 + ((bits & 1023) as f32 + 0.5) / 1024.0) * (TAU / SIDE as f64) as f32
                - PI as f32
        };
        [angle(node / SIDE, bits >> 12), angle(node % SIDE, bits >> 22)]
    }
}
