//! The test vectors of RFC 9562.

use std::path::Path;
use std::{env, fs, iter};

use serde_json::Value;
use uuid_gen::{Details, IdGenerator, UnixTime, Uuid, V1, V4, V6, V7};

use crate::scripted::{frozen, script, take};

#[test]
#[ignore = "reads the RFC 9562 vectors from ROTA_TEST_DATA"]
fn every_vector_is_made_and_read_back() {
    let folder = env::var_os("ROTA_TEST_DATA").expect("ROTA_TEST_DATA names the data folder");
    let text = fs::read_to_string(Path::new(&folder).join("uuid/rfc9562.json")).unwrap();
    let file: Value = serde_json::from_str(&text).unwrap();
    let vectors = file["vectors"].as_array().unwrap();
    assert_eq!(vectors.len(), 8);
    for vector in vectors {
        let id = make(vector["section"].as_str().unwrap(), &vector["inputs"]);
        assert_eq!(id.to_string(), vector["expected"]);
        assert_eq!(vector["version"], Details::of(id).version.unwrap());
    }
}

fn make(section: &str, inputs: &Value) -> Uuid {
    let text = |key| inputs[key].as_str().unwrap();
    let hex = |key| u128::from_str_radix(text(key).trim_start_matches("0x"), 16).unwrap();
    let namespace = || text("namespace").parse().unwrap();
    let time = || UnixTime::from_nanos(text("unix_ns").parse().unwrap());
    let sequence = || script([hex("clock_seq") as u64]);
    let node = || *hex("node").to_be_bytes().last_chunk().unwrap();
    match section {
        "A.1" => V1::from_parts(sequence(), time).with_node(node()).unwrap().generate().unwrap(),
        "A.2" => uuid_gen::v3(namespace(), text("name")),
        "A.3" => {
            let random = hex("random").swap_bytes();
            V4::from_rng(script([random as u64, (random >> 64) as u64])).generate().unwrap()
        }
        "A.4" => uuid_gen::v5(namespace(), text("name")),
        "A.5" => V6::from_parts(sequence(), time).with_node(node()).unwrap().generate().unwrap(),
        "A.6" => {
            // A counter starts in its lower half, so it has to count up to the vector's.
            let counter = (hex("rand_a") << 8 | hex("rand_b") >> 54) as usize;
            let tails = iter::repeat_n(hex("rand_b") as u64, counter + 1);
            let clock = frozen(inputs["unix_ms"].as_u64().unwrap());
            take(V7::from_parts(script(iter::once(0).chain(tails)), clock), counter + 1)[counter]
        }
        "B.1" => {
            let fields = hex("custom_a") << 80 | hex("custom_b") << 64 | hex("custom_c");
            uuid_gen::v8(fields.to_be_bytes())
        }
        "B.2" => uuid_gen::v8_sha256(namespace(), text("name")),
        _ => panic!("no maker for section {section}"),
    }
}
