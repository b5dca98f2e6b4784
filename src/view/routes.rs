//! What each of the page's requests gets. They are the page's own, and no interface for others.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::http::{Reply, Request};
use super::session::Session;
use crate::io::picture::Panel;
use crate::io::volumes::{Header, tiff};
use crate::pipeline::Place;
use crate::settings::Settings;
use crate::{Error, Result};

macro_rules! page {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}
const PAGE: &[(&str, &str)] = page![
    "index.html",
    "style.css",
    "controls.mjs",
    "export.mjs",
    "frames.mjs",
    "levels.mjs",
    "main.mjs",
    "page.mjs",
    "plane.mjs",
    "profile.mjs",
    "server.mjs",
    "solid.mjs",
    "space.mjs",
    "tools.mjs",
    "work.mjs"
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    settings: Map<String, Value>,
    /// The number of a plane in the whole volume, of a projection, or of a sinogram's slice.
    index: Option<usize>,
    /// Whether an upright plane is of one row, and not of one column.
    is_row: bool,
    /// The most pixels along a side of the picture. A larger one is binned.
    side: Option<usize>,
    output: String,
    overwrite: bool,
}

pub(super) fn answer(request: &Request, session: &Arc<Session>) -> Result<Reply, Reply> {
    let name = request.path.strip_prefix('/').unwrap_or_default();
    if request.method == "GET" {
        let name = if name.is_empty() { "index.html" } else { name };
        let (_, text) = PAGE.iter().find(|(own, _)| *own == name).ok_or_else(missing)?;
        let kind = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            _ => "text/javascript; charset=utf-8",
        };
        return Ok(Reply::new(kind, [text.as_bytes().into(), Vec::new()]));
    }
    let asked =
        serde_json::from_slice(&request.body).map_err(|error| Reply::refusal(400, error))?;
    let reply = act(name, &asked, session).map_err(|error| Reply::refusal(422, error))?;
    reply.ok_or_else(missing)
}

fn missing() -> Reply {
    Reply::refusal(404, "there is no such thing")
}

fn act(name: &str, asked: &Asked, session: &Arc<Session>) -> Result<Option<Reply>> {
    let (settings, index) = (|| session.settings(&asked.settings), asked.index.unwrap_or(0));
    let job = || {
        Ok::<_, Error>(Settings {
            output: session.named(&asked.output),
            overwrite: asked.overwrite,
            ..settings()?
        })
    };
    let plain = |panel: Option<Panel>| panel.map(|panel| picture(&panel, json!({}), asked.side));
    let place = Place { index: asked.index, is_changing: asked.side.is_some() };
    let slice = || {
        let settings = &settings()?;
        session.look_with(settings, |live, resources| {
            Ok((live.slice(settings, place, resources)?, live.scan().map(session.front.info)))
        })
    };
    Ok(match name {
        "start" => Some(Reply::json(&session.description())),
        "slice" => {
            let ((panel, facts), info) = slice()?;
            let mut facts = json!(facts);
            facts["info"] = json!(info);
            Some(picture(&panel, facts, asked.side))
        }
        "upright" => {
            let settings = &settings()?;
            plain(Some(session.look_with(settings, |live, resources| {
                live.upright(settings, asked.is_row.into(), place, resources)
            })?))
        }
        "volume" => {
            let settings = &settings()?;
            let (panel, grid) =
                session.look_with(settings, |live, resources| live.volume(settings, resources))?;
            Some(picture(&panel, json!({"grid": grid}), None))
        }
        "tiff" => {
            let ((panel, facts), _) = slice()?;
            let header = Header::trial(
                [panel.height(), panel.width],
                facts.voxel.map(|metres| metres * 1e6),
                facts.units,
            );
            let start =
                tiff::directories(&header, 1).map_err(|error| Error::Data(error.to_string()))?;
            Some(Reply::new("image/tiff", [start, bytemuck::cast_slice(&panel.values).into()]))
        }
        "projection" => {
            let settings = &settings().unwrap_or_else(|_| session.given.clone());
            let (panel, count) = session.look(|live, _| live.projection(settings, index))?;
            Some(picture(&panel, json!({"count": count}), asked.side))
        }
        "sinogram" => plain(session.look(|live, _| live.sinogram(index))?),
        "flat" => plain(session.look(|live, _| live.flat())?),
        "export" => {
            let job = job()?;
            let text =
                toml::to_string(&job.typed()).map_err(|error| Error::Data(error.to_string()))?;
            Some(Reply::json(&json!({"command": (session.front.command)(&job), "toml": text})))
        }
        "run" | "interrupt" | "supersede" | "cancel" | "status" => {
            match name {
                "run" => session.run(job()?)?,
                "interrupt" => session.supersede(None),
                "supersede" => session.supersede(settings().ok().as_ref()),
                "cancel" => session.job.stop(),
                _ => {}
            }
            let [slice, job] = [&session.looking, &session.job].map(|task| task.state().clone());
            Some(Reply::json(&json!({"slice": slice, "job": job})))
        }
        _ => None,
    })
}

/// The length of some JSON, that JSON, and the values as f32.
fn picture(panel: &Panel, mut facts: Value, side: Option<usize>) -> Reply {
    let factor = panel.width.max(panel.height()).div_ceil(side.unwrap_or(usize::MAX).max(1)).max(1);
    let shrunk = (factor > 1).then(|| Panel::shrunk(&panel.values, panel.width, factor));
    let sent = shrunk.as_ref().unwrap_or(panel);
    facts["shape"] = json!([panel.height(), panel.width]);
    (facts["sent"], facts["factor"]) = (json!([sent.height(), sent.width]), json!(factor));
    let mut text = facts.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');
    let start = [&(text.len() as u32).to_le_bytes()[..], &text].concat();
    Reply::new("application/octet-stream", [start, bytemuck::cast_slice(&sent.values).into()])
}
