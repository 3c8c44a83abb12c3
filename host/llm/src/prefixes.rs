//! The pages of earlier calls, found again by the tokens that led to them.

use crate::attention::{PAGE_TOKENS, Page};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

struct Entry {
    page: Page,
    used: u64,
}

#[derive(Default)]
pub struct Prefixes {
    /// Keyed by all tokens up to the page's last. In this order, the best match for any tokens is a neighbour.
    entries: BTreeMap<Vec<u32>, Entry>,
    clock: u64,
}

impl Prefixes {
    /// The length of the longest known start of `tokens`, and the pages that hold it.
    pub fn find(&self, tokens: &[u32]) -> (usize, Vec<Page>) {
        let before = self.entries.range::<[u32], _>((Unbounded, Excluded(tokens))).next_back();
        let after = self.entries.range::<[u32], _>((Included(tokens), Unbounded)).next();
        let shared = |key: &[u32]| key.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let Some((known, key)) = before.into_iter().chain(after).map(|(key, _)| (shared(key), key)).max() else {
            return (0, Vec::new());
        };
        let found = (0..known.div_ceil(PAGE_TOKENS)).map_while(|page| self.entries.get(key_of(key, page)));
        let pages: Vec<Page> = found.map(|entry| entry.page.clone()).collect();
        (known.min(pages.len() * PAGE_TOKENS), pages)
    }

    /// Keeps the pages that hold `tokens`. A page that is known already is swapped for the kept one, its equal.
    pub fn keep(&mut self, tokens: &[u32], pages: &mut [Page]) {
        self.clock += 1;
        for (index, page) in pages.iter_mut().enumerate().take(tokens.len().div_ceil(PAGE_TOKENS)) {
            let key = key_of(tokens, index).to_vec();
            let entry = self.entries.entry(key).or_insert_with(|| Entry { page: page.clone(), used: 0 });
            entry.used = self.clock;
            page.clone_from(&entry.page);
        }
    }

    /// Drops the least recently used pages that no call holds, later ones first, until `limit` are left.
    pub fn shrink_to(&mut self, limit: usize) {
        while self.entries.len() > limit {
            let idle = self.entries.iter().filter(|(_, entry)| Arc::strong_count(&entry.page) == 1);
            let Some((key, _)) = idle.min_by_key(|(key, entry)| (entry.used, Reverse(key.len()))) else { return };
            self.entries.remove(&key.clone());
        }
    }
}

fn key_of(tokens: &[u32], page: usize) -> &[u32] {
    &tokens[..tokens.len().min((page + 1) * PAGE_TOKENS)]
}

#[cfg(test)]
mod tests {
    use super::super::attention::blank_page;
    use super::*;

    fn keep(prefixes: &mut Prefixes, tokens: &[u32]) -> Vec<Page> {
        let mut pages: Vec<Page> = tokens.chunks(PAGE_TOKENS).map(|_| blank_page(1)).collect();
        prefixes.keep(tokens, &mut pages);
        pages
    }

    #[test]
    fn a_match_may_end_inside_a_page() {
        let mut prefixes = Prefixes::default();
        let kept = keep(&mut prefixes, &[5; 40]);
        for (shared, next) in [(0, 1), (3, 9), (16, 1), (21, 1), (21, 9), (40, 5)] {
            let (known, pages) = prefixes.find(&[vec![5; shared], vec![next; 30]].concat());
            assert_eq!((known, pages.len()), (shared, shared.div_ceil(PAGE_TOKENS)));
            assert!(pages.iter().zip(&kept).all(|(found, kept)| Arc::ptr_eq(found, kept)));
        }
    }

    #[test]
    fn the_ends_of_the_oldest_idle_calls_go_first() {
        let mut prefixes = Prefixes::default();
        let _running = keep(&mut prefixes, &[1; 32]);
        keep(&mut prefixes, &[2; 32]);
        keep(&mut prefixes, &[3; 32]);
        prefixes.shrink_to(5);
        assert_eq!([1, 2, 3].map(|token| prefixes.find(&[token; 32]).0), [32, 16, 32]);
    }
}
