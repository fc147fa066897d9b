//! Logs in with SCRAM-SHA-256 (RFC 5802). The postgres-protocol crate can too, but derives the
//! costly key anew for every login.

use std::num::NonZeroU32;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use parking_lot::Mutex;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use ring::{digest, hmac, pbkdf2};

use super::message::{ServerError, receive, send};
use crate::net::errors::{malformed, protocol_error};
use crate::net::worker::Worker;
use crate::source::buffered_stream::BufferedStream;
use crate::source::optional_login::LoginError;
use crate::support::failure::Fetched;
use crate::support::text::excerpt;

/// The most rounds of hashing that a server may ask for, which is about a second of work.
/// PostgreSQL asks for 4,096.
const MAX_ROUNDS: u32 = 4_000_000;

/// The password after salting and hashing.
type Key = [u8; digest::SHA256_OUTPUT_LEN];

/// The key that was derived last. It stays valid until the server's salt changes.
#[derive(Default)]
pub(crate) struct Cache(Arc<Mutex<Option<(Salt, Key)>>>);

/// How the server wants the password hashed.
#[derive(Clone, PartialEq)]
struct Salt {
    bytes: Vec<u8>,
    rounds: NonZeroU32,
}

/// Proves that the client knows the password, and has the server prove that it does too.
pub(crate) async fn log_in(
    stream: &mut BufferedStream,
    password: &str,
    cache: &Cache,
    worker: &Worker,
) -> Result<(), LoginError> {
    let mut nonce = [0; 18];
    getrandom::fill(&mut nonce).map_err(protocol_error)?;
    let nonce = BASE64.encode(nonce);
    // The server takes the user's name from the start of the session.
    let first = format!("n=,r={nonce}");
    let opening = format!("n,,{first}");
    send(stream, |out| frontend::sasl_initial_response("SCRAM-SHA-256", opening.as_bytes(), out))
        .await?;
    let challenge = match receive(stream).await? {
        Message::AuthenticationSaslContinue(body) => excerpt(body.data()),
        other => return Err(unexpected(other)),
    };
    let (both_nonces, salt) = parse_challenge(&challenge)
        .filter(|(both, _)| both.starts_with(&nonce))
        .ok_or_else(|| malformed("a bad SCRAM challenge"))?;
    let key = cache.key_for(password, salt, worker).await?;

    // `biws` is the `n,,` above in base64, which says that there is no channel binding.
    let answer = format!("c=biws,r={both_nonces}");
    let (proof, signature) = prove(&key, &format!("{first},{challenge},{answer}"));
    send(stream, |out| frontend::sasl_response(format!("{answer},p={proof}").as_bytes(), out))
        .await?;
    match receive(stream).await? {
        Message::AuthenticationSaslFinal(last) if last.data() == signature.as_bytes() => Ok(()),
        other => Err(unexpected(other)),
    }
}

impl Cache {
    /// The key for `password` and `salt`: from the cache, or else derived on the `worker`.
    async fn key_for(&self, password: &str, salt: Salt, worker: &Worker) -> Fetched<Key> {
        if let Some((_, key)) = self.0.lock().as_ref().filter(|(known, _)| *known == salt) {
            return Ok(*key);
        }
        // Like the server, take a password that SASLprep refuses as it is.
        let password = stringprep::saslprep(password).map_or(password.into(), String::from);
        let cache = self.0.clone();
        // The worker stores it, so that work which outlasts one fetch serves the next.
        let derive = move || {
            let mut key = Key::default();
            pbkdf2::derive(
                pbkdf2::PBKDF2_HMAC_SHA256,
                salt.rounds,
                &salt.bytes,
                password.as_bytes(),
                &mut key,
            );
            *cache.lock() = Some((salt, key));
            Ok(key)
        };
        worker.run(derive).await
    }
}

/// Reads `r=NONCES,s=SALT,i=ROUNDS`. The nonces are the client's, followed by the server's.
fn parse_challenge(challenge: &str) -> Option<(&str, Salt)> {
    let attribute = |name| challenge.split(',').find_map(|part| part.strip_prefix(name));
    let rounds = attribute("i=")?.parse().ok().filter(|it: &NonZeroU32| it.get() <= MAX_ROUNDS)?;
    Some((attribute("r=")?, Salt { bytes: BASE64.decode(attribute("s=")?).ok()?, rounds }))
}

/// Returns the client's proof, and the last message to expect from a server that knows the password
/// too.
fn prove(key: &Key, transcript: &str) -> (String, String) {
    let sign = |key: &[u8], text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
    };
    let client_key = sign(key, "Client Key");
    let mask = sign(digest::digest(&digest::SHA256, client_key.as_ref()).as_ref(), transcript);
    let proof: Vec<_> = client_key.as_ref().iter().zip(mask.as_ref()).map(|(a, b)| a ^ b).collect();
    let signature = sign(sign(key, "Server Key").as_ref(), transcript);
    (BASE64.encode(proof), format!("v={}", BASE64.encode(signature)))
}

/// The error for a message that is not the next step of the login.
fn unexpected(message: Message) -> LoginError {
    match message {
        Message::ErrorResponse(body) => match ServerError::parse(body) {
            Ok(refusal) => refusal.into(),
            Err(unreadable) => unreadable.into(),
        },
        _ => malformed("the server does not prove that it knows the password").into(),
    }
}
