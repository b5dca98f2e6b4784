//! One request and one reply on each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

/// The most bytes in a request's headers, and in its body.
const MOST_BYTES: u64 = 64 << 10;
/// The page may load nothing from elsewhere, and no other page may hold it.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'";

pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    pub(super) query: String,
    headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
}

pub(super) struct Reply {
    status: u16,
    kind: &'static str,
    parts: [Vec<u8>; 2],
    pub(super) cookie: Option<String>,
}

impl Request {
    pub(super) fn read(stream: &TcpStream) -> Result<Self, Reply> {
        let (bad, long) = (
            || Reply::refusal(400, "that is no HTTP request"),
            || Reply::refusal(413, "the request is over 64 KiB"),
        );
        let (mut reader, mut head) = (BufReader::new(stream).take(MOST_BYTES), Vec::new());
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head).map_err(|_| bad())? == 0 {
                return Err(if reader.limit() == 0 { long() } else { bad() });
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 96];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(|_| bad())?;
        let (method, target) = parsed.method.zip(parsed.path).ok_or_else(bad)?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let text = |own: &httparse::Header<'_>| {
            (own.name.to_lowercase(), String::from_utf8_lossy(own.value).into())
        };
        let headers = parsed.headers.iter().map(text).collect();
        let mut request = Self {
            method: method.into(),
            path: path.into(),
            query: query.into(),
            headers,
            body: Vec::new(),
        };
        let length = request.header("content-length").next().unwrap_or("0").parse::<u64>();
        reader.set_limit(length.ok().filter(|&length| length <= MOST_BYTES).ok_or_else(long)?);
        reader.read_to_end(&mut request.body).map_err(|_| bad())?;
        Ok(request)
    }

    /// Every value of a header, whose name is in lower case.
    pub(super) fn header(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

impl Reply {
    pub(super) fn new(kind: &'static str, parts: [Vec<u8>; 2]) -> Self {
        Self { status: 200, kind, parts, cookie: None }
    }

    pub(super) fn json(value: &Value) -> Self {
        Self::new("application/json", [value.to_string().into(), Vec::new()])
    }

    pub(super) fn refusal(status: u16, text: impl ToString) -> Self {
        Self { status, ..Self::json(&json!({"error": text.to_string()})) }
    }

    pub(super) fn send(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self { status, kind, parts, cookie } = self;
        let cookie = cookie
            .as_ref()
            .map(|cookie| format!("Set-Cookie: {cookie}; HttpOnly; SameSite=Strict; Path=/\r\n"));
        let head = format!(
            "HTTP/1.1 {status} {}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\
             Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nReferrer-Policy: same-origin\r\n\
             Cross-Origin-Resource-Policy: same-origin\r\nContent-Security-Policy: {POLICY}\r\n{}\r\n",
            if *status == 200 { "OK" } else { "Refused" },
            parts[0].len() + parts[1].len(),
            cookie.unwrap_or_default()
        );
        [head.as_bytes(), &parts[0], &parts[1]].iter().try_for_each(|part| stream.write_all(part))
    }
}
