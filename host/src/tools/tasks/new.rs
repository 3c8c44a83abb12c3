//! Writes one sound task to edit.

use crate::authoring::scripts::{TEMPLATES, put};
use crate::report::Printout;
use harnest_base::error::{Error, Result};
use std::path::Path;

const FILES: [&str; 6] = [
    "instruction.md",
    "task.toml",
    "environment/Dockerfile",
    "environment/prices.csv",
    "tests/test.sh",
    "solution/solve.sh",
];

/// `harnest tasks new`: writes a small task that passes `tasks check` to the new folder `dir`.
pub fn new_task(dir: impl AsRef<Path>) -> Result<Printout> {
    let dir = dir.as_ref();
    if dir.symlink_metadata().is_ok() {
        return Err(Error::in_file(dir, "exists, and tasks new overwrites nothing; choose another name"));
    } else if dir.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b".")) {
        return Err(Error::in_file(dir, "would be hidden, and so passed over; give a name such as tasks/sum-prices"));
    }
    std::fs::create_dir_all(dir).map_err(|cause| Error::in_file(dir, format!("cannot be made a folder: {cause}")))?;
    for name in FILES {
        let template = TEMPLATES.get_file(Path::new("new").join(name)).expect("the file is among the templates");
        put(&dir.join(name), template.contents())?;
    }
    let json = serde_json::json!({ "dir": dir.to_string_lossy(), "files": FILES });
    let dir = dir.display();
    let text = format!(
        "Wrote a working task to {dir}. Make it yours:\n  \
         instruction.md     what the harness is asked to do\n  \
         environment/       the files that it starts with\n  \
         tests/test.sh      the hidden verifier\n  \
         solution/solve.sh  a solution, which shows that the verifier can be passed\n  \
         task.toml          a check that the harness may run, and time limits\n\
         Then: harnest tasks check {dir}"
    );
    Ok(Printout::new(text, json))
}
