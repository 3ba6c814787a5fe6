//! See [`rota_fuzz::consul::requests`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    rota_fuzz::consul::requests(input);
});
