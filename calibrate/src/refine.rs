//! From the search's rough geometry to the answer, on levels as fine as the frames call for.

use crate::fit::{Fit, Free, fit, place};
use crate::level::{Level, SCALES, Scale};
use crate::model::{Each, Model, Unknown};
use crate::question::{Answer, Outcome, Prior, Question, Source};
use crate::search::{PLAINLY, Search};
use crate::stack::{Stack, spread};
use crate::verdict::{LEAST_CHANGE, Verdict, judge};

/// Smaller scans say too little.
const LEAST_COLUMNS: usize = 24;
const LEAST_FRAMES: usize = 12;
/// A level's pixel may be this many of the detector's: in the first look at a scan that shows no
/// fault, while a value is near to being changed, and while a changed one has not settled.
const CLEAN_PITCH: f64 = 6.0;
const OPEN_PITCH: f64 = 16.0;
const PITCH: f64 = 4.0;

/// The most steps on a level after the first.
const ROUNDS: usize = 8;
/// Frames that are in no level are placed this many at a time.
const BATCH: usize = 128;
/// A sample leaves the view if an edge has this share of its contrast.
const OVERHANG: f64 = 0.1;

/// Whether so many frames of these rows and columns can show their geometry.
pub fn can_judge([frames, _, columns]: [usize; 3]) -> bool {
    frames >= LEAST_FRAMES && columns >= LEAST_COLUMNS
}

/// The frames that are looked at first.
pub fn first_frames<S: Source>(source: &S, shape: [usize; 3]) -> Result<Stack, S::Error> {
    source.read(&spread(shape[0], SCALES[1].views), SCALES[1].bin([shape[1], shape[2]]))
}

/// Finds what a question leaves open. The scan must be one that it [can judge](can_judge).
pub fn calibrate<S: Source>(question: &Question, source: &S) -> Result<Outcome, S::Error> {
    let [rows, columns] = question.start.shape;
    let stack = first_frames(source, [question.start.angles.len(), rows, columns])?;
    let search = Search::new(question, &stack, source);
    let rough = search.run(true)?;
    let (is_lost, suspicion) = (search.is_poor(&rough) || rough.free.moves(), suspicion(&stack));
    if question.may_lie
        && rows >= LEAST_COLUMNS
        && suspicion > if is_lost { PLAINLY / 2.0 } else { 1.0 }
    {
        let (question, stack) = (question.transposed(), stack.transposed());
        let search = Search::new(&question, &stack, source);
        let lying = search.run(is_lost)?;
        let bar = PLAINLY * rough.moving_misfit * (PLAINLY * suspicion).max(1.0);
        if lying.moving_misfit < bar && search.excess(&lying) <= Answer::BAD {
            return Ok(Outcome::Lying);
        }
    }
    let mut answer = Answer {
        model: question.start.clone(),
        found: Each::default(),
        uncertainty: Each([f64::INFINITY; 6]),
        moved: [false; 3],
        misfit: search.excess(&rough),
        pitch: rough.pitch,
        leaves_view: leaves_view(&stack),
    };
    if !answer.fits_badly() {
        Refinement { question, source, stack: stack.clone(), solved: Vec::new() }.run(
            &search,
            rough,
            &mut answer,
        )?;
    }
    // Less than half a turn fits other arcs about as well, with a sample that is squeezed.
    if answer.model.is_short() {
        answer.uncertainty[Unknown::Stretch] = f64::INFINITY;
    }
    Ok(Outcome::Found(Box::new(answer)))
}

struct Refinement<'a, S> {
    question: &'a Question,
    source: &'a S,
    stack: Stack,
    /// The fits of a scan whose frames move, with their scales and frames.
    solved: Vec<(Scale, Vec<usize>, Fit)>,
}

impl<S: Source> Refinement<'_, S> {
    fn run(
        mut self,
        search: &Search<'_, S>,
        rough: Fit,
        answer: &mut Answer,
    ) -> Result<(), S::Error> {
        let (question, mut last) = (self.question, rough);
        let mut verdict = judge(question, &last, None);
        let mut level = Level::new(&self.stack, SCALES[0], &last.model);
        let mut scales = SCALES[1..].iter().copied().peekable();
        while let Some(&scale) = scales.peek() {
            let is_first = scale == SCALES[1];
            let is_changed = verdict.found.0[1..].contains(&true) || verdict.is_open;
            let goes_on = match is_first {
                true => {
                    last.pitch > if is_changed || last.free.moves() { 1.0 } else { CLEAN_PITCH }
                }
                false => {
                    last.pitch > PITCH
                        && !last.free.moves()
                        && (verdict.is_unsettled || verdict.is_open && last.pitch > OPEN_PITCH)
                }
            };
            if !goes_on {
                break;
            }
            scales.next();
            let mut model = Model { values: verdict.values, ..last.model.clone() };
            level = self.level(scale, &mut model, &level, &last)?;
            let mut finer = fit(&level, &model, last.free, ROUNDS);
            if !finer.free.moves() && is_first {
                finer = search.moving(&finer, &level)?.unwrap_or(finer);
            }
            if std::env::var("SEARCH").is_ok() {
                eprintln!("   {} {}", level.columns, finer.show());
            }
            verdict = judge(question, &finer, Some(&last));
            last = finer;
        }

        let Verdict { values, mut found, uncertainty, .. } = verdict;
        let mut model = Model { values, ..last.model.clone() };
        if last.free.moves() || found.0[1..].contains(&true) {
            // The start's centre was found in another geometry.
            found[Unknown::Center] = question.priors[Unknown::Center] != Prior::Held;
            let free = Free { unknowns: found, ..Free::default() }.moving(last.free.ways);
            last = fit(&level, &model, free, ROUNDS);
            model = last.model.clone();
        }
        let mut uncertainty = uncertainty;
        if last.free.moves() {
            let ways = last.free.ways;
            for scale in scales.map(Scale::isotropic) {
                if last.pitch > PITCH && level.stack.frames.len() * 2 > level.columns {
                    level = self.level(scale, &mut model, &level, &last)?;
                    last = fit(&level, &model, Free::default().moving(ways), 2 * ROUNDS);
                    if std::env::var("SEARCH").is_ok() {
                        eprintln!("   {} {}", level.columns, last.show());
                    }
                    model = last.model.clone();
                }
            }
            for unknown in last.free.replaced() {
                uncertainty[unknown] = 0.02 * last.pitch / model.levers()[unknown];
            }
            self.keep(&level, &last);
            self.place_the_rest(&mut model)?;
            answer.moved = self.settle(&mut model, ways);
        }
        *answer = Answer { model, found, uncertainty, pitch: last.pitch, ..*answer };
        Ok(())
    }

    fn keep(&mut self, level: &Level, fit: &Fit) {
        self.solved.push((level.scale, level.stack.frames.clone(), fit.clone()));
    }

    /// The next level. If frames move, those that are new to it are first placed by the coarser ones.
    fn level(
        &mut self,
        scale: Scale,
        model: &mut Model,
        coarser: &Level,
        last: &Fit,
    ) -> Result<Level, S::Error> {
        self.source.check()?;
        if scale.columns > SCALES[1].columns && self.stack.frames.len() <= SCALES[1].views {
            let finest = SCALES[SCALES.len() - 1];
            self.stack = self
                .source
                .read(&spread(model.angles.len(), finest.views), finest.bin(model.shape))?;
        }
        let level = Level::new(&self.stack, scale, model);
        if last.free.moves() {
            self.keep(coarser, last);
            let is_new = |frame: &usize| {
                level.stack.frames.contains(frame) && !coarser.stack.frames.contains(frame)
            };
            self.place(&self.stack.only(is_new), model);
        }
        Ok(level)
    }

    /// Moves some frames to where they match each level's volume, from the coarsest on.
    fn place(&self, stack: &Stack, model: &mut Model) {
        let Some((_, known, _)) = self.solved.last().filter(|_| !stack.frames.is_empty()) else {
            return;
        };
        let start = &self.question.start;
        for &frame in &stack.frames {
            let nearest =
                known.iter().copied().min_by_key(|other| other.abs_diff(frame)).unwrap_or(frame);
            let moved = model.moved_from(start, nearest);
            model.moves[frame] = start.moves[frame];
            model.nudge(frame, moved);
        }
        for (scale, _, fit) in &self.solved {
            let mut placed = Model { values: fit.model.values, ..model.clone() };
            place(
                &Level::new(stack, Scale { views: usize::MAX, ..*scale }, &placed),
                &mut placed,
                fit,
            );
            model.moves = placed.moves;
        }
    }

    fn place_the_rest(&self, model: &mut Model) -> Result<(), S::Error> {
        let Some((scale, known, _)) = self.solved.last() else { return Ok(()) };
        let rest = Vec::from_iter(
            (0..model.angles.len()).filter(|frame| known.binary_search(frame).is_err()),
        );
        for frames in rest.chunks(BATCH) {
            self.place(&self.source.read(frames, scale.bin(model.shape))?, model);
        }
        Ok(())
    }

    /// Takes out of the moves what no frame shows, and undoes any kind that is too slight.
    fn settle(&self, model: &mut Model, ways: [bool; 3]) -> [bool; 3] {
        let (start, all) = (&self.question.start, Vec::from_iter(0..model.angles.len()));
        model.anchor(start, &all);
        let moves = Vec::from_iter(all.iter().map(|&frame| model.moved_from(start, frame)));
        let levers = [1.0, 1.0, model.reach()];
        let moved = [0, 1, 2].map(|way| {
            ways[way] && moves.iter().any(|moved| moved[way].abs() * levers[way] >= LEAST_CHANGE)
        });
        model.moves.clone_from(&start.moves);
        for (frame, moves) in moves.into_iter().enumerate() {
            model.nudge(frame, [0, 1, 2].map(|way| if moved[way] { moves[way] } else { 0.0 }));
        }
        moved
    }
}

/// Whether the sample is at each edge in a tenth of the frames or more.
fn leaves_view(stack: &Stack) -> [bool; 2] {
    let profiles = Vec::from_iter(stack.profiles());
    let all = || profiles.iter().flatten().copied();
    let (air, top) = (all().fold(f64::MAX, f64::min), all().fold(f64::MIN, f64::max));
    [1, stack.shape[1] - 2].map(|edge| {
        let covered =
            profiles.iter().filter(|profile| profile[edge] - air > OVERHANG * (top - air));
        10 * covered.count() >= profiles.len()
    })
}

/// How much more the rows' sums change from frame to frame than the columns' do. About an upright
/// axis each row keeps its mass.
fn suspicion(stack: &Stack) -> f64 {
    let small =
        stack.blurred(usize::MAX, [0, 1].map(|k| stack.shape[k] as f64 * stack.bin[k] / 32.0));
    let [columns, rows] = [&small, &small.transposed()].map(|stack| {
        let profiles = Vec::from_iter(stack.profiles());
        let scatter = |at: usize| {
            let slopes = profiles.iter().map(|sums| sums[at + 1] - sums[at]);
            let mean = slopes.clone().sum::<f64>() / profiles.len() as f64;
            slopes.map(|slope| (slope - mean).powi(2)).sum::<f64>()
        };
        (0..stack.shape[1] - 1).map(scatter).sum::<f64>() * stack.shape[1] as f64
            / (stack.shape[0] as f64).powi(2)
    });
    rows / columns
}
