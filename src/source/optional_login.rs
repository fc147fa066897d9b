//! The key `optionalLogin`, with which a check goes on without its login if the server refuses it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::database::Login;
use super::reader::Reader;
use crate::support::failure::{FetchError, Fetched};
use crate::yaml::field::Read;
use crate::yaml::settings::Shape::Flag;
use crate::yaml::settings::{Setting, setting};

pub(crate) const OPTIONAL_LOGIN: Setting = setting(
    "optionalLogin",
    Flag,
    "If the server refuses the login, run the check without credentials.",
)
.or("false");

/// How long a refused login is left untried, since the server logs and counts each refusal.
const PAUSE: Duration = Duration::from_secs(60);

/// Why a login failed.
pub(crate) enum LoginError {
    /// The server is at work, but does not take these credentials.
    Refused(FetchError),
    /// Anything else, such as a server that is full or a connection that breaks.
    Other(FetchError),
}

impl From<FetchError> for LoginError {
    fn from(error: FetchError) -> Self {
        Self::Other(error)
    }
}

/// Decides whether a failed login fails the fetch, and whether the next fetch tries it again.
pub(crate) struct LoginPolicy {
    is_optional: bool,
    /// The server's address, for the log.
    server: String,
    /// When the optional login was last refused. `None` once it has worked.
    refused_at: Mutex<Option<Instant>>,
}

impl LoginPolicy {
    pub(crate) fn read(reader: &Reader, login: &Login) -> Read<Self> {
        let is_optional = reader.flag(OPTIONAL_LOGIN.key)?;
        if is_optional && login.query.is_some() {
            return reader
                .field
                .require(OPTIONAL_LOGIN.key)?
                .refuse("a query needs its login; remove optionalLogin or query");
        }
        Ok(Self { is_optional, server: reader.display_text.clone(), refused_at: Mutex::default() })
    }

    /// Whether this fetch is to ask without the login.
    pub(crate) fn is_paused(&self) -> bool {
        self.refused_at.lock().is_some_and(|refused_at| refused_at.elapsed() < PAUSE)
    }

    /// Takes the result of a login, and returns whether the client is logged in.
    pub(crate) fn judge(&self, attempt: Result<bool, LoginError>) -> Fetched<bool> {
        match attempt {
            Ok(false) => Ok(false),
            Ok(true) => {
                *self.refused_at.lock() = None;
                Ok(true)
            }
            Err(LoginError::Refused(_)) if self.is_optional => {
                let is_first = self.refused_at.lock().replace(Instant::now()).is_none();
                if is_first {
                    warn!(
                        server = %self.server,
                        "the server does not take the optional login, so the check asks without one; was the password changed?"
                    );
                }
                Ok(false)
            }
            Err(LoginError::Refused(error) | LoginError::Other(error)) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::database::declined;

    #[tokio::test(start_paused = true)]
    async fn a_refused_login_is_tried_again_after_a_pause() {
        let policy =
            LoginPolicy { is_optional: true, server: "db".into(), refused_at: Mutex::default() };
        assert!(policy.judge(Err(LoginError::Other(declined("full")))).is_err());
        assert!(!policy.is_paused());
        assert!(!policy.judge(Err(LoginError::Refused(declined("denied")))).unwrap());
        assert!(policy.is_paused());
        tokio::time::advance(PAUSE).await;
        assert!(!policy.is_paused());
    }
}
