//! Lets in only the page that has the token, and only by this machine's own names.

use super::http::{Reply, Request};
use crate::{Error, Result};

pub(super) struct Auth {
    pub(super) token: String,
    /// A browser shares cookies between ports, so each server has its own name for one.
    name: String,
}

impl Auth {
    pub(super) fn new(port: u16) -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::Data(format!("no random token can be had: {error}")))?;
        Ok(Self {
            token: format!("{:032x}", u128::from_le_bytes(bytes)),
            name: format!("backray-{port}"),
        })
    }

    pub(super) fn cookie(&self) -> String {
        format!("{}={}", self.name, self.token)
    }

    pub(super) fn admit(&self, request: &Request) -> Result<(), Reply> {
        // A tunnel may have another port at its near end.
        let is_own = |host: &str| {
            let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
            ["127.0.0.1", "localhost", "[::1]"].contains(&name.map_or(host, |(name, _)| name))
        };
        let host = match Vec::from_iter(request.header("host"))[..] {
            [host] if is_own(host) => host,
            _ => return Err(Reply::refusal(403, "the Host is not this machine")),
        };
        if request.header("origin").any(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(Reply::refusal(403, "the request comes from another page"));
        }
        let cookies = request.header("cookie").flat_map(|all| all.split(';'));
        let pairs =
            request.query.split('&').chain(cookies).filter_map(|pair| pair.trim().split_once('='));
        let mut offered = pairs.filter(|(name, _)| *name == "token" || *name == self.name);
        if offered.any(|(_, token)| self.is_token(token)) {
            Ok(())
        } else {
            Err(Reply::refusal(403, "open the whole address that backray printed, with its token"))
        }
    }

    /// It takes as long whichever letter is wrong.
    fn is_token(&self, offered: &str) -> bool {
        let unlike = offered.bytes().zip(self.token.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
        offered.len() == self.token.len() && unlike == 0
    }
}
