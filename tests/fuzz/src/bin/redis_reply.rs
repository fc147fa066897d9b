#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| probeshim::fuzzing::redis_reply(input));
