//! Forests.

use kinscan::kinematics::{self, Dof, Joint};
use kinscan::{Error, Result};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::{detached, indices};

/// The names of `Dof::BOND`, then of `Dof::JUMP`.
const DOF_NAMES: [&str; 10] = [
    "length",
    "angle",
    "torsion",
    "offset",
    "translation_x",
    "translation_y",
    "translation_z",
    "rotation_x",
    "rotation_y",
    "rotation_z",
];

#[pyclass(frozen, eq, module = "kinscan._native")]
#[derive(PartialEq)]
pub struct Forest(pub kinematics::Forest);

#[pymethods]
impl Forest {
    #[new]
    fn new(
        py: Python<'_>,
        parents: PyReadonlyArray1<'_, i64>,
        jumps: PyReadonlyArray1<'_, i64>,
        reference_children: PyReadonlyArray1<'_, i64>,
    ) -> PyResult<Self> {
        let (parents, jumps) = (parents.as_slice()?, jumps.as_slice()?);
        let reference_children = reference_children.as_slice()?;
        detached(py, || {
            let mut forest = kinematics::Forest::from_parents(parents.iter().copied())?;
            let jumps = nodes("jumps", jumps, parents.len())?;
            if jumps.iter().any(|&jump| parents[jump] >= 0) {
                let mut joints: Vec<Joint> = forest.joints().collect();
                for jump in jumps {
                    joints[jump] = joints[jump].parent().map_or(Joint::Root, Joint::Jump);
                }
                forest = kinematics::Forest::new(joints)?;
            }
            let children = nodes("reference_children", reference_children, parents.len())?;
            Ok(Self(forest.with_reference_children(children)?))
        })
    }

    #[staticmethod]
    fn from_bonds(
        py: Python<'_>,
        node_count: usize,
        ends: PyReadonlyArray1<'_, i64>,
        roots: PyReadonlyArray1<'_, i64>,
    ) -> PyResult<Self> {
        let (ends, roots) = (ends.as_slice()?, roots.as_slice()?);
        detached(py, || {
            let (ends, roots) =
                (nodes("bonds", ends, node_count)?, nodes("roots", roots, node_count)?);
            kinematics::Forest::from_bonds(node_count, ends.as_chunks().0.iter().copied(), roots)
                .map(Self)
        })
    }

    fn node_count(&self) -> usize {
        self.0.node_count()
    }

    fn row_count(&self) -> usize {
        self.0.row_count()
    }

    fn parents<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        indices(py, self.0.joints().map(Joint::parent))
    }

    fn roots_and_jumps<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let is_jump = |&node: &usize| !matches!(self.0.joint(node), Joint::Bond(_));
        indices(py, (0..self.0.node_count()).filter(is_jump))
    }

    fn independent_indices<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(indices(py, detached(py, || Ok(self.0.independent_indices()))?))
    }

    fn reference_children<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        indices(py, (0..self.0.node_count()).filter_map(|node| self.0.reference_child(node)))
    }

    fn indices<'py>(
        &self,
        py: Python<'py>,
        chosen: PyReadonlyArray1<'_, i64>,
        name: &str,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let chosen = chosen.as_slice()?;
        let found: Vec<usize> = detached(py, || {
            let mut dofs = DOF_NAMES.iter().zip(Dof::BOND.into_iter().chain(Dof::JUMP));
            let (_, dof) = dofs.find(|&(&own, _)| own == name).ok_or_else(|| {
                let names = DOF_NAMES.join(", ");
                Error::InvalidInput(format!("{name:?} is no degree of freedom: those are {names}"))
            })?;
            let index = |node| {
                let absent = || Error::InvalidInput(format!("node {node} has no {name}"));
                self.0.index(node, dof).ok_or_else(absent)
            };
            nodes("nodes", chosen, self.0.node_count())?.into_iter().map(index).collect()
        })?;
        Ok(indices(py, found))
    }
}

/// Checks that each entry of the argument called `what` is a node.
fn nodes(what: &str, entries: &[i64], count: usize) -> Result<Vec<usize>> {
    let node = |&entry: &i64| {
        usize::try_from(entry).ok().filter(|&node| node < count).ok_or_else(|| {
            Error::InvalidInput(format!("{what} has {entry}, but there are {count} nodes"))
        })
    };
    entries.iter().map(node).collect()
}
