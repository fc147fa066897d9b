#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| probeshim::fuzzing::shell_probe(input));
