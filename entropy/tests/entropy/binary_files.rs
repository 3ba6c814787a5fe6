//! WAV files, headerless samples and binary intervals.

use std::io::Cursor;

use entropy::rand_core::TryRng;
use entropy::read::{Samples, U32Intervals};
use entropy::{Bits, Extractor, Generator, VonNeumann};
use hound::{SampleFormat, WavSpec, WavWriter};

use crate::readers::{Trickle, drain};

/// A file as another implementation writes it.
fn written_by_hound(bits_per_sample: u16, channels: u16, samples: &[i32]) -> Vec<u8> {
    let spec =
        WavSpec { channels, sample_rate: 8000, bits_per_sample, sample_format: SampleFormat::Int };
    let mut file = Cursor::new(Vec::new());
    let mut writer = WavWriter::new(&mut file, spec).unwrap();
    for &sample in samples {
        writer.write_sample(sample).unwrap();
    }
    writer.finalize().unwrap();
    file.into_inner()
}

fn chunk(id: &str, declared_len: u32, body: &[u8]) -> Vec<u8> {
    [id.as_bytes(), &declared_len.to_le_bytes(), body].concat()
}

fn format(tag: u16, channels: u16, frame_size: u16, bits: u16) -> Vec<u8> {
    let fields = [tag, channels, 0, 0, 0, 0, frame_size, bits];
    chunk("fmt ", 16, fields.map(u16::to_le_bytes).as_flattened())
}

fn extensible(subformat: u16, frame_size: u16, valid_bits: u16) -> Vec<u8> {
    let plain = format(0xFFFE, 1, frame_size, frame_size * 8);
    let extension = [22, valid_bits, 0, 0, subformat, 0, 0, 0, 0, 0, 0, 0].map(u16::to_le_bytes);
    chunk("fmt ", 40, &[&plain[8..], extension.as_flattened()].concat())
}

fn wav(chunks: &[Vec<u8>]) -> Vec<u8> {
    [b"RIFF\0\0\0\0WAVE", &chunks.concat()[..]].concat()
}

fn read_wav(file: &[u8]) -> (Vec<u32>, Option<String>) {
    Samples::wav(file, 1).map_or_else(|error| (Vec::new(), Some(error.to_string())), drain)
}

fn samples(count: u32) -> Vec<i32> {
    (0..count).map(|i| (i.wrapping_mul(i).wrapping_mul(0x9E37_79B9)).cast_signed() >> 24).collect()
}

#[test]
fn wav_of_every_width_and_channel_count() {
    let written = samples(600);
    for (bits, channels) in [8, 16, 24, 32].into_iter().flat_map(|b| [1, 2, 3, 6].map(|c| (b, c))) {
        let file = written_by_hound(bits, channels, &written);
        // Eight-bit WAV alone is unsigned.
        let stored = |&s: &i32| {
            (if bits == 8 { s + 128 } else { s }).cast_unsigned() << (32 - bits) >> (32 - bits)
        };
        for (channel, step) in (1..=channels).flat_map(|c| [(c, 5), (c, 9999)]) {
            let source = Samples::wav(Trickle { bytes: &file, step }, channel).unwrap();
            assert_eq!(source.bits_per_sample(), u32::from(bits));
            let own = written.iter().skip(usize::from(channel) - 1).step_by(channels.into());
            assert_eq!(drain(source), (own.map(stored).collect(), None), "{bits} bits");
        }
    }
}

#[test]
fn wav_metadata_is_never_taken_for_samples() {
    let odd = chunk("LIST", 3, b"abc\0");
    let file =
        wav(&[odd.clone(), format(1, 1, 1, 8), odd.clone(), chunk("data", 3, &[1, 2, 3, 0]), odd]);
    assert_eq!(read_wav(&file), (vec![1, 2, 3], None));
}

#[test]
fn wav_from_a_pipe_is_read_up_to_its_pad_byte() {
    for unknown_len in [0x7FFF_F000, 0x7FFF_FFFF, 0x8000_0000, u32::MAX] {
        let file = wav(&[format(1, 1, 3, 24), chunk("data", unknown_len, &[1, 0, 2, 0])]);
        assert_eq!(read_wav(&file), (vec![0x02_0001], None));
    }
}

#[test]
fn wav_padding_is_dropped_and_must_be_zero() {
    let file =
        wav(&[extensible(1, 4, 24), chunk("data", 12, &[0, 1, 0, 0, 0, 2, 0, 0, 3, 0, 0, 0])]);
    let error = "sample 3 is wider than the 24 bits declared";
    assert_eq!(read_wav(&file), (vec![1, 2], Some(error.into())));
}

#[test]
fn wav_with_24_bits_in_four_bytes_is_read_at_either_end() {
    let quiet = [vec![0; 20_000], vec![256, -256], samples(300)].concat();
    let expected: Vec<_> = quiet.iter().map(|sample| sample.cast_unsigned() & 0xFF_FFFF).collect();
    let layouts: [fn(i32) -> i32; _] = [|it| it, |it| it & 0xFF_FFFF, |it| it << 8];
    for (layout, step) in layouts.into_iter().flat_map(|it| [(it, 3), (it, 99_999)]) {
        let data: Vec<_> = quiet.iter().flat_map(|&sample| layout(sample).to_le_bytes()).collect();
        let file = wav(&[format(1, 1, 4, 24), chunk("data", data.len() as u32, &data)]);
        assert_eq!(
            drain(Samples::wav(Trickle { bytes: &file, step }, 1).unwrap()),
            (expected.clone(), None)
        );
    }
}

#[test]
fn rf64_has_its_length_in_a_chunk_of_its_own() {
    let read = |len: u64| {
        let lengths =
            chunk("ds64", 28, &[[0; 8], len.to_le_bytes(), [0; 8], [0; 8]].concat()[..28]);
        let file = wav(&[lengths, format(1, 1, 1, 8), chunk("data", u32::MAX, &[1, 2, 3])]);
        read_wav(&[b"RF64", &file[4..]].concat())
    };
    assert_eq!([read(2), read(0)], [(vec![1, 2], None), (vec![1, 2, 3], None)]);
    assert!(read(3 + (1 << 32)).1.unwrap().contains("4294967296 bytes of samples are missing"));
}

/// The files are what `flac` 1.4.2 makes of the WAV files.
#[cfg(feature = "flac")]
#[test]
fn flac_gives_the_samples_of_its_wav_file_or_an_error() {
    let read = |file: &[u8]| {
        entropy::read::FlacSamples::new(file, 2)
            .map_or_else(|it| (Vec::new(), Some(it.to_string())), drain)
    };
    let files: [(_, &[u8]); _] =
        [(8, include_bytes!("../data/8-bit.flac")), (24, include_bytes!("../data/24-bit.flac"))];
    for (bits, file) in files {
        let ramp: Vec<_> = (0..).zip(samples(800)).map(|(at, it)| it / 16 + at / 8 - 50).collect();
        let expected = drain(Samples::wav(&written_by_hound(bits, 2, &ramp)[..], 2).unwrap());
        assert_eq!(read(file), expected);
        assert!(read(&file.repeat(2)).1.unwrap().contains("a second file"));
        for at in 0..file.len() {
            assert!(read(&file[..at]).1.is_some());
            for bit in 0..8 {
                let mut damaged = file.to_vec();
                damaged[at] ^= 1 << bit;
                // No checksum covers the width, in the header.
                assert!(expected.0.starts_with(&read(&damaged).0) || [20, 21].contains(&at));
            }
        }
    }
}

#[test]
fn bad_wav_names_the_cause() {
    let data = || chunk("data", 4, &[0; 4]);
    for (file, cause) in [
        (Vec::new(), "header is cut short"),
        (b"ID3 and then some music".to_vec(), "does not start with RIFF"),
        (wav(&[format(3, 1, 4, 32), data()]), "floating-point"),
        (wav(&[format(3, 1, 8, 64), data()]), "floating-point"),
        (wav(&[extensible(3, 4, 32), data()]), "floating-point"),
        (wav(&[format(7, 1, 1, 8), data()]), "encoding 0x0007"),
        (wav(&[format(1, 0, 2, 16), data()]), "number of channels"),
        (wav(&[format(1, 1, 0, 16), data()]), "1 to 32 bits"),
        (wav(&[format(1, 1, 8, 64), data()]), "1 to 32 bits"),
        (wav(&[data()]), "no format"),
        (wav(&[format(1, 1, 2, 16), chunk("data", 0, &[1; 4])]), "declares no samples"),
        (wav(&[format(1, 1, 2, 16), chunk("data", 10, &[0; 4])]), "6 bytes of samples are missing"),
        (wav(&[format(1, 1, 2, 16), chunk("data", 10, &[0; 5])]), "5 bytes of samples are missing"),
        (wav(&[vec![0; 100_000]]), "first 1024 chunks"),
    ] {
        let error = read_wav(&file).1.unwrap_or_default();
        assert!(error.contains(cause), "{error:?} lacks {cause:?}");
    }
}

#[test]
fn no_damaged_header_makes_up_samples() {
    let file = written_by_hound(24, 2, &samples(20));
    for (at, byte) in (0..68).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
        let mut damaged = file.clone();
        damaged[at] = byte;
        assert!(read_wav(&damaged).0.len() <= 60);
    }
}

#[test]
fn a_wav_path_is_the_random_org_pipeline() {
    let written = samples(4000);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, written_by_hound(16, 2, &written)).unwrap();
    let mut expected = Bits::new();
    VonNeumann::new().push(&written.iter().step_by(2).map(|s| s % 2 != 0).collect(), &mut expected);

    let mut bytes = [0; 32];
    Generator::open_wav(&path).unwrap().try_fill_bytes(&mut bytes).unwrap();
    assert_eq!(bytes, expected.bytes()[..32]);
    assert_eq!(
        Generator::open_wav("absent.wav").unwrap_err().to_string(),
        "cannot open absent.wav"
    );
}

#[test]
fn headerless_channels_count_from_one() {
    let read = |channel| Samples::bytes(&[1, 2, 3, 4, 5, 6][..], channel, 3).map(drain);
    assert_eq!(read(2).unwrap(), (vec![2, 5], None));
    for channel in [0, 4] {
        let expected = format!("there is no channel {channel}: the input has 3, counted from 1");
        assert_eq!(read(channel).unwrap_err().to_string(), expected);
    }
}

#[test]
fn u32_in_both_byte_orders_and_cut_short() {
    let bytes = &[0, 0, 1, 2, 9][..];
    assert_eq!(drain(U32Intervals::little_endian(&bytes[..4])), (vec![0x0201_0000], None));
    let (intervals, error) = drain(U32Intervals::big_endian(bytes));
    assert_eq!(intervals, [0x0102]);
    assert!(error.unwrap().contains("1 of its 4 bytes"));
}

#[test]
fn u32_timestamps_stop_where_they_go_backwards() {
    let bytes = [10, 15, 15, 22, 21, 30].map(u32::to_be_bytes);
    for step in [1, 6, 99] {
        let pipe = Trickle { bytes: bytes.as_flattened(), step };
        let error = "timestamp 5 goes backwards: 21 follows 22";
        assert_eq!(
            drain(U32Intervals::big_endian(pipe).with_timestamps(true)),
            (vec![5, 0, 7], Some(error.into()))
        );
    }
}
