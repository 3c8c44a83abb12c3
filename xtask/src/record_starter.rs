//! `cargo xtask record-starter`: tops up the starter's recording, so that its study needs no live call.

use crate::starter::Starter;
use anyhow::Result;
use std::path::Path;

pub fn run(harnest: Option<&Path>) -> Result<()> {
    let starter = Starter::open("record-starter", harnest)?;
    println!("{}", starter.record("study")?);
    starter.remove()
}
