//! Quantizes a published checkpoint into a file of our own, and reads that file back.
//!
//! The file is the network's arrays as they lie in memory, in the order that `Llama::load` asks for them.

use crate::config::Config;
use crate::llama::{Llama, Source};
use crate::matrix::{Matrix, Shape};
use crate::simd::{LANES, Lanes};
use atomic_write_file::AtomicWriteFile;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use harnest_base::error::{Error, Result};
use safetensors::{Dtype, SafeTensors};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

/// Its number changes whenever the layout or the rounding does.
pub const FILE_NAME: &str = "weights-1.bin";

/// Quantizes `checkpoint`, and leaves the result at `target` whole or not at all. The caller holds the lock.
pub fn convert(config: Config, checkpoint: &Path, target: &Path) -> Result<Llama> {
    let file = File::open(checkpoint).map_err(|cause| Error::io(checkpoint, cause))?;
    // SAFETY: nothing of ours writes to a finished checkpoint, and the map ends with this function.
    let bytes = unsafe { memmap2::Mmap::map(&file) }.map_err(|cause| Error::io(checkpoint, cause))?;
    let tensors = SafeTensors::deserialize(&bytes)
        .map_err(|cause| Error::in_file(checkpoint, format!("is not a whole safetensors file: {cause}")))?;
    let output = harnest_base::files::draft(target, 0o666).map_err(|cause| Error::io(target, cause))?;
    let mut converter = Converter { checkpoint, tensors, target, output };
    let llama = Llama::load(config, &mut converter)?;
    converter.output.commit().map_err(|cause| Error::io(target, cause))?;
    Ok(llama)
}

pub fn read(config: Config, path: &Path) -> Result<Llama> {
    let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
    Llama::load(config, &mut Reader { path, file })
}

struct Converter<'a> {
    checkpoint: &'a Path,
    tensors: SafeTensors<'a>,
    target: &'a Path,
    output: AtomicWriteFile,
}

impl Converter<'_> {
    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let wrong = |problem: String| Error::in_file(self.checkpoint, format!("tensor `{name}` {problem}"));
        let tensor = self.tensors.tensor(name).map_err(|_| wrong("is missing".into()))?;
        if tensor.shape() != shape {
            return Err(wrong(format!("has the shape {:?}, and config.json implies {shape:?}", tensor.shape())));
        }
        let pairs = tensor.data().as_chunks().0.iter();
        match tensor.dtype() {
            Dtype::BF16 => Ok(pairs.map(|&bytes| bf16::from_le_bytes(bytes).to_f32()).collect()),
            Dtype::F16 => Ok(pairs.map(|&bytes| f16::from_le_bytes(bytes).to_f32()).collect()),
            Dtype::F32 => Ok(tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()),
            other => Err(wrong(format!("is {other:?}, and only BF16, F16 and F32 are supported"))),
        }
    }

    fn write(&mut self, array: &[impl Pod]) -> Result<()> {
        self.output.write_all(cast_slice(array)).map_err(|cause| Error::io(self.target, cause))
    }
}

impl Source for Converter<'_> {
    fn vector(&mut self, name: &str, width: usize) -> Result<Vec<Lanes>> {
        let vector = self.floats(name, &[width])?;
        self.write(&vector)?;
        Ok(vector.as_chunks().0.to_vec())
    }

    fn matrix(&mut self, name: &str, shape: Shape) -> Result<Matrix> {
        let matrix = Matrix::quantize(shape, &self.floats(name, &[shape.rows, shape.columns])?);
        self.write(&matrix.blocks)?;
        self.write(&matrix.units)?;
        Ok(matrix)
    }
}

struct Reader<'a> {
    path: &'a Path,
    file: File,
}

impl Reader<'_> {
    fn fill(&mut self, array: &mut [impl Pod]) -> Result<()> {
        let damaged = |cause| Error::at(self.path, format!("{cause}; delete this file, and it is made again"));
        self.file.read_exact(cast_slice_mut(array)).map_err(damaged)
    }
}

impl Source for Reader<'_> {
    fn vector(&mut self, _name: &str, width: usize) -> Result<Vec<Lanes>> {
        let mut vector = vec![[0.0; LANES]; width / LANES];
        self.fill(&mut vector)?;
        Ok(vector)
    }

    fn matrix(&mut self, _name: &str, shape: Shape) -> Result<Matrix> {
        let mut matrix = Matrix::zeros(shape);
        self.fill(&mut matrix.blocks)?;
        self.fill(&mut matrix.units)?;
        Ok(matrix)
    }
}
