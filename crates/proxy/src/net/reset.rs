//! Passes a host's reset on to the client, after hyper has taken over both connections.
//!
//! hyper would close the client's connection in the ordinary way. Clients report that as another error, and
//! may not retry it.

use std::error::Error;
use std::io;
use std::iter::successors;

use tokio::net::TcpStream;

/// A second handle on a client's connection, which stays open until this is dropped.
#[derive(Default)]
pub(crate) struct Resetter(Option<std::net::TcpStream>);

impl Resetter {
    pub fn attach(client: TcpStream) -> io::Result<(TcpStream, Self)> {
        let client = client.into_std()?;
        let resetter = Self(client.try_clone().ok());
        Ok((TcpStream::from_std(client)?, resetter))
    }

    /// Resets the connection if a reset caused `error`.
    pub fn pass_on(self, error: &(dyn Error + 'static)) {
        if is_reset(error)
            && let Some(Ok(client)) = self.0.map(TcpStream::from_std)
        {
            _ = client.set_zero_linger();
        }
    }
}

pub(crate) fn is_reset(error: &(dyn Error + 'static)) -> bool {
    successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::ConnectionReset)
}
