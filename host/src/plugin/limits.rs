//! What one call of a plugin may use: `[plugins.limits]` in the config.

use serde::{Deserialize, Serialize};
use wasmtime::{ResourceLimiter, bail};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Computing or sleeping. Waiting on a model or the sandbox does not count.
    pub cpu_seconds: f64,
    /// All of its memories and tables together. Also bounds its commands with their output, and a move's specs.
    pub memory_mb: usize,
    pub memories: usize,
    pub tables: usize,
    /// One value passed to the host, and all of a node's state.
    pub value_mb: usize,
    /// What it logs and prints. Also bounds a policy's handoff, and a middleware's state.
    pub log_kb: usize,
    pub model_calls: usize,
    /// Commands and file operations.
    pub commands: usize,
    /// The specs that a move may propose at once.
    pub candidates: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            cpu_seconds: 10.0,
            memory_mb: 256,
            memories: 4,
            tables: 16,
            value_mb: 16,
            log_kb: 256,
            model_calls: 1_000,
            commands: 5_000,
            candidates: 1_000,
        }
    }
}

impl Limits {
    pub fn value_bytes(&self) -> usize {
        self.value_mb.saturating_mul(1 << 20)
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_mb.saturating_mul(1 << 20)
    }

    pub fn log_bytes(&self) -> usize {
        self.log_kb.saturating_mul(1 << 10)
    }

    pub fn value_exceeded(&self) -> String {
        exceeded(format_args!("{} MB for one value", self.value_mb), "value_mb")
    }
}

/// About how many bytes JSON text takes as a tree, which can be a hundred times its length.
pub fn size_once_read(json: &str) -> usize {
    let (mut size, mut quoted, mut escaped) = (json.len(), false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            // The smallest node of a map has room for eleven entries.
            b'{' if !quoted => size += 640,
            b'[' if !quoted => size += 128,
            b',' if !quoted => size += 64,
            _ => {}
        }
    }
    size
}

/// How a passed limit is worded: what was used, and the key that allows more.
pub fn exceeded(what: impl std::fmt::Display, key: &str) -> String {
    format!("it went past its limit of {what} (plugins.limits.{key})")
}

/// Core modules in one component. A Python with many native packages has some dozens.
const INSTANCES: usize = 1_000;

pub struct MemoryLimiter {
    pub limits: Limits,
    pub bytes: usize,
}

impl MemoryLimiter {
    /// `unit` is the size in bytes of what the others count.
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        self.bytes = self.bytes.saturating_add((desired - current).saturating_mul(unit));
        if self.bytes > self.limits.memory_bytes() {
            bail!(exceeded(format_args!("{} MB of memory", self.limits.memory_mb), "memory_mb"));
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        INSTANCES
    }

    fn tables(&self) -> usize {
        self.limits.tables
    }

    fn memories(&self) -> usize {
        self.limits.memories
    }
}

#[cfg(test)]
mod tests {
    use super::size_once_read;

    #[test]
    fn structure_counts_toward_the_size_of_json_and_punctuation_in_text_does_not() {
        let text = r#""a \" {[,""#;
        assert_eq!(size_once_read(text), text.len());
        assert!(size_once_read(r#"["\\",{"":0}]"#) > 640);
    }
}
