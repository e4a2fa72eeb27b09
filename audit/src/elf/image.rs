//! One ELF file's sections, symbols and relocations, all in one space of addresses.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationTarget, SectionIndex, SectionKind, SymbolKind, elf,
};

use super::functions::{self, Function, Symbol};
use crate::build_record::BuildRecord;
use crate::code::{Code, Relocation};
use crate::error::Error;
use crate::report::Architecture;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// An object's sections all start at 0, so each gets its index above this many bits.
const SECTION_SHIFT: u32 = 40;
/// What a program calls to ask what the processor can do, where it does not use `cpuid` itself.
const DETECTORS: [&str; 5] =
    ["__cpu_model", "__cpu_features2", "__aarch64_cpu_features", "getauxval", "__get_cpuid"];

pub struct Image<'a> {
    pub architecture: Architecture,
    /// In order of address, and none overlaps another.
    pub functions: Vec<Function<'a>>,
    /// Whether a symbol shows that code is chosen at run time.
    pub names_a_detector: bool,
    is_object: bool,
    /// The bytes of each section, by its address.
    memory: BTreeMap<u64, &'a [u8]>,
    relocations: BTreeMap<u64, Relocation>,
    comment: &'a [u8],
    /// The sections that are not code, or all segments if the file has no sections.
    data: Vec<&'a [u8]>,
    build_record: OnceLock<Arc<BuildRecord>>,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let architecture = architecture_of(bytes)?;
        let file = Elf::parse(bytes).map_err(Error::malformed)?;
        let is_object = file.kind() == ObjectKind::Relocatable;
        let comment = file.section_by_name(".comment").and_then(|section| section.data().ok());
        let mut image = Self {
            architecture,
            functions: Vec::new(),
            names_a_detector: false,
            is_object,
            memory: BTreeMap::new(),
            relocations: BTreeMap::new(),
            comment: comment.unwrap_or_default(),
            data: Vec::new(),
            build_record: OnceLock::new(),
        };
        let code = image.load(&file, bytes.len())?;
        let symbols = image.read_symbols(&file, bytes.len())?;
        if is_object {
            image.read_relocations(&file, bytes.len())?;
        }
        // An object's table is empty until it is linked, and its symbols are all there.
        let unwind = file.section_by_name(".eh_frame").filter(|_| !is_object);
        let unwound = match unwind {
            Some(table) => {
                functions::unwound(table.address(), table.data().map_err(Error::malformed)?)
            }
            None => Vec::new(),
        };
        let decode =
            |address, bytes| Code { architecture, address, bytes, relocations: &image.relocations };
        image.functions = functions::find(&code, symbols, unwound, decode);
        Ok(image)
    }

    pub fn code(&self, function: &Function<'a>) -> Code<'_> {
        let Function { address, bytes, .. } = *function;
        Code { architecture: self.architecture, address, bytes, relocations: &self.relocations }
    }

    pub fn build_record(&self) -> Arc<BuildRecord> {
        let read = || Arc::new(BuildRecord::read(self.comment, self.data.iter().copied()));
        Arc::clone(self.build_record.get_or_init(read))
    }

    /// The index of the function that starts here.
    pub fn function_at(&self, address: u64) -> Option<usize> {
        self.functions.binary_search_by_key(&address, |function| function.address).ok()
    }

    pub fn word_at(&self, address: u64) -> Option<u32> {
        let (start, bytes) = self.memory.range(..=address).next_back()?;
        let word = bytes.get(usize::try_from(address - start).ok()?..)?.first_chunk()?;
        Some(u32::from_le_bytes(*word))
    }

    /// As a disassembler shows it.
    pub fn shown(&self, address: u64) -> u64 {
        if self.is_object { address % (1 << SECTION_SHIFT) } else { address }
    }

    fn placed(&self, section: Option<SectionIndex>, address: u64) -> u64 {
        let base = section.filter(|_| self.is_object).map_or(0, |index| index.0 as u64);
        (base << SECTION_SHIFT).wrapping_add(address)
    }

    /// Fills `memory` and `data`, and returns the parts that are code.
    fn load(
        &mut self,
        file: &Elf<'a>,
        file_bytes: usize,
    ) -> Result<BTreeMap<u64, &'a [u8]>, Error> {
        let mut parts = Vec::new();
        let mut is_intermediate = false;
        for section in file.sections() {
            let bytes = section.data().map_err(Error::malformed)?;
            is_intermediate |=
                section.name_bytes().is_ok_and(|name| name.starts_with(b".gnu.lto_"));
            let is_code = section.kind() == SectionKind::Text;
            if is_code
                || matches!(
                    section.kind(),
                    SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString
                )
            {
                parts.push((self.placed(Some(section.index()), section.address()), bytes, is_code));
            }
        }
        let has_sections = !parts.is_empty();
        for segment in file.elf_program_headers() {
            let bytes = segment.data(LittleEndian, file.data());
            let bytes =
                bytes.map_err(|()| Error::malformed("a segment lies beyond the end of the file"));
            // A file of debugging information has the segments' headers, but not their bytes.
            if !has_sections && segment.p_type(LittleEndian) == elf::PT_LOAD {
                let is_code = segment.p_flags(LittleEndian).contains(elf::PF_X);
                parts.push((segment.p_vaddr(LittleEndian), bytes?, is_code));
            }
        }
        parts.retain(|(_, bytes, _)| !bytes.is_empty());
        if parts.iter().map(|(_, bytes, _)| bytes.len() as u64).sum::<u64>() > file_bytes as u64 {
            return Err(Error::malformed("its sections overlap"));
        }
        if parts.iter().any(|(address, bytes, _)| address.checked_add(bytes.len() as u64).is_none())
        {
            return Err(Error::malformed("a section lies beyond the last address"));
        }
        self.memory = parts.iter().map(|&(address, bytes, _)| (address, bytes)).collect();
        let data = parts.iter().filter(|(.., is_code)| !is_code || !has_sections);
        self.data = data.map(|&(_, bytes, _)| bytes).collect();
        let code: BTreeMap<_, _> = parts
            .iter()
            .filter(|part| part.2)
            .map(|&(address, bytes, _)| (address, bytes))
            .collect();
        if code.is_empty() && is_intermediate { Err(Error::IntermediateCode) } else { Ok(code) }
    }

    fn read_symbols(
        &mut self,
        file: &Elf<'a>,
        file_bytes: usize,
    ) -> Result<Vec<Symbol<'a>>, Error> {
        let mut symbols = Vec::new();
        let mut name_bytes = 0;
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let name = symbol.name_bytes().map_err(Error::malformed)?;
            // Names may share their ends, but not so often.
            name_bytes += name.len() as u64;
            if name_bytes > 64 * file_bytes as u64 {
                return Err(Error::malformed("the names of its symbols overlap"));
            }
            self.names_a_detector |= symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC
                || DETECTORS.iter().any(|detector| name.starts_with(detector.as_bytes()));
            if symbol.kind() == SymbolKind::Text && symbol.section_index().is_some() {
                let address = self.placed(symbol.section_index(), symbol.address());
                symbols.push(Symbol { address, size: symbol.size(), name });
            }
        }
        Ok(symbols)
    }

    fn read_relocations(&mut self, file: &Elf<'a>, file_bytes: usize) -> Result<(), Error> {
        let mut count = 0;
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            for (offset, relocation) in section.relocations() {
                count += 1;
                if count > file_bytes {
                    return Err(Error::malformed("its tables of relocations overlap"));
                }
                let symbol = match relocation.target() {
                    RelocationTarget::Symbol(index) => {
                        Some(file.symbol_by_index(index).map_err(Error::malformed)?)
                    }
                    _ => None,
                };
                let target =
                    symbol.filter(|symbol| symbol.section_index().is_some()).map(|symbol| {
                        self.placed(symbol.section_index(), symbol.address())
                            .wrapping_add_signed(relocation.addend())
                    });
                let is_absolute = matches!(
                    relocation.flags(),
                    RelocationFlags::Elf {
                        r_type: elf::R_X86_64_32 | elf::R_X86_64_32S | elf::R_X86_64_64
                    }
                );
                let place = self.placed(Some(section.index()), offset);
                self.relocations.insert(place, Relocation { target, is_absolute });
            }
        }
        Ok(())
    }
}

/// From the header's first bytes, which have one layout in every kind of ELF file.
fn architecture_of(bytes: &[u8]) -> Result<Architecture, Error> {
    let Some(&[_, _, _, _, class, order, .., low, high]) = bytes.first_chunk::<20>() else {
        return Err(Error::malformed("it ends within its header"));
    };
    let machine = u16::from_le_bytes(if order == 2 { [high, low] } else { [low, high] });
    let name = match (machine, class, order) {
        (62, 2, 1) => return Ok(Architecture::X86_64),
        (183, 2, 1) => return Ok(Architecture::Aarch64),
        (3 | 62, 1, _) => "32-bit x86".to_owned(),
        (40 | 183, 1, _) => "32-bit Arm".to_owned(),
        (183, _, 2) => "big-endian aarch64".to_owned(),
        (20 | 21, ..) => "PowerPC".to_owned(),
        (22, ..) => "s390".to_owned(),
        (243, ..) => "RISC-V".to_owned(),
        (62 | 183, ..) => {
            return Err(Error::malformed("its header has no known class or byte order"));
        }
        _ => format!("the ELF machine {machine}"),
    };
    Err(Error::Architecture(name))
}
