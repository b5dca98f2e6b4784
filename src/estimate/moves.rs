//! Finds what each of a stage's stated moves does to the picture.
//!
//! A sample's centre of mass follows a sinusoid across the axis, and stands still along it
//! (Helgason and Ludwig's conditions). The right moves explain whatever else it does.

/// The ends of a profile are air if they are within this share of its peak from its floor.
const AIR: f64 = 0.05;
/// Each change to what the file's convention says must cut the squared misfit to this share.
const PLAINLY: f64 = 0.3;
/// A centre of mass is not known better than this, in pixels.
const NOISE: f64 = 0.05;

/// Where a frame's mass lies along one of its axes.
#[derive(Clone, Copy)]
pub(crate) struct Centroid {
    place: f64,
    /// Whether the sample ends within the frame. If not, its centre of mass need not follow a move.
    is_whole: bool,
}

impl Centroid {
    /// From the sums of a frame's columns or rows, each of which is `bin` pixels wide.
    pub(crate) fn of(profile: &[f64], bin: usize) -> Self {
        let ends = [profile[0], profile[profile.len() - 1]];
        let floor = ends[0].min(ends[1]);
        let peak = profile.iter().copied().fold(floor, f64::max);
        let mass: f64 = profile.iter().map(|value| value - floor).sum();
        let moment: f64 =
            profile.iter().zip(0..).map(|(value, at)| (value - floor) * f64::from(at)).sum();
        let is_air = |end: &f64| end.abs() < AIR * peak;
        Self { place: bin as f64 * moment / mass, is_whole: mass > 0.0 && ends.iter().all(is_air) }
    }
}

/// One list of positions, and how far the convention says that one unit moves the picture right and down.
pub(crate) struct Stated {
    pub(crate) pixels: Vec<f64>,
    pub(crate) effect: [f64; 2],
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// What is left of some values that no mixture of an orthonormal `basis` explains.
fn without(mut values: Vec<f64>, basis: &[Vec<f64>]) -> Vec<f64> {
    for unit in basis {
        let share = dot(&values, unit);
        values.iter_mut().zip(unit).for_each(|(value, part)| *value -= share * part);
    }
    values
}

/// An orthonormal basis of the sinusoids up to this order.
fn harmonics(radians: &[f64], order: u32) -> Vec<Vec<f64>> {
    let mut basis = Vec::new();
    for (k, wave) in (0..=order).flat_map(|k| [(k, f64::cos as fn(f64) -> f64), (k, f64::sin)]) {
        let rest =
            without(radians.iter().map(|angle| wave(f64::from(k) * angle)).collect(), &basis);
        let norm = dot(&rest, &rest).sqrt();
        basis.extend((norm > 1e-6).then(|| rest.iter().map(|value| value / norm).collect()));
    }
    basis
}

/// Each move's effect. Unless the beam `is_plain`, perspective and a leaning axis add harmonics.
pub(crate) fn effects(
    stated: &[Stated],
    centroids: &[[Centroid; 2]],
    radians: &[f64],
    is_plain: bool,
) -> Vec<[f64; 2]> {
    let usual = Vec::from_iter(stated.iter().map(|stated| stated.effect));
    let axes = Vec::from_iter(
        (0..2).filter(|&axis| centroids.iter().all(|centroid| centroid[axis].is_whole)),
    );
    if radians.len() < 12 {
        return usual;
    }
    let bases = if is_plain { [1, 0] } else { [2, 2] }.map(|order| harmonics(radians, order));
    let misfit = |effects: &[[f64; 2]]| {
        let along = |&axis: &usize| {
            let place = |view: usize| {
                let moved = stated
                    .iter()
                    .zip(effects)
                    .map(|(stated, effect)| effect[axis] * stated.pixels[view]);
                centroids[view][axis].place - moved.sum::<f64>()
            };
            let rest = without((0..radians.len()).map(place).collect(), &bases[axis]);
            dot(&rest, &rest) / radians.len() as f64
        };
        let changes = effects.iter().zip(&usual).filter(|(effect, usual)| effect != usual).count();
        (axes.iter().map(along).sum::<f64>() + NOISE * NOISE) / PLAINLY.powi(changes as i32)
    };
    let signed =
        |&axis: &usize| [1.0, -1.0].map(|sign| if axis == 0 { [sign, 0.0] } else { [0.0, sign] });
    let others = Vec::from_iter(axes.iter().flat_map(signed).chain([[0.0; 2]]));
    let mut all = vec![Vec::new()];
    for usual in &usual {
        let extended = |effects: &Vec<_>| {
            Vec::from_iter(
                [usual]
                    .into_iter()
                    .chain(&others)
                    .map(|effect| [&effects[..], &[*effect]].concat()),
            )
        };
        all = all.iter().flat_map(extended).collect();
    }
    all.into_iter().min_by(|a, b| misfit(a).total_cmp(&misfit(b))).unwrap_or(usual)
}
