//! A page on this machine that shows a slice, and computes it again as its settings change.

mod auth;
mod controls;
mod http;
mod routes;
mod server;
mod session;
mod task;

pub(crate) use server::Server;
pub(crate) use session::{Front, Session};
