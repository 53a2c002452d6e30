//! Recordings that the hardware kit made on an H100, of programs whose sizes are known. Only their commands were edited.

use std::fs::File;

use vramark_core::Bytes;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::finding::Sign;
use vramark_core::input::Reader;
use vramark_core::summary::{Gpu, Method};

const FRAMEWORKS: [&str; 4] = ["driver", "torch", "cupy", "jax"];

fn read(name: &str) -> Analysis {
    let file = File::open(format!("{}/../../tests/h100/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    analyse(&mut Reader::new(file), None).unwrap()
}

fn gpu(name: &str) -> Gpu {
    read(name).summary.gpus.remove(0)
}

fn peak(name: &str) -> Bytes {
    gpu(name).peak_bytes.unwrap()
}

#[test]
fn a_spike_of_20_ms_is_seen_whole_and_without_doubt() {
    for framework in FRAMEWORKS {
        // 1 GiB, against 1 MiB that takes a page of 2 MiB.
        let name = format!("spike-{framework}");
        assert_eq!(peak(&name) - peak(&format!("{name}-without")), Bytes::mib(1022), "{framework}");
        let summary = read(&name).summary;
        assert_eq!((summary.warnings, summary.blind_spots), (vec![], vec![]), "{framework}");
    }
}

#[test]
fn a_neighbour_stays_out() {
    for framework in FRAMEWORKS {
        let beside = gpu(&format!("neighbour-{framework}"));
        assert_eq!(beside.peak_bytes, Some(peak(&format!("spike-{framework}"))), "{framework}");
        assert!(beside.others_peak_bytes > Some(Bytes::mib(2048)), "{framework}");
    }
}

#[test]
fn the_traced_peak_is_the_listed_one_to_within_a_page() {
    for framework in FRAMEWORKS {
        let traced = gpu(&format!("traced-{framework}"));
        let listed = peak(&format!("spike-{framework}"));
        assert_eq!(traced.method, Some(Method::Traced));
        assert!((listed..listed + Bytes::mib(2)).contains(&traced.peak_bytes.unwrap()), "{framework}");
    }
    assert_eq!(peak("eight-processes"), Bytes::mib(8 * (518 + 256)));
}

#[test]
fn a_refusal_is_explained() {
    for framework in FRAMEWORKS {
        let found = gpu(&format!("limit-{framework}")).out_of_memory.unwrap();
        assert_eq!((found.sign, found.refused_bytes), (Sign::Limit, Some(Bytes::mib(3072))), "{framework}");
    }
}

#[test]
fn a_card_needs_a_few_mebibytes_beyond_the_peak() {
    for name in ["layers", "loops-traced", "eight-processes"] {
        let analysis = read(name);
        let gpu = &analysis.summary.gpus[0];
        assert_eq!(gpu.peak_bytes.map(|peak| peak + analysis.unlisted_overhead), gpu.device_peak_bytes, "{name}");
    }
}

#[test]
fn two_readings_of_power_do_not_make_its_mean() {
    // The counter rose by 1,202 J in 6.49 s. The readings were of 71 W and 599 W.
    assert_eq!(gpu("loops").device_power_watts.map(f64::round), Some(185.0));
}
