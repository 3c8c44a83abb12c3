//! Picks the processor's widest vector instructions at run time, and holds the float helpers built for them.
//!
//! Rust never reorders float arithmetic, so the same code gives the same bits at every level.

/// How many neighbouring values share a scale, and how many rows of a matrix are multiplied at once.
pub const LANES: usize = 32;

pub type Lanes = [f32; LANES];

/// A set of instructions. Only `supported` makes one, which is what makes using them sound.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Level {
    /// The levels that this processor runs, fastest first.
    pub fn supported() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx512bw").then_some(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self::Avx2),
            Some(Self::Portable),
        ]
        .into_iter()
        .flatten()
    }

    pub fn best() -> Self {
        Self::supported().next().unwrap_or(Self::Portable)
    }
}

/// Runs `work` compiled for the best level. It and all that it calls must be `#[inline(always)]` to gain.
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw")]
    fn avx512<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn avx2<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    match Level::best() {
        // SAFETY: the level was detected on this processor.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512(work) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2(work) },
        Level::Portable => work(),
    }
}

/// Starts to bring `target` into the cache. It need not point at anything.
#[inline(always)]
pub fn prefetch<T>(target: *const T) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..size_of::<T>() / 64 {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(target.cast::<i8>().wrapping_add(64 * line)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = target;
}

/// Adding this to a small float rounds it to a whole number, which is left in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;

/// The whole number nearest to a small `x`. Unlike `as i32`, this vectorizes.
#[inline(always)]
pub fn nearest(x: f32) -> i32 {
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// e to the `x`, held within e^±60. Unlike the system's, it vectorizes and is the same on every machine.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = x.clamp(-60.0, 60.0);
    let twos = nearest(x * std::f32::consts::LOG2_E);
    let rest = (twos as f32).mul_add(-std::f32::consts::LN_2, x);
    let mut series = 1.0_f32 / 720.0;
    for term in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, term);
    }
    series * f32::from_bits(((twos + 127) as u32) << 23)
}

/// The larger of two numbers, in one instruction: `f32::max` spends three on NaN.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for x in (-590..590).map(|tenths| tenths as f32 / 10.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-6, "{x}");
        }
    }
}
