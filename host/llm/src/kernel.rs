//! The inner loop of the model: 32 rows of 4-bit weights times a batch of 8-bit activations.
//!
//! It is our own because batching only pays if weights are unpacked once for all tokens and products are summed
//! in 16 bits, which candle's kernels do not do on processors without VNNI. Every level does the same integer
//! sums and the same float operations in the same order, so a token's result depends on neither the processor
//! nor the rest of the batch.

use crate::simd::{LANES, Lanes, Level};
use bytemuck::{Pod, Zeroable};

/// 32 rows by 32 columns of weights, each `code * step + floor`, in its row's unit.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block {
    /// `codes[i][row][j]` holds column `8i + j` in its low half and column `8i + 4 + j` in its high half.
    pub codes: [[[u8; 4]; LANES]; 4],
    /// Each row's `[step, floor]`.
    pub grids: [[i16; 2]; LANES],
}

impl Block {
    #[inline(always)]
    pub fn codes_of(&self, row: usize) -> [u8; LANES] {
        std::array::from_fn(|column| (self.codes[column / 8][row][column % 4] >> (column & 4)) & 15)
    }
}

/// 32 activations of one token, each `code * step`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Group {
    /// Within ±127, so that 16 products with a weight's code fit 16 bits.
    pub codes: [i8; LANES],
    pub step: f32,
    pub sum: f32,
}

/// Adds a row of `blocks` times `input`, laid out as `[block][token]`, to each token's `sums`.
pub fn accumulate(level: Level, blocks: &[Block], input: &[Group], sums: &mut [Lanes]) {
    match level {
        // SAFETY: a level comes from `Level::supported`.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { x86::avx512(blocks, input, sums) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { x86::avx2(blocks, input, sums) },
        Level::Portable => portable(blocks, input, sums),
    }
}

fn portable(blocks: &[Block], input: &[Group], sums: &mut [Lanes]) {
    for (block, groups) in blocks.iter().zip(input.chunks_exact(sums.len())) {
        for (row, [step, floor]) in block.grids.into_iter().enumerate() {
            let codes = block.codes_of(row);
            for (group, sum) in groups.iter().zip(&mut *sums) {
                let dot: i32 = codes.iter().zip(group.codes).map(|(&w, x)| i32::from(w) * i32::from(x)).sum();
                let floored = f32::from(floor).mul_add(group.sum, sum[row]);
                sum[row] = ((dot * i32::from(step)) as f32).mul_add(group.step, floored);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::super::simd::prefetch;
    use super::{Block, Group, LANES, Lanes};
    use std::arch::x86_64::*;

    /// `portable`, for vectors of `$width` rows, with `$held` of them unpacked in registers at a time.
    macro_rules! kernel {
        ($name:ident, $features:literal, $width:literal, $held:literal, $load:ident, $and:ident, $or:ident,
         $splat:ident, $shift_left:ident, $shift_right:ident, $products:ident, $add:ident, $widen:ident,
         $to_float:ident, $load_float:ident, $store_float:ident, $splat_float:ident, $fma:ident) => {
            #[target_feature(enable = $features)]
            pub fn $name(blocks: &[Block], input: &[Group], sums: &mut [Lanes]) {
                let nibble = $splat(0x0f0f_0f0f);
                for (block, groups) in blocks.iter().zip(input.chunks_exact(sums.len())) {
                    prefetch(std::ptr::from_ref(block).wrapping_add(6));
                    for pass in 0..LANES / ($width * $held) {
                        let rows = |v: usize| (pass * $held + v) * $width..(pass * $held + v + 1) * $width;
                        let mut codes = [[nibble; 8]; $held];
                        let mut steps = [nibble; $held];
                        let mut floors = [$splat_float(0.0); $held];
                        for v in 0..$held {
                            for i in 0..4 {
                                // SAFETY: the slice is one vector long.
                                let packed = unsafe { $load(block.codes[i][rows(v)].as_ptr().cast()) };
                                codes[v][2 * i] = $and(packed, nibble);
                                codes[v][2 * i + 1] = $and($shift_right::<4>(packed), nibble);
                            }
                            // SAFETY: the slice is one vector long.
                            let grids = unsafe { $load(block.grids[rows(v)].as_ptr().cast()) };
                            steps[v] = $or($and(grids, $splat(0xffff)), $shift_left::<16>(grids));
                            floors[v] = $to_float($shift_right::<16>(grids));
                        }
                        let multiply = |group: &Group| {
                            let fours: [i32; 8] = bytemuck::cast(group.codes);
                            let mut dots = [$splat(0); $held];
                            for i in 0..8 {
                                for v in 0..$held {
                                    dots[v] = $add(dots[v], $products(codes[v][i], $splat(fours[i])));
                                }
                            }
                            dots
                        };
                        let scale = |dots: [_; $held], group: &Group, sum: &mut Lanes| {
                            for v in 0..$held {
                                let dot = $to_float($widen(dots[v], steps[v]));
                                let sum = sum[rows(v)].as_mut_ptr();
                                // SAFETY: `sum` points at a slice that is one vector long.
                                unsafe {
                                    let floored = $fma(floors[v], $splat_float(group.sum), $load_float(sum));
                                    $store_float(sum, $fma(dot, $splat_float(group.step), floored));
                                }
                            }
                        };
                        // Scaling runs a token behind, so that it never waits for its products.
                        let (mut dots, last) = (multiply(&groups[0]), sums.len() - 1);
                        for token in 0..last {
                            let next = multiply(&groups[token + 1]);
                            scale(dots, &groups[token], &mut sums[token]);
                            dots = next;
                        }
                        scale(dots, &groups[last], &mut sums[last]);
                    }
                }
            }
        };
    }

    kernel! {
        avx512, "avx512bw", 16, 2, _mm512_loadu_si512, _mm512_and_si512, _mm512_or_si512,
        _mm512_set1_epi32, _mm512_slli_epi32, _mm512_srai_epi32, _mm512_maddubs_epi16, _mm512_add_epi16,
        _mm512_madd_epi16, _mm512_cvtepi32_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_set1_ps, _mm512_fmadd_ps
    }
    kernel! {
        avx2, "avx2,fma", 8, 1, _mm256_loadu_si256, _mm256_and_si256, _mm256_or_si256,
        _mm256_set1_epi32, _mm256_slli_epi32, _mm256_srai_epi32, _mm256_maddubs_epi16, _mm256_add_epi16,
        _mm256_madd_epi16, _mm256_cvtepi32_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_set1_ps, _mm256_fmadd_ps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use std::array::from_fn;

    #[test]
    fn every_level_gives_the_same_bits_even_at_the_extremes() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut blocks = vec![Block { codes: [[[255; 4]; LANES]; 4], grids: [[i16::MAX, i16::MIN]; LANES] }];
        let mut input = [127, -127, 0].map(|code| Group { codes: [code; LANES], step: 1e-3, sum: 1.0 }).to_vec();
        for _ in 0..4 {
            blocks.push(Block { codes: rng.random(), grids: from_fn(|_| [rng.random_range(0..9999), rng.random()]) });
            for _ in 0..3 {
                let codes = from_fn(|_| rng.random_range(-127..=127));
                input.push(Group { codes, step: rng.random(), sum: rng.random() });
            }
        }
        let sums_at = |level| {
            let mut sums = [[0.0; LANES]; 3];
            accumulate(level, &blocks, &input, &mut sums);
            sums
        };
        for level in Level::supported() {
            assert_eq!(sums_at(level), sums_at(Level::Portable), "{level:?}");
        }
    }
}
