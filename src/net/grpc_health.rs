//! The messages of `grpc.health.v1`, and gRPC's framing of them. Pure.

use prost::Message;

/// The path of the `Check` method.
pub(crate) const CHECK: &str = "/grpc.health.v1.Health/Check";
/// The values of [`HealthCheckResponse::status`].
pub(crate) const SERVING: i32 = 1;
pub(crate) const NOT_SERVING: i32 = 2;
pub(crate) const SERVICE_UNKNOWN: i32 = 3;

/// Asks about one service, or about the whole server if `service` is empty.
#[derive(Message)]
pub(crate) struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    pub service: String,
}

/// Says whether the service is serving.
#[derive(Message)]
pub(crate) struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    pub status: i32,
}

/// Frames a message: a zero for "not compressed", its length in four bytes, and the message.
pub(crate) fn encode(message: &impl Message) -> Vec<u8> {
    let message = message.encode_to_vec();
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()
}

/// Undoes [`encode`]. Returns `None` unless `body` is exactly one uncompressed message.
pub(crate) fn decode<M: Message + Default>(body: &[u8]) -> Option<M> {
    let (length, message) = body.strip_prefix(&[0])?.split_first_chunk()?;
    if u32::from_be_bytes(*length) as usize != message.len() {
        return None;
    }
    M::decode(message).ok()
}
