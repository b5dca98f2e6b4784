//! What each of the page's requests gets. They are the page's own, and no interface for others.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::http::{Reply, Request};
use super::session::Session;
use crate::io::picture::Panel;
use crate::io::volumes::{Header, tiff};
use crate::settings::Settings;
use crate::settings::names::unescape;
use crate::{Error, Result};

macro_rules! page {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}
const PAGE: &[(&str, &str)] = page![
    "index.html",
    "style.css",
    "main.mjs",
    "controls.mjs",
    "export.mjs",
    "frames.mjs",
    "levels.mjs",
    "page.mjs",
    "server.mjs",
    "stage.mjs"
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    settings: Map<String, Value>,
    /// The detector's row of a slice, or the number of a projection or a sinogram.
    index: Option<usize>,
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
            output: unescape(&asked.output),
            overwrite: asked.overwrite,
            ..settings()?
        })
    };
    let plain = |panel: Option<Panel>| panel.map(|panel| picture(&panel, json!({}), asked.side));
    Ok(match name {
        "start" => Some(Reply::json(&session.description())),
        "slice" => session.look(|live, monitor| {
            let slice = live.slice(&settings()?, asked.index, monitor)?;
            let mut facts = json!(slice);
            facts["info"] = json!(live.scan().map(session.front.info));
            Ok(Some(picture(&slice.panel, facts, asked.side)))
        })?,
        "tiff" => session.look(|live, monitor| {
            let slice = live.slice(&settings()?, asked.index, monitor)?;
            let header = Header::trial(
                [slice.panel.height(), slice.panel.width],
                slice.voxel.map(|metres| metres * 1e6),
                slice.units,
            );
            let start =
                tiff::directories(&header, 1).map_err(|error| Error::Data(error.to_string()))?;
            Ok(Some(Reply::new(
                "image/tiff",
                [start, bytemuck::cast_slice(&slice.panel.values).into()],
            )))
        })?,
        "projection" => plain(session.look(|live, _| live.projection(index))?),
        "sinogram" => plain(session.look(|live, _| live.sinogram(index))?),
        "flat" => plain(session.look(|live, _| live.flat())?),
        "export" => {
            let job = job()?;
            let text =
                toml::to_string(&job.typed()).map_err(|error| Error::Data(error.to_string()))?;
            Some(Reply::json(&json!({"command": (session.front.command)(&job), "toml": text})))
        }
        "run" | "interrupt" | "cancel" | "status" => {
            match name {
                "run" => session.run(job()?)?,
                "interrupt" => session.looking.stop(),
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
