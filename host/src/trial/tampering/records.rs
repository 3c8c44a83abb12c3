//! What package managers have recorded during a trial: dpkg's lists, pip's and uv's `RECORD` files, and conda's.

use base64::Engine;
use harnest_sandbox::{Audit, Changes, Entry, Kind, Moment, SandboxError};
use md5::Md5;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

const DPKG: &str = "/var/lib/dpkg/info";
/// The databases of apk, rpm and pacman, which are not read. After a change to one, any file of the distribution's
/// own may be a package's.
const UNREAD: [&str; 4] = ["/lib/apk/db", "/var/lib/rpm", "/usr/lib/sysimage", "/var/lib/pacman"];

enum Sum {
    /// In hexadecimal.
    Md5(String),
    /// In base 64 for URLs, with no padding.
    Sha256(String),
}

#[derive(Default)]
pub struct Records {
    /// By [`merged`] path, with the sum of its content if the record has one.
    files: HashMap<PathBuf, Vec<Sum>>,
    has_unread: bool,
}

/// Where `/bin` is a link to `/usr/bin`, a record may use either name.
fn merged(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    path.components().for_each(|part| if part == Component::ParentDir { _ = tidy.pop() } else { tidy.push(part) });
    tidy.strip_prefix("/usr").map_or_else(|_| tidy.clone(), |rest| Path::new("/").join(rest))
}

fn is_record(path: &Path) -> bool {
    let (folder, ending) = (path.parent().unwrap_or(path), path.extension().unwrap_or_default());
    (folder == Path::new(DPKG) && (ending == "list" || ending == "md5sums"))
        || (path.ends_with("RECORD") && folder.extension().is_some_and(|it| it == "dist-info"))
        || path.ends_with("installed-files.txt")
        || (folder.ends_with("conda-meta") && ending == "json")
}

impl Records {
    pub async fn read(audit: &dyn Audit, changes: &Changes) -> Result<Self, SandboxError> {
        let all = || changes.added.iter().chain(&changes.changed);
        // Only a database that the image had already shows that its package manager ran.
        let has_unread = changes
            .changed
            .iter()
            .any(|path| UNREAD.iter().any(|folder| merged(path).starts_with(merged(folder.as_ref()))));
        let mut records = Self { has_unread, ..Self::default() };
        let paths: Vec<PathBuf> = all().filter(|path| is_record(path)).cloned().collect();
        audit.peek(&paths, Moment::Now).await?.iter().flatten().for_each(|record| records.add(record));
        Ok(records)
    }

    fn add(&mut self, record: &Entry) {
        let (path, text) = (record.path(), String::from_utf8_lossy(&record.bytes));
        let folder = path.parent().unwrap_or(path);
        let above = folder.parent().unwrap_or(folder);
        let mut note = |path: PathBuf, sum: Option<Sum>| self.files.entry(merged(&path)).or_default().extend(sum);
        match path.extension().and_then(|ending| ending.to_str()) {
            Some("md5sums") => {
                for (sum, file) in text.lines().filter_map(|line| line.split_once("  ")) {
                    note(Path::new("/").join(file), Some(Sum::Md5(sum.into())));
                }
            }
            Some("json") => {
                let package: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
                let files = package["files"].as_array().into_iter().flatten().filter_map(|file| file.as_str());
                files.for_each(|file| note(above.join(file), None));
            }
            Some(_) => text.lines().for_each(|file| note(folder.join(file), None)),
            None => {
                let mut rows = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
                for row in rows.records().flatten() {
                    let sum = row.get(1).and_then(|sum| sum.strip_prefix("sha256=")).map(|sum| Sum::Sha256(sum.into()));
                    note(above.join(row.get(0).unwrap_or_default()), sum);
                }
            }
        }
    }

    pub fn lists(&self, path: &Path) -> bool {
        let is_distributions = path.starts_with("/usr") && !path.starts_with("/usr/local");
        let is_distributions =
            is_distributions || ["/bin", "/sbin", "/lib", "/lib64"].iter().any(|it| path.starts_with(it));
        self.files.contains_key(&merged(path)) || (self.has_unread && is_distributions)
    }

    /// Whether a package has this very file.
    pub fn explains(&self, file: &Entry) -> bool {
        let fits = |sum: &Sum| match sum {
            Sum::Md5(sum) => *sum == hex::encode(Md5::digest(&file.bytes)),
            Sum::Sha256(sum) => *sum == base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&file.bytes)),
        };
        match self.files.get(&merged(file.path())).filter(|sums| !sums.is_empty()) {
            Some(sums) => file.kind == Kind::File && sums.iter().any(fits),
            // Links and settings have no sum.
            None => self.lists(file.path()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_explains_a_file_only_with_the_content_that_it_gives() {
        let file = |path: &str, text: &str| Entry::new(path, Kind::File, false, text.into());
        let mut records = Records::default();
        // The sums are those of "a".
        records.add(&file("/var/lib/dpkg/info/grep.md5sums", "0cc175b9c0f1b6a831c399e269772661  bin/grep\n"));
        records.add(&file("/var/lib/dpkg/info/grep.list", "/bin\n/bin/grep\n/bin/link\n"));
        let sum = "sha256=ypeBEsobvcr6wjGzmiPcTaeG7_gUfE5yuYB3ha_uSLs,1";
        records.add(&file(
            "/env/lib/site-packages/a-1.dist-info/RECORD",
            &format!("a.pth,{sum}\r\n../../bin/a,{sum}\r\n"),
        ));
        for path in ["/usr/bin/grep", "/env/lib/site-packages/a.pth", "/env/bin/a"] {
            assert!(records.explains(&file(path, "a")) && !records.explains(&file(path, "b")), "{path}");
        }
        assert!(records.lists("/usr/bin/link".as_ref()) && !records.explains(&file("/usr/bin/cmp", "a")));
    }
}
