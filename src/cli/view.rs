//! `backray view`, and the command that repeats what its page shows.

use std::path::Path;

use serde_json::Value;

use super::args::View;

use super::report;
use super::terminal::print;
use crate::Device;
use crate::error::InFile;
use crate::io::stored_frames;
use crate::pipeline::simulate::{PIXEL_SIZE, Simulation};
use crate::settings::Settings;
use crate::view::{Front, Server, Session};
use crate::{Monitor, Result};

pub(super) fn run(
    View { output, no_open, port, flags, device }: View,
    monitor: &Monitor,
) -> Result<()> {
    let (values, stored) = flags.values()?;
    let (choice, mut given) = (
        device.choice(stored),
        Settings { output: output.unwrap_or_default(), ..flags.settings()? },
    );
    given.check()?;
    stop_on_termination(monitor);
    let here = Path::new(".");
    let folder = flags
        .inputs
        .is_empty()
        .then(|| tempfile::Builder::new().prefix(".backray-view-").tempdir_in(here));
    let folder = folder.transpose().in_file(here)?;
    if let Some(folder) = &folder {
        given.scan.input =
            here.join(folder.path().file_name().unwrap_or_default()).join("simulated.h5");
        let simulation = Simulation {
            width: 384,
            rows: 48,
            angles: 480,
            center: Some(197.3),
            noise: 0.002,
            stripes: 0.02,
            zingers: 2e-4,
            pixel_size: Some(PIXEL_SIZE),
            ..Simulation::default()
        };
        simulation.write(&given.scan.input, false, monitor)?;
    }
    // The page asks for whatever a scan lacks, but it needs some frames to show.
    given
        .describe_job()
        .map(drop)
        .or_else(|error| stored_frames(&given.scan.input).map(drop).map_err(|_| error))?;

    let running = ["memory", "shard", "preview"]
        .map(|name| Some((name.to_owned(), values.get(name)?.clone())));
    let mut more: Vec<_> = running.into_iter().flatten().collect();
    more.extend((choice != "auto").then(|| ("device".into(), choice.clone().into())));
    let title = if folder.is_some() {
        "A simulated scan".into()
    } else {
        given.scan.input.display().to_string()
    };
    let front =
        Front { title, info: report::info, command: Box::new(move |job| command(job, &more)) };
    let (server, session) =
        (Server::new(port)?, Session::new(values, given, Device::open(&choice)?, front)?);
    print(server.address());
    log::info!("the page is served until Ctrl-C");
    let opener = (!no_open).then(|| server.opener().ok()).flatten();
    if !no_open && opener.as_ref().is_none_or(|file| open::that_detached(file).is_err()) {
        log::info!("no browser could be started; open that address in one");
    }
    server.serve(session, monitor);
    Ok(())
}

/// Lets SIGTERM and SIGHUP end the server as Ctrl-C does, so that it removes its files.
#[cfg(unix)]
fn stop_on_termination(monitor: &Monitor) {
    use std::sync::atomic::{AtomicBool, Ordering};

    use nix::libc::{SIG_IGN, SIGHUP, SIGTERM, c_int, sighandler_t, signal};

    static IS_ENDED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: c_int) {
        IS_ENDED.store(true, Ordering::Relaxed);
    }
    for number in [SIGTERM, SIGHUP] {
        // SAFETY: the handler only stores to an atomic. A signal that `nohup` ignores stays ignored.
        unsafe {
            if signal(number, note as extern "C" fn(c_int) as sighandler_t) == SIG_IGN {
                signal(number, SIG_IGN);
            }
        }
    }
    let monitor = monitor.clone();
    std::thread::spawn(move || {
        while !IS_ENDED.load(Ordering::Relaxed) {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        monitor.stop();
    });
}

#[cfg(not(unix))]
fn stop_on_termination(_: &Monitor) {}

/// The line for a POSIX shell that runs a job.
fn command(job: &Settings, more: &[(String, Value)]) -> String {
    // A name that starts with a dash would be taken for a flag.
    let path = |path: &Path| {
        let text = path.to_string_lossy();
        if text.starts_with('-') { format!("./{text}") } else { text.into() }
    };
    let mut words = vec![
        "backray".into(),
        "recon".into(),
        path(&job.scan.input),
        "-o".into(),
        path(&job.output),
    ];
    let overwrite = job.overwrite.then(|| ("overwrite".into(), true.into()));
    for (name, value) in job.typed().into_iter().chain(more.iter().cloned()).chain(overwrite) {
        let (flag, value) = match (&*name, value) {
            ("rings", strength) if strength == 1.0 => ("--rings".into(), true.into()),
            ("rings", strength) => ("--ring-strength".into(), strength),
            ("memory", Value::Number(bytes)) => ("--memory".into(), format!("{bytes}B").into()),
            (_, value) => (format!("--{}", name.replace('_', "-")), value),
        };
        for value in value.as_array().cloned().unwrap_or(vec![value]) {
            match value.as_str().map_or_else(|| value.to_string(), String::from) {
                _ if value.is_boolean() => words.push(flag.clone()),
                text if text.starts_with('-') => words.push(format!("{flag}={text}")),
                text => words.extend([flag.clone(), text]),
            }
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
