//! A component's file, as a study or a bundle holds it, and the built-in ones of this release.

use harnest_base::text::digest;
use std::sync::Arc;

#[derive(Clone, PartialEq)]
pub struct Binary {
    /// For a built-in, the name of its file; for any other, its path.
    pub name: String,
    pub built_in: bool,
    pub digest: String,
    pub bytes: Arc<[u8]>,
}

impl Binary {
    pub fn built_in(name: &str, bytes: &[u8]) -> Self {
        Self { name: name.into(), built_in: true, digest: digest(bytes), bytes: bytes.into() }
    }

    pub fn own(path: &str, bytes: Vec<u8>) -> Self {
        Self { name: path.into(), built_in: false, digest: digest(&bytes), bytes: bytes.into() }
    }
}

impl std::fmt::Debug for Binary {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.digest)
    }
}

pub fn current_built_ins() -> Vec<Binary> {
    let files: [(&str, &'static [u8]); 5] = [
        ("nodes.wasm", include_bytes!("../../builtins/nodes.wasm")),
        ("extractors.wasm", include_bytes!("../../builtins/extractors.wasm")),
        ("moves.wasm", include_bytes!("../../builtins/moves.wasm")),
        ("policies.wasm", include_bytes!("../../builtins/policies.wasm")),
        ("middleware.wasm", include_bytes!("../../builtins/middleware.wasm")),
    ];
    files.map(|(name, bytes)| Binary::built_in(name, bytes)).into()
}
