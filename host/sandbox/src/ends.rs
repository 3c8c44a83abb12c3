//! A command's output stream, of which only the two ends are kept.

/// Stands where the middle of a stream was.
pub const CUT_MARK: &str = "\n[... output cut ...]\n";

pub struct Ends {
    bytes: Vec<u8>,
    /// Of each end.
    kept: usize,
    is_cut: bool,
}

impl Ends {
    pub fn new(kept: usize) -> Self {
        Self { bytes: Vec::new(), kept, is_cut: false }
    }

    pub fn push(&mut self, piece: &[u8]) {
        self.bytes.extend_from_slice(piece);
        if self.bytes.len() > 2 * self.kept {
            self.bytes.drain(self.kept..self.bytes.len() - self.kept);
            self.is_cut = true;
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        if self.is_cut {
            self.bytes.splice(self.kept..self.kept, CUT_MARK.bytes());
        }
        self.bytes
    }
}
