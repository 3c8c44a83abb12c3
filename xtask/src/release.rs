//! `cargo xtask release`: builds this machine's binary archive and wheel, and their checksums.
//!
//! It needs Python 3. The files run on systems whose C library is no older than this one's.

use crate::repository::{root, shell_in, without_own_variables};
use anyhow::Result;
use std::path::Path;
use xshell::{Shell, cmd};

const MATURIN: &str = "maturin==1.17.0";

/// `profile` is cargo's.
pub fn run(out: Option<&Path>, profile: &str) -> Result<()> {
    let out = std::path::absolute(out.unwrap_or(Path::new("dist")))?;
    let sh = shell_in(root())?;
    let scratch = sh.create_temp_dir()?;
    let venv = scratch.path().join("venv");
    cmd!(sh, "python3 -m venv {venv}").run()?;
    cmd!(sh, "{venv}/bin/pip install --quiet {MATURIN}").run()?;
    let maturin = cmd!(sh, "{venv}/bin/maturin build --profile {profile} --locked --strip --bindings bin");
    without_own_variables(maturin).args(["--manifest-path", "host/Cargo.toml", "--out"]).arg(&out).run()?;

    // The archive takes its binary from the wheel, so there is one build and the wheel is known to install.
    cmd!(sh, "{venv}/bin/pip install --quiet --no-index --find-links {out} harnest").run()?;
    write_archive(&sh, &venv.join("bin/harnest"), scratch.path(), &out)?;
    write_checksums(&out)
}

fn write_archive(sh: &Shell, harnest: &Path, scratch: &Path, out: &Path) -> Result<()> {
    let version = cmd!(sh, "{harnest} --version").read()?.replace(' ', "-");
    let platform = cmd!(sh, "rustc --print host-tuple").read()?;
    let name = format!("{version}-{platform}");
    let folder = sh.create_dir(scratch.join(&name))?;
    cmd!(sh, "cp -R {harnest} LICENSE README.md docs {folder}").run()?;
    for shell in ["bash", "zsh", "fish"] {
        let completions = cmd!(sh, "{harnest} completions {shell}").output()?.stdout;
        sh.write_file(folder.join(format!("completions/harnest.{shell}")), completions)?;
    }
    Ok(cmd!(sh, "tar -czf {out}/{name}.tar.gz -C {scratch} {name}").run()?)
}

fn write_checksums(out: &Path) -> Result<()> {
    let sh = shell_in(out)?;
    let files = sh.read_dir(out)?;
    let names = files.iter().filter_map(|file| file.file_name()?.to_str());
    let released = names.filter(|name| name.ends_with(".tar.gz") || name.ends_with(".whl"));
    let sums = cmd!(sh, "shasum -a 256").args(released.map(|name| format!("./{name}"))).read()?;
    println!("{sums}");
    Ok(sh.write_file("SHA256SUMS", sums + "\n")?)
}
