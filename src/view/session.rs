//! The scan that is being looked at, and what the page may do with it.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value, json};

use super::task::Task;
use crate::error::InFile;
use crate::pipeline::{Live, STUCK, resolved};
use crate::settings::names::escape;
use crate::settings::{Setting, Settings, Syntax, Tag};
use crate::{Device, Error, Monitor, Result, Scan};

/// The settings that the page may change: those that shape a volume, and name no file.
fn controls() -> impl Iterator<Item = &'static Setting> {
    let in_record = Settings::default().values();
    Settings::declared()
        .filter(move |setting| in_record.contains_key(setting.name) && !setting.is(Tag::File))
}

/// What only the command knows how to say.
pub(crate) struct Front {
    pub(crate) info: fn(&Scan) -> String,
    /// The command that runs a job.
    pub(crate) command: Box<dyn Fn(&Settings) -> String + Send + Sync>,
}

pub(crate) struct Session {
    /// As the command gave them.
    values: Map<String, Value>,
    pub(super) given: Settings,
    pub(super) front: Front,
    device: Device,
    /// The folder that it was started in.
    folder: PathBuf,
    live: Mutex<Live>,
    /// The output and the settings of the last job, if it was cancelled.
    cancelled: Mutex<Option<(PathBuf, Map<String, Value>)>>,
    /// The slice that is being computed, and the whole job.
    pub(super) looking: Task,
    pub(super) job: Task,
}

impl Session {
    /// `given` has the input, and an output if one was named.
    pub(crate) fn new(
        mut values: Map<String, Value>,
        given: Settings,
        device: Device,
        front: Front,
    ) -> Result<Self> {
        let folder = Path::new(".").canonicalize().in_file(Path::new("."))?;
        // The page has one control for both.
        if values.remove("ring_strength").is_some() {
            values.insert("rings".into(), json!(given.rings));
        }
        let live = Mutex::new(Live::new(device.clone(), folder.clone()));
        Ok(Self {
            values,
            given,
            front,
            device,
            folder,
            live,
            cancelled: Mutex::default(),
            looking: Task::default(),
            job: Task::default(),
        })
    }

    /// What the page needs to build its controls.
    pub(super) fn description(&self) -> Value {
        let (typed, defaults) = (self.given.typed(), Settings::default().values());
        let control = |setting: &Setting| {
            let name = setting.name;
            let choices =
                if let Syntax::Choice(names) = setting.syntax { Some(names()) } else { None };
            let value = typed.get(name).or(defaults.get(name).filter(|_| choices.is_some()));
            (
                name.to_owned(),
                json!({"help": setting.help.trim(), "choices": choices, "value": value}),
            )
        };
        let input = &self.given.scan.input;
        let stem = input.file_stem().filter(|_| input.exists()).map_or("scan".into(), escape);
        let output = Some(escape(self.given.output.as_os_str())).filter(|name| !name.is_empty());
        json!({
            "name": input.display().to_string(),
            "device": self.device.to_string(),
            "output": output.unwrap_or(format!("{stem}_slices")),
            "overwrite": self.given.overwrite,
            "controls": Map::from_iter(controls().map(control)),
        })
    }

    /// The command's settings, with the page's in their place.
    pub(super) fn settings(&self, changes: &Map<String, Value>) -> Result<Settings> {
        if let Some(name) =
            changes.keys().find(|name| !controls().any(|setting| setting.name == *name))
        {
            return Err(Error::Parameter(format!("the page cannot set {name:?}")));
        }
        let mut settings = Settings::from_values(
            &self.values.clone().into_iter().chain(changes.clone()).collect(),
        )?;
        settings.scan.input = self.given.scan.input.clone();
        settings.also_read = self.given.also_read.clone();
        Ok(settings)
    }

    /// Refuses an output that is neither the command's own nor beneath the folder it started in.
    pub(super) fn confine(&self, output: &Path) -> Result<()> {
        let is_plain = output
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_beneath = |path: PathBuf| path.starts_with(&self.folder) && path != self.folder;
        if !output.as_os_str().is_empty()
            && (output == self.given.output || is_plain && is_beneath(resolved(output)?))
        {
            return Ok(());
        }
        Err(Error::Parameter(format!(
            "the output must be a name beneath {}",
            self.folder.display()
        )))
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does work on the scan, once any other has ended.
    pub(super) fn look<T>(&self, work: impl FnOnce(&mut Live, &Monitor) -> Result<T>) -> Result<T> {
        if self.job.state().is_running {
            return Err(Error::Data(
                "the whole volume is being computed; wait for it, or cancel it".into(),
            ));
        }
        let mut live = self.live();
        self.looking.state().is_running = false;
        let result = work(&mut live, &self.looking.begin().unwrap_or_default());
        self.looking.state().is_running = false;
        result
    }

    fn cancelled(&self) -> MutexGuard<'_, Option<(PathBuf, Map<String, Value>)>> {
        self.cancelled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts the whole job, which takes over the memory that the slices had.
    pub(super) fn run(self: &Arc<Self>, mut job: Settings) -> Result<()> {
        self.confine(&job.output)?;
        let monitor = self.job.begin().ok_or(Error::Data("a job is running already".into()))?;
        self.looking.stop();
        let (session, own) = (self.clone(), Some((job.output.clone(), job.values())));
        job.resume = self.cancelled().take() == own || !job.overwrite;
        std::thread::spawn(move || {
            let mut live = session.live();
            live.forget();
            let result = job.run(&session.device, &monitor);
            let mut state = session.job.state();
            match result {
                Ok(summary) => {
                    let ([slices, height, width], name) = (summary.shape, job.output.display());
                    let has = if summary.complete { "has" } else { "waits for other shards of" };
                    state.result =
                        Some(format!("{name} {has} {slices} slices of {height} by {width}."));
                    let warnings = summary.notices.into_iter().filter(|notice| notice.is_warning);
                    state.warnings = warnings.map(|notice| notice.text).collect();
                }
                Err(Error::Interrupted) => {
                    *session.cancelled() = own;
                    state.result =
                        Some("It was cancelled. Running it again goes on from here.".into())
                }
                Err(error) => {
                    let is_stuck = matches!(error, Error::File { kind: STUCK, .. });
                    let advice =
                        if is_stuck { ". With `overwrite=true` it starts again." } else { "" };
                    state.error = Some(format!("{error}{advice}"));
                }
            }
            state.is_running = false;
        });
        Ok(())
    }

    /// Stops all work, and waits for it.
    pub(super) fn close(&self) {
        self.job.stop();
        self.looking.stop();
        self.live().forget();
    }
}
