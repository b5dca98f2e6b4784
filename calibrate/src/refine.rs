//! From the search's rough geometry to the answer, on levels as fine as the frames call for.

use crate::edges::leaves_view;
use crate::fit::{Fit, bytes, fit, place};
use crate::level::{Level, SCALES, Scale};
use crate::mass::{Frames, steady};
use crate::model::{Each, Free, Model, Unknown};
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
const OPEN_PITCH: f64 = 8.0;
const PITCH: f64 = 4.0;
/// On the sharper levels, a frame is placed to about a hundredth of a pixel.
const MOVING_PITCH: f64 = 11.0;

/// Frames whose own moves would take this share of the misfit, beyond chance, get a closer look.
const UNEASY: f64 = 0.05;
const HARDLY_WORSE: f64 = 1.1;
/// The most steps on a level after the first.
const ROUNDS: usize = 8;
/// Frames that are in no level are placed this many at a time.
const BATCH: usize = 128;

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
    let mut question = question.clone();
    question.start.measure(&stack);
    let question = &question;
    let search = Search::new(question, &stack, source);
    let mut answer = Answer {
        model: question.start.clone(),
        found: Each::default(),
        uncertainty: Each([f64::INFINITY; 6]),
        moved: [false; 3],
        misfit: 0.0,
        pitch: SCALES[0].grid(&question.start).pitch,
        leaves_view: leaves_view(&stack),
        wanted_memory: None,
    };
    if !search.sees_motion {
        return Ok(Outcome::Found(Box::new(answer)));
    }
    let rough = search.run(true)?;
    let is_lost = search.is_poor(&rough) || rough.free.ways[0];
    let is_unchecked = rough.model.is_loose() || rough.moving_misfit > Answer::BAD;
    if question.may_lie
        && rows >= LEAST_COLUMNS
        && (is_lost || is_unchecked)
        && suspicion(&stack) > if is_lost { 0.25 } else { 1.0 }
    {
        let (mut question, stack) = (question.transposed(), stack.transposed());
        question.start.measure(&stack);
        let search = Search::new(&question, &stack, source);
        let lying = search.run(is_lost)?;
        // A sample that is wider than the view can explain much about the wrong axis.
        let bar =
            if lying.model.is_wide && lying.model.is_loose() { PLAINLY.powi(4) } else { PLAINLY };
        if lying.moving_misfit < bar * rough.moving_misfit && search.excess(&lying) <= Answer::BAD {
            return Ok(Outcome::Lying);
        }
    }
    answer.misfit = search.excess(&rough);
    // A sample that is wider than the view, seen from too few sides, could be anything.
    let has_rival = rough.has_rival;
    let is_blind = rough.model.is_wide && rough.model.is_short() && !rough.free.moves();
    if !answer.fits_badly() && !is_blind {
        Refinement {
            question,
            source,
            stack: stack.clone(),
            read_for: SCALES[1].columns,
            solved: Vec::new(),
        }
        .run(&search, rough, &mut answer)?;
    }
    // Less than half a turn fits other arcs about as well, with a sample that is squeezed.
    if has_rival
        || answer.model.is_short()
        || answer.model.is_loose() && answer.found[Unknown::Stretch]
    {
        answer.uncertainty[Unknown::Stretch] = f64::INFINITY;
    }
    Ok(Outcome::Found(Box::new(answer)))
}

/// Whether a fit, and the verdict on it, call for the next scale.
fn calls_for(next: usize, last: &Fit, verdict: &Verdict) -> bool {
    let is_open = verdict.is_open || last.unrest > UNEASY + 8.0 / last.pixels as f64;
    let coarsest = match next {
        1 if is_open || last.free.moves() || verdict.found.0.contains(&true) => 1.0,
        1 => CLEAN_PITCH,
        2 if verdict.is_disputed && !last.free.ways[2] => 1.0,
        _ if last.model.is_short() && (verdict.is_disputed || verdict.is_unsettled) => 1.0,
        // A finer level would have more voxels than so few directions can fix.
        _ if last.free.moves() || last.model.is_loose() && next > 2 => return false,
        _ if verdict.is_unsettled => PITCH,
        _ if is_open => OPEN_PITCH,
        _ => return false,
    };
    last.pitch > coarsest
}

struct Refinement<'a, S> {
    question: &'a Question,
    source: &'a S,
    stack: Stack,
    /// The columns of the sharpest scale that it will do for.
    read_for: usize,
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
        let mut verdict = judge(question, &last.model, last.free, &last.bowl, None);
        let (mut level, mut next) = (Level::new(&self.stack, SCALES[0], &last.model), 1);
        while next < SCALES.len() && calls_for(next, &last, &verdict) {
            let mut model = last.model.clone();
            // Few views fix no more voxels, so the same level is fitted again.
            let is_few = next > 1 && model.is_loose() && model.angles.len() < SCALES[next].views;
            let scale = if is_few { level.scale } else { SCALES[next] };
            if !self.affords(scale, &model, last.free, answer) {
                break;
            }
            level = self.level(scale, &mut model, &level, &last)?;
            let mut finer = fit(&level, &model, last.free, ROUNDS, Some(question));
            if !finer.free.moves() && next == 1 {
                finer = search.moving(&finer, &level)?.unwrap_or(finer);
            }
            verdict = judge(question, &finer.model, finer.free, &finer.bowl, Some(&last.bowl));
            if !finer.free.moves() && next > 1 {
                finer = search.jittering(&finer, &level, verdict.values).unwrap_or(finer);
            }
            (last, next) = (finer, next + 1);
        }

        let Verdict { values, mut found, mut uncertainty, .. } = verdict;
        let (mut model, ways) = (Model { values, ..last.model.clone() }, last.free.ways);
        found[Unknown::Center] |= last.free.moves();
        // What is not found has gone back to its start, and the rest must follow.
        let (levers, free) =
            (model.levers(), Free { unknowns: found, ..Free::default() }.moving(ways));
        let has_moved = |&k: &Unknown| {
            !found[k] && (values[k] - last.model.values[k]).abs() * levers[k] > 0.1 * level.pitch
        };
        if Unknown::ALL.iter().any(has_moved) && found.0.contains(&true) {
            last = fit(&level, &model, free, ROUNDS, None);
            model = last.model.clone();
        }
        if last.free.moves() {
            // A lane for the frames alone affords more iterations, and more rows.
            let sharpest = level.scale.columns;
            for scale in SCALES
                .iter()
                .filter(|scale| scale.columns >= sharpest)
                .map(|scale| scale.isotropic())
            {
                if !self.affords(scale, &model, Free::default(), answer) {
                    break;
                }
                level = self.level(scale, &mut model, &level, &last)?;
                last = fit(&level, &model, Free::default().moving(ways), ROUNDS, None);
                model = last.model.clone();
                let enough = if level.columns >= SCALES[2].columns { MOVING_PITCH } else { PITCH };
                if last.pitch <= enough || level.stack.frames.len() < level.columns {
                    break;
                }
            }
            for unknown in last.free.replaced() {
                uncertainty[unknown] = 0.02 * last.pitch / levers[unknown];
            }
            self.keep(&level, &last);
            self.place_the_rest(&mut model)?;
            steady(&self.stack, &mut model, [ways[0], ways[1]], Frames::Moved);
            answer.moved = self.settle(&mut model, ways);
        } else if let Some((steadied, moved)) =
            [true, false].into_iter().find_map(|across| self.steadied(&model, across))
        {
            found[Unknown::Center] |=
                steadied.values[Unknown::Center] != model.values[Unknown::Center];
            (model, answer.moved) = (steadied, moved);
        }
        *answer = Answer { model, found, uncertainty, pitch: last.pitch, ..*answer };
        Ok(())
    }

    /// The model without a slow drift that the frames' masses show, along the axis or also `across`
    /// it, if the frames fit that too.
    /// Also returns the ways in which they have moved.
    fn steadied(&self, model: &Model, across: bool) -> Option<(Model, [bool; 3])> {
        let (mut steadied, may_shift) = (model.clone(), self.question.may_shift);
        let [across, along] =
            steady(&self.stack, &mut steadied, [across && may_shift, may_shift], Frames::Still);
        let moved = self.settle(&mut steadied, [across, along, false]);
        moved.contains(&true).then_some(())?;
        let is_centered = moved[0] && self.question.priors[Unknown::Center] != Prior::Held;
        steadied.values = model.values;
        let level = Level::new(&self.stack, SCALES[1], model);
        let free = if is_centered { Free::CENTER } else { Free::default() };
        let [before, after] =
            [model, &steadied].map(|model| fit(&level, model, free, ROUNDS, None));
        // A volume hides a drift along the axis almost wholly, so there the masses decide.
        (after.misfit < before.misfit * if moved[0] { 1.0 } else { HARDLY_WORSE })
            .then_some((after.model, moved))
    }

    fn affords(&self, scale: Scale, model: &Model, free: Free, answer: &mut Answer) -> bool {
        let needed = bytes(scale, model, free);
        answer.wanted_memory =
            Some(needed).filter(|&needed| needed > self.question.memory).or(answer.wanted_memory);
        needed <= self.question.memory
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
        if scale.columns > self.read_for {
            self.stack = self
                .source
                .read(&spread(model.angles.len(), scale.views), scale.bin(model.shape))?;
            self.read_for = scale.columns;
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
            // It starts from the drift that its neighbours share.
            let next = known.partition_point(|&other| other < frame);
            let near = &known[next.saturating_sub(3)..known.len().min(next + 3)];
            let moved = [0, 1, 2].map(|way| {
                near.iter().map(|&other| model.moved_from(start, other)[way]).sum::<f64>()
                    / near.len() as f64
            });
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
        // About half a turn fits other arcs nearly as well.
        if self.question.priors[Unknown::Stretch] != Prior::Missing && model.span() < 3.5 {
            model.keep_arc();
        }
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
