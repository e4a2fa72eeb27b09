//! An ELF file as functions and the data that they refer to.

mod functions;
mod image;

pub use image::Image;
