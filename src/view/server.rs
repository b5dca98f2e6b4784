//! Listens on the loopback address, with a thread for each request.

use std::collections::VecDeque;
use std::io::Write;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use super::auth::Auth;
use super::http::Request;
use super::routes::answer;
use super::session::Session;
use crate::{Error, Monitor, Result};

/// Of the connections that have shown no token yet, the oldest is closed to make room for another.
const MOST_UNKNOWN: usize = 64;
/// How long a request may fall silent, and a reply be left unread.
const PATIENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(60)];

pub(crate) struct Server {
    listener: TcpListener,
    port: u16,
    auth: Auth,
}

impl Server {
    /// With a `port` of 0, the system chooses one.
    pub(crate) fn new(port: u16) -> Result<Self> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .and_then(|own| Ok((own.local_addr()?.port(), own)));
        let (port, listener) =
            bound.map_err(|error| Error::Data(format!("port {port} cannot be used: {error}")))?;
        Ok(Self { listener, port, auth: Auth::new(port)? })
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.auth.token)
    }

    /// A file that leads a browser to the page, and that only this user can read. Every user can
    /// read a browser's command line, so the address itself must not be there.
    pub(crate) fn opener(&self) -> io::Result<tempfile::TempPath> {
        let mut file =
            tempfile::Builder::new().prefix("backray-view-").suffix(".html").tempfile()?;
        let address = self.address();
        write!(
            file,
            "<!doctype html><meta http-equiv=refresh content=\"0;url={address}\"><a href=\"{address}\">backray</a>"
        )?;
        Ok(file.into_temp_path())
    }

    /// Serves until the monitor is stopped.
    pub(crate) fn serve(self, session: Session, monitor: &Monitor) {
        let (session, auth, port) = (Arc::new(session), Arc::new(self.auth), self.port);
        thread::scope(|scope| {
            scope.spawn(|| {
                while monitor.check().is_ok() {
                    thread::sleep(Duration::from_millis(100));
                }
                // Only a connection ends the wait for one.
                TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            });
            let mut unknown = VecDeque::<Weak<TcpStream>>::new();
            for stream in self.listener.incoming().take_while(|_| monitor.check().is_ok()).flatten()
            {
                unknown.retain(|stream| stream.strong_count() > 0);
                if unknown.len() >= MOST_UNKNOWN
                    && let Some(oldest) = unknown.pop_front().and_then(|stream| stream.upgrade())
                {
                    let _ = oldest.shutdown(Shutdown::Both);
                }
                let stream = Arc::new(stream);
                unknown.push_back(Arc::downgrade(&stream));
                let (session, auth) = (session.clone(), auth.clone());
                let _ = thread::Builder::new().spawn(move || converse(stream, &auth, &session));
            }
        });
        session.close();
    }
}

fn converse(mut stream: Arc<TcpStream>, auth: &Auth, session: &Arc<Session>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE[0]))?;
    stream.set_write_timeout(Some(PATIENCE[1]))?;
    stream.set_nodelay(true)?;
    // Browsers open connections ahead, and would show a refusal as the answer to their next request.
    if stream.peek(&mut [0])? == 0 {
        return Ok(());
    }
    let admitted =
        Request::read(&stream).and_then(|request| auth.admit(&request).map(|()| request));
    if admitted.is_ok() {
        // The listener's weak handle dies with the first one, so this connection is never closed for room.
        stream = Arc::new(stream.try_clone()?);
    }
    let reply = admitted.and_then(|request| {
        let mut reply = answer(&request, session)?;
        reply.cookie = (request.path == "/").then(|| auth.cookie());
        Ok(reply)
    });
    reply.unwrap_or_else(|refusal| refusal).send(&stream)?;
    // Closing with a request half read could lose the refusal on its way.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut io::Read::take(&*stream, 1 << 20), &mut io::sink()).map(drop)
}
