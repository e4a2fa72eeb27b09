//! A kernel that runs here, and the choice of the best.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::checksum;
use super::error::KernelError;
use super::info::{KERNELS, KernelInfo, kernels};
#[cfg(feature = "numeric")]
use super::numeric;
use super::table::Runnable;

/// A kernel that this processor runs, and that has given the known answers.
#[derive(Clone, Copy)]
pub struct Kernel(&'static OwnRows);

/// A kernel promises its own tier of these algorithms. Any other asks its table for the best row
/// that the kernel allows, and is not named here.
struct OwnRows {
    info: KernelInfo,
    checksum: Runnable<checksum::Functions>,
    #[cfg(feature = "numeric")]
    numeric: Runnable<numeric::Functions>,
}

impl Kernel {
    /// The fastest kernel here, which is what every call uses unless told otherwise.
    ///
    /// # Panics
    ///
    /// If even the portable Rust kernel gives wrong answers, which takes a broken compiler or
    /// processor.
    #[inline]
    pub fn best() -> Self {
        static BEST: OnceLock<Kernel> = OnceLock::new();
        *BEST.get_or_init(|| {
            kernels().find_map(|info| info.kernel().ok()).expect("no kernel gives right answers")
        })
    }

    /// The kernel with this [name](KernelInfo::name).
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be used here.
    pub fn by_name(name: &str) -> Result<Self, KernelError> {
        let index = KERNELS.iter().position(|kernel| kernel.0 == name);
        KernelInfo { index: index.ok_or(KernelError::UnknownName)? }.kernel()
    }

    /// Every kernel that can be used here, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        kernels().filter_map(|info| info.kernel().ok())
    }

    /// Its name, such as `c-avx2`.
    pub fn name(self) -> &'static str {
        self.info().name()
    }

    /// How it was built.
    pub fn info(self) -> KernelInfo {
        self.0.info
    }

    #[inline(always)]
    pub(crate) fn checksum(self) -> Runnable<checksum::Functions> {
        self.0.checksum
    }

    #[cfg(feature = "numeric")]
    #[inline(always)]
    pub(crate) fn numeric(self) -> Runnable<numeric::Functions> {
        self.0.numeric
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::best()
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl KernelInfo {
    /// The kernel itself.
    ///
    /// # Errors
    ///
    /// If the processor or this build lacks it, or it gives wrong answers.
    pub fn kernel(self) -> Result<Kernel, KernelError> {
        static CHECKED: [OnceLock<Result<OwnRows, KernelError>>; KERNELS.len()] =
            [const { OnceLock::new() }; _];
        let rows = CHECKED[self.index].get_or_init(|| {
            Ok(OwnRows {
                info: self,
                checksum: checksum::TABLE.exactly(self)?,
                #[cfg(feature = "numeric")]
                numeric: numeric::TABLE.exactly(self.for_numeric())?,
            })
        });
        rows.as_ref().map(Kernel).map_err(|error| *error)
    }
}

// Here, since the message lists the kernels that run.
impl fmt::Display for KernelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownName => {
                f.write_str("no kernel has that name; these run here:")?;
                Kernel::available().try_for_each(|kernel| write!(f, " {kernel}"))
            }
            Self::Unsupported { name, instruction_set } => {
                write!(f, "kernel {name} needs {instruction_set}, which this processor lacks")
            }
            Self::NotBuilt { name, reason } => write!(f, "kernel {name} was not built: {reason}"),
            Self::WrongAnswer { name } => {
                write!(f, "kernel {name} gives wrong answers; suspect the compiler that built it")
            }
        }
    }
}

impl std::error::Error for KernelError {}
