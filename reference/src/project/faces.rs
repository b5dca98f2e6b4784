//! The matrix of projection through faces.

use backray_math::faces::{Face, LEAST_CELL, Lattice, ORDERS};

use super::{Pixel, Voxel, pixels_near};
use crate::System;

/// Keys's kernel.
fn cubic(distance: f64) -> f64 {
    match distance.abs() {
        x @ ..1.0 => 1.5 * x.powi(3) - 2.5 * x.powi(2) + 1.0,
        x @ ..2.0 => -0.5 * x.powi(3) + 2.5 * x.powi(2) - 4.0 * x + 2.0,
        _ => 0.0,
    }
}

/// Along one axis, what a voxel gives to a place among the rays.
fn share(lattice: &Lattice, place: f64, plane: f64, voxel: f64) -> f64 {
    let through = |ray: f64| {
        let overlap =
            lattice.edge(ray + 1.0, plane).min(voxel + 1.0) - lattice.edge(ray, plane).max(voxel);
        cubic(place - ray) * overlap.max(0.0) / lattice.cell(plane)
    };
    (-1..=2).map(|step| through(place.floor() + f64::from(step))).sum()
}

fn weight(face: &Face, place: [f64; 2], voxel: Voxel) -> f64 {
    let [plane, line, lane] = ORDERS[face.axis].map(|axis| voxel[axis] as f64);
    if face.lattices.iter().any(|lattice| lattice.cell(plane) <= LEAST_CELL) {
        return 0.0;
    }
    let [lines, lanes] = &face.lattices;
    face.stride(place) * share(lines, place[0], plane, line) * share(lanes, place[1], plane, lane)
}

fn has(face: &Face, [column, row, view]: Pixel) -> bool {
    face.view == view && face.pixels[0].contains(&column) && face.pixels[1].contains(&row)
}

/// A pixel's entries.
pub(super) fn row(system: &System, pixel: Pixel) -> Vec<(Voxel, f64)> {
    let (mut entries, voxels) = (Vec::new(), system.voxels());
    for face in system.acquisition.faces().iter().filter(|face| has(face, pixel)) {
        let (place, order) = (face.place([pixel[0], pixel[1]]), ORDERS[face.axis]);
        for plane in voxels[face.axis].clone() {
            let [lines, lanes] = [0, 1].map(|k| {
                let [low, high] = [-1.0, 3.0]
                    .map(|step| face.lattices[k].edge(place[k].floor() + step, plane as f64));
                let all = &voxels[order[k + 1]];
                (low.floor() as isize).max(all.start)..(high.ceil() as isize).min(all.end)
            });
            for (line, lane) in lines.flat_map(|line| lanes.clone().map(move |lane| (line, lane))) {
                let mut voxel = [0; 3];
                [voxel[order[0]], voxel[order[1]], voxel[order[2]]] = [plane, line, lane];
                entries.push((voxel, weight(face, place, voxel)));
            }
        }
    }
    entries
}

/// A voxel's entries.
pub(super) fn column(system: &System, voxel: Voxel) -> Vec<(Pixel, f64)> {
    let entries = |face: &Face| {
        let cell = face.lattices.iter().map(|lattice| lattice.cell(voxel[face.axis] as f64));
        let pixels = pixels_near(system, face.view, voxel, 0.5 + 2.5 * cell.fold(0.0, f64::max));
        let pixels = pixels.into_iter().filter(|&pixel| has(face, pixel));
        Vec::from_iter(
            pixels.map(|pixel| (pixel, weight(face, face.place([pixel[0], pixel[1]]), voxel))),
        )
    };
    system.acquisition.faces().iter().flat_map(entries).collect()
}
