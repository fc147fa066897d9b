//! MySQL's greeting and login.

use ring::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1, SHA256};
use rsa::pkcs8::DecodePublicKey;
use rsa::rand_core::UnwrapErr;
use rsa::{Oaep, PublicKey};

use super::packet::{END, Fields, OK, Packets};
use crate::net::errors::malformed;
use crate::net::transport::Speech;
use crate::source::Session;
use crate::source::database::Login;
use crate::source::wire::Wire;
use crate::support::failure::{FetchErrorKind, Fetched};

const NATIVE: &[u8] = b"mysql_native_password";
const CACHING_SHA2: &[u8] = b"caching_sha2_password";
const SHA2: &[u8] = b"sha256_password";
const CLEAR: &[u8] = b"mysql_clear_password";

/// Long passwords, protocol 4.1, transactions, its form of login, and login methods by name.
const CAPABILITIES: u32 = 0x1 | 0x200 | 0x2000 | 0x8000 | 0x8_0000;
const WITH_DATABASE: u32 = 0x8;
const WITH_TLS: u32 = 0x800;
const UTF8MB4: u8 = 45;
/// Opens a packet in which a login method has more to say.
const MORE: u8 = 0x01;
/// No login takes more packets than this.
const MAX_STEPS: usize = 8;

pub struct Greeting {
    pub is_mariadb: bool,
    offers_tls: bool,
    method: Vec<u8>,
    nonce: Vec<u8>,
}

impl Greeting {
    pub fn parse(mut fields: Fields) -> Fetched<Self> {
        if fields.number(1)? != 10 {
            return Err(malformed("it is not MySQL's greeting"));
        }
        let is_mariadb = memchr::memmem::find(fields.text(), b"MariaDB").is_some();
        let mut nonce = fields.take(13)?[4..12].to_vec();
        let offers_tls = fields.number(2)? as u32 & WITH_TLS != 0;
        // An old server's greeting ends here, with a short nonce and no method.
        let rest_of_nonce = fields.take(16).map_or(0, |it| usize::from(it[5]).max(21) - 8);
        nonce.extend(fields.take(rest_of_nonce).unwrap_or_default().iter().take(12));
        let method = if fields.text() == CACHING_SHA2 { CACHING_SHA2 } else { NATIVE }.into();
        Ok(Self { is_mariadb, offers_tls, method, nonce })
    }
}

/// Switches to TLS if the source asks for it.
pub async fn secure(
    mut packets: Packets,
    greeting: &Greeting,
    login: &Login,
    session: &Session,
) -> Fetched<Packets> {
    let Some(tls) = &login.endpoint.tls else {
        return Ok(packets);
    };
    if !greeting.offers_tls {
        return Err(FetchErrorKind::Tls.because("the server does not offer TLS"));
    }
    packets.send(&opening(login)).await;
    let (plain, address) = (packets.wire.into_connection(), &login.endpoint.address);
    let secured = session.transport.secure(plain, tls, address, Speech::Other);
    Ok(Packets { wire: Wire::new(secured.await?, session), sequence: packets.sequence })
}

pub async fn log_in(packets: &mut Packets, greeting: &Greeting, login: &Login) -> Fetched<()> {
    let password = login.password.as_deref().unwrap_or_default().as_bytes();
    let is_private = login.endpoint.tls.is_some() || login.endpoint.socket.is_some();
    let in_the_clear = [password, b"\0"].concat();
    let (mut method, mut nonce) = (greeting.method.clone(), greeting.nonce.clone());
    let first_answer = |method: &[u8], nonce: &[u8]| match method {
        SHA2 if password.is_empty() => Ok(vec![0]),
        _ if password.is_empty() => Ok(Vec::new()),
        NATIVE => Ok(scramble(&SHA1, password, |hashed| [nonce, hashed].concat())),
        CACHING_SHA2 => Ok(scramble(&SHA256, password, |hashed| [hashed, nonce].concat())),
        SHA2 if login.endpoint.tls.is_none() => Ok(vec![1]),
        SHA2 | CLEAR if is_private => Ok(in_the_clear.clone()),
        _ => Err(malformed(&format!(
            "it asks for {}, which probeshim lacks or would send only over TLS",
            String::from_utf8_lossy(method)
        ))),
    };
    packets.send(&response(login, &method, &first_answer(&method, &nonce)?)).await;
    for _ in 0..MAX_STEPS {
        let mut fields = packets.receive().await?;
        let answer = match (fields.number(1)? as u8, fields.0) {
            (OK, _) => return Ok(()),
            (END, _) => {
                method = fields.text().into();
                nonce = fields.0.iter().take(20).copied().collect();
                first_answer(&method, &nonce)?
            }
            // The server had the password cached, and its OK follows.
            (MORE, [3]) => continue,
            // Its cache is cold, as after each restart, so it needs the password itself.
            (MORE, [4]) if is_private => in_the_clear.clone(),
            (MORE, [4]) => vec![2],
            (MORE, key) => encrypt(&in_the_clear, &nonce, key)
                .ok_or_else(|| malformed("its RSA key is bad, or too small for the password"))?,
            _ => break,
        };
        packets.send(&answer).await;
    }
    Err(malformed("a bad answer to the login"))
}

/// Names no method, and reads the server's request for one. The caller then hangs up.
pub async fn begin_only(packets: &mut Packets, login: &Login) {
    packets.send(&response(login, b"", b"")).await;
    _ = packets.receive().await;
}

/// The client's reply to the greeting.
fn response(login: &Login, method: &[u8], answer: &[u8]) -> Vec<u8> {
    let text = |text: &str| [text.as_bytes(), b"\0"].concat();
    let user = text(login.user.as_deref().unwrap_or("probeshim"));
    let database = login.database.as_deref().map(text).unwrap_or_default();
    [&opening(login), &user, &[answer.len() as u8][..], answer, &database, method, b"\0"].concat()
}

/// How both the request for TLS and the login begin.
fn opening(login: &Login) -> Vec<u8> {
    let capabilities = CAPABILITIES
        | login.database.as_ref().map_or(0, |_| WITH_DATABASE)
        | login.endpoint.tls.as_ref().map_or(0, |_| WITH_TLS);
    let largest_packet = 1_u32 << 24;
    [&capabilities.to_le_bytes()[..], &largest_packet.to_le_bytes(), &[UTF8MB4], &[0; 23]].concat()
}

/// The password's hash, masked by the hash of its double hash `with_nonce`.
fn scramble(
    with: &'static Algorithm,
    password: &[u8],
    with_nonce: impl Fn(&[u8]) -> Vec<u8>,
) -> Vec<u8> {
    let hash = |bytes: &[u8]| digest::digest(with, bytes);
    let once = hash(password);
    mask(once.as_ref(), hash(&with_nonce(hash(once.as_ref()).as_ref())).as_ref())
}

fn encrypt(password: &[u8], nonce: &[u8], key: &[u8]) -> Option<Vec<u8>> {
    let pem = str::from_utf8(key).ok()?.trim_matches(['\0', '\n']);
    let (key, mut random) =
        (PublicKey::from_public_key_pem(pem).ok()?, UnwrapErr(getrandom::SysRng));
    key.encrypt(&mut random, Oaep::<sha1::Sha1>::new(), &mask(password, nonce)).ok()
}

fn mask(bytes: &[u8], with: &[u8]) -> Vec<u8> {
    bytes.iter().zip(with.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}
