//! The policies, on traces as the host writes them.

mod blocks;
mod errors;
mod feedback;
mod playbook;
mod rungs;
mod sequences;
mod stalls;
mod walk;
