//! The scan that is being looked at, and what the page may do with it.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use std::time::SystemTime;

use serde_json::{Map, Value, json};

use super::controls::{controls, described, drop_idle};
use super::task::Task;
use crate::error::InFile;
use crate::pipeline::{Live, STUCK, resolved, scan_key};
use crate::recon::{Clock, Resources};
use crate::settings::names::{NAME, escape, name, unescape};
use crate::settings::{Settings, Tag};
use crate::{Device, Error, Monitor, Result, Scan};

/// What only the command knows how to say.
pub(crate) struct Front {
    /// What the page calls the scan.
    pub(crate) title: String,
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
    /// What the scan is being opened with, while it is.
    opening: Mutex<Option<Map<String, Value>>>,
    /// It tells this run of the command from another.
    began: SystemTime,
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
            opening: Mutex::default(),
            began: SystemTime::now(),
            looking: Task::default(),
            job: Task::default(),
        })
    }

    /// What the page needs to build its controls.
    pub(super) fn description(&self) -> Value {
        let output = Some(escape(self.output().as_os_str())).filter(|name| !name.is_empty());
        json!({
        "name": self.front.title,
        "began": format!("{:?}", self.began),
        "device": self.device.to_string(),
        "output": output.unwrap_or(format!("{}_slices", name(&self.given.scan.input))),
        "overwrite": self.given.overwrite,
        "controls": described(&self.given),
        })
    }

    /// The command's own.
    fn output(&self) -> PathBuf {
        self.named(&escape(self.given.output.as_os_str()))
    }

    /// With the scan's name where that is asked for.
    pub(super) fn named(&self, text: &str) -> PathBuf {
        unescape(&text.replace(NAME, &name(&self.given.scan.input)))
    }

    /// The command's settings, with the page's in their place.
    pub(super) fn settings(&self, changes: &Map<String, Value>) -> Result<Settings> {
        if let Some(name) =
            changes.keys().find(|name| !controls().any(|setting| setting.name == *name))
        {
            return Err(Error::Parameter(format!("the page cannot set {name:?}")));
        }
        let given = self.given.typed();
        for setting in controls().filter(|setting| setting.is(Tag::File)) {
            let value =
                changes.get(setting.name).filter(|&value| Some(value) != given.get(setting.name));
            match value {
                None | Some(Value::Null) => {}
                Some(Value::String(source)) if self.may_read(source) => {}
                Some(_) => {
                    let text = format!(
                        "on the page, `{}` can only name what is beneath {}, or beside the scan",
                        setting.name,
                        self.folder.display()
                    );
                    return Err(Error::Parameter(text));
                }
            }
        }
        let mut values = self.values.clone().into_iter().chain(changes.clone()).collect();
        drop_idle(&mut values, changes);
        let mut settings = Settings::from_values(&values)?;
        settings.scan.input = self.given.scan.input.clone();
        settings.also_read = self.given.also_read.clone();
        Ok(settings)
    }

    /// Whether a source is no file, such as `0:180` or a dataset, or else one that is near at hand.
    fn may_read(&self, source: &str) -> bool {
        let path = unescape(source.split_once("::").map_or(source, |(file, _)| file));
        let input = &self.given.scan.input;
        let beside =
            resolved(if input.is_dir() { input } else { input.parent().unwrap_or(input) }).ok();
        let is_near = |path: PathBuf| {
            path.starts_with(&self.folder) || beside.is_some_and(|beside| path.starts_with(beside))
        };
        let is_plain = !source.contains(['*', '?', '[']);
        is_plain && !path.exists() && !source.contains("::")
            || resolved(&path).is_ok_and(|path| {
                path.components().all(|part| part != Component::ParentDir) && is_near(path)
            })
    }

    /// Refuses an output that is neither the command's own nor beneath the folder it started in.
    pub(super) fn confine(&self, output: &Path) -> Result<()> {
        let is_plain = output
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_beneath = |path: PathBuf| path.starts_with(&self.folder) && path != self.folder;
        if !output.as_os_str().is_empty()
            && (output == self.output() || is_plain && is_beneath(resolved(output)?))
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

    /// The same once the scan is open as these settings need it.
    pub(super) fn look_with<T>(
        &self,
        settings: &Settings,
        work: impl FnOnce(&mut Live, Resources<'_>) -> Result<T>,
    ) -> Result<T> {
        self.look(|live, monitor| {
            let clock = Clock::default();
            *self.opening() = Some(scan_key(settings));
            let resources = live.open(settings, monitor, &clock);
            *self.opening() = None;
            work(live, resources?)
        })
    }

    fn opening(&self) -> MutexGuard<'_, Option<Map<String, Value>>> {
        self.opening.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops the work on the scan, unless it is opening it as the `next` settings need it too.
    pub(super) fn supersede(&self, next: Option<&Settings>) {
        if next.is_none_or(|next| *self.opening() != Some(scan_key(next))) {
            self.looking.stop();
        }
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
