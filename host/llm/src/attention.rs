//! Pages of keys and values, and one query's attention over them.

use crate::simd::{LANES, Lanes, exp, larger, prefetch};
use half::bf16;
use std::sync::Arc;

pub const HEAD_WIDTH: usize = 2 * LANES;
pub const PAGE_TOKENS: usize = 16;

pub type Head = [Lanes; 2];

/// One head's share of a page, in bfloat16: the type that the model was trained in, and a mere shift to widen.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct HeadPage {
    /// Transposed, so that all the page's tokens are scored at once.
    keys: [[u16; PAGE_TOKENS]; HEAD_WIDTH],
    values: [[u16; HEAD_WIDTH]; PAGE_TOKENS],
}

/// One part for each key-value head of each layer. Calls share pages, and copy one before writing to it.
pub type Page = Arc<[HeadPage]>;

pub fn blank_page(head_pages: usize) -> Page {
    let blank = HeadPage { keys: [[0; PAGE_TOKENS]; HEAD_WIDTH], values: [[0; HEAD_WIDTH]; PAGE_TOKENS] };
    std::iter::repeat_n(blank, head_pages).collect()
}

impl HeadPage {
    pub fn write(&mut self, slot: usize, key: &Head, value: &Head) {
        for (index, (key, value)) in key.as_flattened().iter().zip(value.as_flattened()).enumerate() {
            self.keys[index][slot] = bf16::from_f32(*key).to_bits();
            self.values[slot][index] = bf16::from_f32(*value).to_bits();
        }
    }
}

#[inline(always)]
fn widen(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// What `query` reads from the first `seen` tokens, in the part numbered `head_page` of each page.
#[inline(always)]
pub fn attend(query: &Head, pages: &[Page], head_page: usize, seen: usize, scores: &mut Vec<f32>) -> Head {
    let pages = &pages[..seen.div_ceil(PAGE_TOKENS)];
    scores.clear();
    for (index, page) in pages.iter().enumerate() {
        // Pages lie far apart, where the processor would not look ahead by itself.
        if let Some(next) = pages.get(index + 1) {
            prefetch(&next[head_page]);
        }
        scores.extend_from_slice(&score(query, &page[head_page]));
    }
    // Later slots may hold later tokens of this call, or those of the call that the page came from.
    scores.truncate(seen);
    let peak = scores.iter().copied().fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp((*score - peak) / (HEAD_WIDTH as f32).sqrt());
    }
    let (mut mixed, mut total) = ([0.0_f32; HEAD_WIDTH], 0.0);
    for (page, weights) in pages.iter().zip(scores.chunks(PAGE_TOKENS)) {
        for (value, weight) in page[head_page].values.iter().zip(weights) {
            total += weight;
            for index in 0..HEAD_WIDTH {
                mixed[index] = widen(value[index]).mul_add(*weight, mixed[index]);
            }
        }
    }
    for value in &mut mixed {
        *value /= total;
    }
    bytemuck::cast(mixed)
}

#[inline(always)]
fn score(query: &Head, head_page: &HeadPage) -> [f32; PAGE_TOKENS] {
    // Four sums, so that one multiplication need not wait for the last.
    let mut sums = [[0.0_f32; PAGE_TOKENS]; 4];
    for (query, keys) in query.as_flattened().as_chunks::<4>().0.iter().zip(head_page.keys.as_chunks::<4>().0) {
        for way in 0..4 {
            for slot in 0..PAGE_TOKENS {
                sums[way][slot] = widen(keys[way][slot]).mul_add(query[way], sums[way][slot]);
            }
        }
    }
    std::array::from_fn(|slot| (sums[0][slot] + sums[1][slot]) + (sums[2][slot] + sums[3][slot]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_reads_the_softmax_mix_of_the_tokens_it_may_see() {
        let mut pages = [blank_page(1), blank_page(1)];
        for token in 0..20 {
            let (key, value) = ([[token as f32 / 64.0; LANES]; 2], [[token as f32; LANES]; 2]);
            Arc::make_mut(&mut pages[token / PAGE_TOKENS])[0].write(token % PAGE_TOKENS, &key, &value);
        }
        let weights = || (0..18).map(|token| (token as f32 / 8.0).exp());
        let exact =
            weights().zip(0..).map(|(weight, token)| weight * token as f32).sum::<f32>() / weights().sum::<f32>();
        let mixed = attend(&[[1.0; LANES]; 2], &pages, 0, 18, &mut Vec::new());
        assert!(mixed.as_flattened().iter().all(|value| (value - exact).abs() < 1e-4));
    }
}
