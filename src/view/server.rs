//! Listens on the loopback address, with a thread for each request.

use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use super::door::Door;
use super::http::{Reply, Request};
use super::routes::answer;
use super::session::Session;
use crate::{Error, Monitor, Result};

const MOST_REQUESTS: usize = 64;
/// How long a request may fall silent, and a reply be left unread.
const PATIENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(60)];

pub(crate) struct Server {
    listener: TcpListener,
    port: u16,
    door: Door,
}

impl Server {
    /// With a `port` of 0, the system chooses one.
    pub(crate) fn new(port: u16) -> Result<Self> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .and_then(|own| Ok((own.local_addr()?.port(), own)));
        let (port, listener) =
            bound.map_err(|error| Error::Data(format!("port {port} cannot be used: {error}")))?;
        Ok(Self { listener, port, door: Door::new(port)? })
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.door.token)
    }

    /// Serves until the monitor is stopped.
    pub(crate) fn serve(self, session: Session, monitor: &Monitor) {
        let (session, door, port) = (Arc::new(session), Arc::new(self.door), self.port);
        thread::scope(|scope| {
            scope.spawn(|| {
                while monitor.check().is_ok() {
                    thread::sleep(Duration::from_millis(100));
                }
                // Only a connection ends the wait for one.
                TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            });
            for stream in self.listener.incoming().take_while(|_| monitor.check().is_ok()).flatten()
            {
                if Arc::strong_count(&door) <= MOST_REQUESTS {
                    let (session, door) = (session.clone(), door.clone());
                    let _ =
                        thread::Builder::new().spawn(move || converse(&stream, &door, &session));
                }
            }
        });
        session.close();
    }
}

fn converse(stream: &TcpStream, door: &Door, session: &Arc<Session>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE[0]))?;
    stream.set_write_timeout(Some(PATIENCE[1]))?;
    stream.set_nodelay(true)?;
    let admitted = |request: Request| {
        door.admit(&request)?;
        let mut reply = answer(&request, session)?;
        reply.cookie = (request.path == "/").then(|| door.cookie());
        Ok::<_, Reply>(reply)
    };
    Request::read(stream).and_then(admitted).unwrap_or_else(|refusal| refusal).send(stream)?;
    // Closing with a request half read could lose the refusal on its way.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut io::Read::take(stream, 1 << 20), &mut io::sink()).map(drop)
}
