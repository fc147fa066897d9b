//! Reads MySQL's greeting, starts TLS, and logs in.

use ring::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256};
use rsa::pkcs8::DecodePublicKey;
use rsa::rand_core::UnwrapErr;
use rsa::{Oaep, PublicKey};

use super::ed25519;
use super::packet::{END, Fields, OK, Packets};
use crate::net::errors::malformed;
use crate::net::transport::Alpn;
use crate::source::buffered_stream::BufferedStream;
use crate::source::context::FetchContext;
use crate::source::database::Login;
use crate::source::optional_login::LoginError;
use crate::support::failure::{FetchErrorKind, Fetched};

// The login methods that probeshim speaks.
const NATIVE: &[u8] = b"mysql_native_password";
const CACHING_SHA2: &[u8] = b"caching_sha2_password";
const SHA2: &[u8] = b"sha256_password";
const CLEAR: &[u8] = b"mysql_clear_password";
const ED25519: &[u8] = b"client_ed25519";

/// What the client says that it supports: long passwords, protocol 4.1, transactions, that
/// protocol's form of login, and login methods by name.
const CAPABILITIES: u32 = 0x1 | 0x200 | 0x2000 | 0x8000 | 0x8_0000;
const WITH_DATABASE: u32 = 0x8;
const WITH_TLS: u32 = 0x800;
/// The number of the character set that the client asks for.
const UTF8MB4: u8 = 45;
const PROTOCOL_VERSION: u64 = 10;
const NONCE_LENGTH: usize = 20;
/// From the server: it had the password cached, and its OK follows.
const FAST_LOGIN_DONE: u8 = 3;
/// From the server: its cache is cold, as after each restart, so it needs the password itself.
const FULL_LOGIN_NEEDED: u8 = 4;
/// How `sha256_password` asks for the server's RSA key.
const SHA2_KEY_REQUEST: u8 = 1;
/// How `caching_sha2_password` asks for it.
const CACHING_SHA2_KEY_REQUEST: u8 = 2;
/// The largest packet of a login is an RSA key. Parts of one are copied outside the memory budget.
const MAX_LOGIN_PACKET: usize = 16 << 10;
/// Opens a packet in which a login method has more to say.
const MORE: u8 = 0x01;
/// No login takes more packets than this.
const MAX_STEPS: usize = 8;
/// The errors that refuse an account: access denied (1045, 1698), its method is not loaded (1524), its
/// password has expired (1820, 1862), it needs TLS (3159), it is at a limit of its own (1203, 1226),
/// or it is locked (the rest).
const ACCOUNT_ERRORS: [u16; 12] =
    [1045, 1698, 1524, 1820, 1862, 3159, 1203, 1226, 3118, 3955, 4150, 4151];

/// The first packet, in which the server introduces itself.
pub(crate) struct Greeting {
    pub is_mariadb: bool,
    offers_tls: bool,
    /// The login method to try first.
    method: Vec<u8>,
    /// Random bytes that the password's hash is mixed with.
    nonce: Vec<u8>,
}

impl Greeting {
    pub(crate) fn parse(mut fields: Fields) -> Fetched<Self> {
        if fields.number(1)? != PROTOCOL_VERSION {
            return Err(malformed("it is not MySQL's greeting"));
        }
        let is_mariadb = memchr::memmem::find(fields.text(), b"MariaDB").is_some();
        let _connection_id = fields.take(4)?;
        let mut nonce = fields.take(8)?.to_vec();
        let _filler = fields.take(1)?;
        let offers_tls = fields.number(2)? as u32 & WITH_TLS != 0;
        // An old server's greeting ends here, with a short nonce and no method.
        if let Ok(details) = fields.take(16) {
            // The sixth byte is the length of the whole nonce, with a NUL after it.
            let whole_length = usize::from(details[5]).max(NONCE_LENGTH + 1);
            nonce.extend(fields.take(whole_length - nonce.len()).unwrap_or_default());
            nonce.truncate(NONCE_LENGTH);
        }
        let method = if fields.text() == CACHING_SHA2 { CACHING_SHA2 } else { NATIVE }.into();
        Ok(Self { is_mariadb, offers_tls, method, nonce })
    }
}

/// Switches to TLS if the source asks for it.
pub(crate) async fn start_tls(
    mut packets: Packets,
    greeting: &Greeting,
    login: &Login,
    context: &FetchContext,
) -> Fetched<Packets> {
    let Some(tls) = &login.endpoint.tls else {
        return Ok(packets);
    };
    if !greeting.offers_tls {
        return Err(FetchErrorKind::Tls.because("the server does not offer TLS"));
    }
    packets.send(&client_capabilities(login)).await;
    let plain = packets.stream.into_connection();
    let secured = context.transport.start_tls(plain, tls, &login.endpoint.address, Alpn::None);
    Ok(Packets { stream: BufferedStream::new(secured.await?, context), sequence: packets.sequence })
}

/// Logs in, with whichever method the server asks for.
pub(crate) async fn log_in(
    packets: &mut Packets,
    greeting: &Greeting,
    login: &Login,
) -> Result<(), LoginError> {
    match answer_requests(packets, greeting, login).await {
        Err(LoginError::Other(error))
            if packets.last_error_code().is_some_and(|code| ACCOUNT_ERRORS.contains(&code)) =>
        {
            Err(LoginError::Refused(error))
        }
        result => result,
    }
}

/// Answers each of the server's requests, until it accepts the login or sends an error.
async fn answer_requests(
    packets: &mut Packets,
    greeting: &Greeting,
    login: &Login,
) -> Result<(), LoginError> {
    let password = login.password.as_deref().unwrap_or_default().as_bytes();
    let is_private = login.endpoint.tls.is_some() || login.endpoint.socket.is_some();
    let in_the_clear = [password, b"\0"].concat();
    let mut method = greeting.method.clone();
    let mut nonce = greeting.nonce.clone();
    // What each method sends first. The password itself goes only over TLS or a Unix socket.
    let first_answer = |method: &[u8], nonce: &[u8]| match method {
        ED25519 => Ok(ed25519::sign(password, nonce)),
        SHA2 if password.is_empty() => Ok(vec![0]),
        _ if password.is_empty() => Ok(Vec::new()),
        NATIVE => Ok(scramble(&SHA1, password, |hashed| [nonce, hashed].concat())),
        CACHING_SHA2 => Ok(scramble(&SHA256, password, |hashed| [hashed, nonce].concat())),
        SHA2 if login.endpoint.tls.is_none() => Ok(vec![SHA2_KEY_REQUEST]),
        SHA2 | CLEAR if is_private => Ok(in_the_clear.clone()),
        _ => Err(LoginError::Refused(malformed(&format!(
            "it asks for {}, which probeshim lacks or would send only over TLS",
            String::from_utf8_lossy(method)
        )))),
    };
    packets.send(&login_packet(login, &method, &first_answer(&method, &nonce)?)).await;
    for _ in 0..MAX_STEPS {
        let mut fields = packets.receive().await?;
        if fields.0.len() > MAX_LOGIN_PACKET {
            break;
        }
        let answer = match (fields.number(1)? as u8, fields.0) {
            (OK, _) => return Ok(()),
            // The server asks for another login method, and gives a new nonce.
            (END, _) => {
                method = fields.text().into();
                let length = if method == ED25519 { ed25519::NONCE_LENGTH } else { NONCE_LENGTH };
                nonce = fields.0.iter().take(length).copied().collect();
                first_answer(&method, &nonce)?
            }
            (MORE, [FAST_LOGIN_DONE]) => continue,
            (MORE, [FULL_LOGIN_NEEDED]) if is_private => in_the_clear.clone(),
            (MORE, [FULL_LOGIN_NEEDED]) => vec![CACHING_SHA2_KEY_REQUEST],
            (MORE, key) => encrypt(&in_the_clear, &nonce, key)
                .ok_or_else(|| malformed("its RSA key is bad, or too small for the password"))?,
            _ => break,
        };
        packets.send(&answer).await;
    }
    Err(malformed("a bad answer to the login").into())
}

/// Begins a login that names no method, and reads the server's request for one. The caller then
/// hangs up, which MariaDB does not log at this point.
pub(crate) async fn begin_and_abandon(packets: &mut Packets, login: &Login) {
    packets.send(&login_packet(login, b"", b"")).await;
    _ = packets.receive().await;
}

/// The client's reply to the greeting: the user, the method's first `answer`, and the database.
fn login_packet(login: &Login, method: &[u8], answer: &[u8]) -> Vec<u8> {
    let text = |text: &str| [text.as_bytes(), b"\0"].concat();
    let user = text(login.user.as_deref().unwrap_or("probeshim"));
    let database = login.database.as_deref().map(text).unwrap_or_default();
    [
        &client_capabilities(login),
        &user,
        &[answer.len() as u8][..],
        answer,
        &database,
        method,
        b"\0",
    ]
    .concat()
}

/// The 32 bytes that say what the client supports. They are the request for TLS, and also the start
/// of the login.
fn client_capabilities(login: &Login) -> Vec<u8> {
    let capabilities = CAPABILITIES
        | login.database.as_ref().map_or(0, |_| WITH_DATABASE)
        | login.endpoint.tls.as_ref().map_or(0, |_| WITH_TLS);
    let largest_packet = 1_u32 << 24;
    [&capabilities.to_le_bytes()[..], &largest_packet.to_le_bytes(), &[UTF8MB4], &[0; 23]].concat()
}

/// Proves that the client knows the password without sending it. `with_nonce` joins the double hash
/// and the nonce, in the order that the method wants.
fn scramble(
    with: &'static Algorithm,
    password: &[u8],
    with_nonce: impl Fn(&[u8]) -> Vec<u8>,
) -> Vec<u8> {
    let hash = |bytes: &[u8]| digest::digest(with, bytes);
    let once = hash(password);
    let twice = hash(once.as_ref());
    let salted = hash(&with_nonce(twice.as_ref()));
    mask(once.as_ref(), salted.as_ref())
}

/// Encrypts the password with the server's RSA `key`, which is in PEM.
fn encrypt(password: &[u8], nonce: &[u8], key: &[u8]) -> Option<Vec<u8>> {
    let pem = str::from_utf8(key).ok()?.trim_matches(['\0', '\n']);
    let key = PublicKey::from_public_key_pem(pem).ok()?;
    let mut random = UnwrapErr(getrandom::SysRng);
    key.encrypt(&mut random, Oaep::<sha1::Sha1>::new(), &mask(password, nonce)).ok()
}

/// XORs `bytes` with `with`, which is repeated as needed.
fn mask(bytes: &[u8], with: &[u8]) -> Vec<u8> {
    bytes.iter().zip(with.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}
