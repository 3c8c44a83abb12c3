//! Shares the prompt's room among the diffs and the full texts of the changed files.

use super::kind::Kind;

/// A piece is small if the whole room would hold this many like it.
const SMALL: usize = 16;
/// Before large pieces are taken, small ones that rank lower may have this part of what is left.
const SPARED: usize = 4;
/// The part of that which bulk may have.
const SPARED_BULK: usize = 8;
/// The part that the full texts of source leave for the diffs of tests and docs.
const KEPT_FOR_SUPPORT: usize = 3;
/// A diff that is cut shorter than this shows little but its heading.
const LEAST_CUT: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// May be cut after any line.
    Diff,
    /// Is shown whole, or not at all.
    Text,
}

pub struct Piece {
    pub kind: Kind,
    pub part: Part,
    pub text: String,
}

struct Plan<'a> {
    pieces: &'a [Piece],
    /// In characters.
    sizes: Vec<usize>,
    shown: Vec<&'a str>,
    room: usize,
    small: usize,
}

/// What to show of each piece: `room` characters at most in all.
pub fn share(pieces: &[Piece], room: usize) -> Vec<&str> {
    let sizes = pieces.iter().map(|piece| piece.text.chars().count()).collect();
    let mut plan = Plan { pieces, sizes, shown: vec![""; pieces.len()], room, small: room / SMALL };
    plan.fill(Kind::Source, Part::Diff);

    // A changed test matters more than the last of the source's unchanged lines.
    let support = plan.waiting(|piece| (piece.kind, piece.part) == (Kind::Support, Part::Diff));
    let kept = support.iter().map(|&at| plan.sizes[at]).sum::<usize>().min(plan.room / KEPT_FOR_SUPPORT);
    plan.room -= kept;
    plan.fill(Kind::Source, Part::Text);
    plan.room += kept;

    plan.fill(Kind::Support, Part::Diff);
    plan.fill(Kind::Source, Part::Text);
    plan.fill(Kind::Support, Part::Text);
    plan.fill(Kind::Bulk, Part::Diff);
    plan.fill(Kind::Bulk, Part::Text);
    plan.shown
}

impl Plan<'_> {
    /// The pieces that are `wanted` and not shown yet, smallest first.
    fn waiting(&self, wanted: impl Fn(&Piece) -> bool) -> Vec<usize> {
        let is_waiting = |&at: &usize| self.shown[at].is_empty() && wanted(&self.pieces[at]);
        let mut waiting = Vec::from_iter((0..self.pieces.len()).filter(is_waiting));
        waiting.sort_by_key(|&at| self.sizes[at]);
        waiting
    }

    fn fill(&mut self, kind: Kind, part: Part) {
        let is_own = |piece: &Piece| (piece.kind, piece.part) == (kind, part);
        self.take_small(is_own, self.room);
        // A text that cannot be shown crowds out nothing.
        let is_large = |&at: &usize| self.sizes[at] > self.small && (part == Part::Diff || self.sizes[at] <= self.room);
        if self.waiting(is_own).iter().any(is_large) {
            let spared = self.room / SPARED;
            let taken = self.take_small(|piece| piece.kind != Kind::Bulk, spared);
            self.take_small(|piece| piece.kind == Kind::Bulk, (spared - taken).min(spared / SPARED_BULK));
        }
        let rest = self.waiting(is_own);
        for (done, &at) in rest.iter().enumerate() {
            let even_share = (self.room / (rest.len() - done)).max(LEAST_CUT).min(self.room);
            match part {
                Part::Diff if self.sizes[at] <= even_share || even_share >= LEAST_CUT => self.take(at, even_share),
                Part::Text if self.sizes[at] <= self.room => self.take(at, self.room),
                _ => {}
            }
        }
    }

    /// Takes small pieces whole, up to `limit` characters in all, and gives how many that was.
    fn take_small(&mut self, wanted: impl Fn(&Piece) -> bool, limit: usize) -> usize {
        let mut taken = 0;
        for at in self.waiting(wanted) {
            if self.sizes[at] <= self.small.min(limit - taken) {
                taken += self.sizes[at];
                self.take(at, self.sizes[at]);
            }
        }
        taken
    }

    /// Takes as many lines of a piece as `limit` characters hold.
    fn take(&mut self, at: usize, limit: usize) {
        let text = &self.pieces[at].text;
        self.shown[at] = match text.char_indices().nth(limit) {
            Some((end, _)) => &text[..text[..end].rfind('\n').map_or(0, |last| last + 1)],
            None => text,
        };
        self.room -= self.shown[at].chars().count();
    }
}
