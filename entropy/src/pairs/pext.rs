//! The x86-64 kernel: one PEXT gathers each string of a split.

#![expect(unsafe_code, reason = "calls a function compiled for features found at run time")]

use core::arch::x86_64::{__cpuid, __cpuid_count, _pext_u64};
use core::sync::atomic::{AtomicU8, Ordering};

use super::{Job, Split};

/// Proof that this CPU has BMI2 and POPCNT, and runs PEXT in hardware.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FastPext(());

impl FastPext {
    pub(super) fn detect() -> Option<Self> {
        const UNKNOWN: u8 = 2;
        // Asked once, since CPUID traps to the hypervisor in a virtual machine.
        static IS_FAST: AtomicU8 = AtomicU8::new(UNKNOWN);

        if IS_FAST.load(Ordering::Relaxed) == UNKNOWN {
            IS_FAST.store(Cpu::identify().has_fast_pext().into(), Ordering::Relaxed);
        }
        (IS_FAST.load(Ordering::Relaxed) == 1).then_some(Self(()))
    }

    #[expect(clippy::unused_self, reason = "`self` is the proof")]
    pub(super) fn run(self, job: impl Job) {
        // SAFETY: only `detect` makes a `FastPext`, after CPUID reported BMI2 and POPCNT. Both
        // use general registers alone, so they need no support from the operating system.
        unsafe { run(job) }
    }
}

#[target_feature(enable = "bmi2,popcnt")]
fn run(job: impl Job) {
    const FIRST_OF_EACH_PAIR: u64 = 0xAAAA_AAAA_AAAA_AAAA;
    job.run(|word| {
        let word = u64::from_be_bytes(word);
        let unequal = (word ^ word << 1) & FIRST_OF_EACH_PAIR;
        Split {
            unequal: _pext_u64(word, unequal),
            unequal_count: unequal.count_ones(),
            equal: _pext_u64(word, unequal ^ FIRST_OF_EACH_PAIR),
            differences: _pext_u64(unequal, FIRST_OF_EACH_PAIR) as u32,
        }
    });
}

/// What CPUID reports. Asking it directly works without `std`.
struct Cpu {
    vendor: [u8; 12],
    signature: u32,
    has_bmi2_and_popcnt: bool,
}

impl Cpu {
    fn identify() -> Self {
        let (maker, model) = (__cpuid(0), __cpuid(1));
        let mut vendor = [0; 12];
        vendor.copy_from_slice(
            [maker.ebx, maker.edx, maker.ecx].map(u32::to_le_bytes).as_flattened(),
        );
        let has_popcnt = model.ecx >> 23 & 1 == 1;
        let has_bmi2 = maker.eax >= 7 && __cpuid_count(7, 0).ebx >> 8 & 1 == 1;
        Self { vendor, signature: model.eax, has_bmi2_and_popcnt: has_bmi2 && has_popcnt }
    }

    /// AMD before Zen 3, and Hygon, whose core is Zen 1's, run PEXT in microcode, at a cost for
    /// each set bit of the mask. Only makers known to do better are trusted.
    fn has_fast_pext(&self) -> bool {
        const ZEN_3: u32 = 0x19;
        self.has_bmi2_and_popcnt
            && match &self.vendor {
                b"GenuineIntel" => true,
                b"AuthenticAMD" => self.family() >= ZEN_3,
                _ => false,
            }
    }

    fn family(&self) -> u32 {
        match self.signature >> 8 & 0xF {
            0xF => 0xF + (self.signature >> 20 & 0xFF),
            base => base,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pext_is_used_only_where_it_is_fast() {
        for (name, vendor, signature, has_bmi2_and_popcnt, is_fast) in [
            ("Ivy Bridge", b"GenuineIntel", 0x0003_06A9, false, false),
            ("Haswell", b"GenuineIntel", 0x0003_06C3, true, true),
            ("Excavator", b"AuthenticAMD", 0x0066_0F01, true, false),
            ("Zen 2", b"AuthenticAMD", 0x0083_0F10, true, false),
            ("Zen 3", b"AuthenticAMD", 0x00A0_0F11, true, true),
            ("Zen 3, BMI2 masked", b"AuthenticAMD", 0x00A0_0F11, false, false),
            ("Zen 5", b"AuthenticAMD", 0x00B0_0F21, true, true),
            ("Dhyana", b"HygonGenuine", 0x0090_0F01, true, false),
        ] {
            let cpu = Cpu { vendor: *vendor, signature, has_bmi2_and_popcnt };
            assert_eq!(cpu.has_fast_pext(), is_fast, "{name}");
        }
    }

    #[test]
    fn detection_agrees_with_the_standard_library() {
        let expected =
            std::is_x86_feature_detected!("bmi2") && std::is_x86_feature_detected!("popcnt");
        assert_eq!(Cpu::identify().has_bmi2_and_popcnt, expected);
    }
}
