//! What an object file defines and what it needs, for ELF, Mach-O and COFF alike.

use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol};

pub struct ObjectFile<'a>(object::File<'a>);

impl<'a> ObjectFile<'a> {
    /// `None` for a format that we do not read, such as WebAssembly.
    pub fn parse(bytes: &'a [u8]) -> Result<Option<Self>, String> {
        // LLVM's bitcode, bare and in Apple's wrapper.
        if bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B") {
            return Err("the compiler wrote no machine code, in spite of -fno-lto".to_owned());
        }
        match object::FileKind::parse(bytes) {
            Ok(_) => object::File::parse(bytes).map(|file| Some(Self(file))),
            Err(_) if !bytes.is_empty() => Ok(None),
            Err(error) => Err(error),
        }
        .map_err(|error| format!("the compiler wrote no readable object: {error}"))
    }

    pub fn exported(&self) -> impl Iterator<Item = &'a str> {
        self.exported_symbols().map(|symbol| self.name_in_c(&symbol))
    }

    pub fn undefined(&self) -> impl Iterator<Item = &'a str> {
        let undefined = self.0.symbols().filter(|symbol| symbol.is_undefined());
        undefined.map(|symbol| self.name_in_c(&symbol)).filter(|name| !name.is_empty())
    }

    /// Only ELF records a function's size. Elsewhere it is taken to reach the next exported symbol.
    pub fn code_of(&self, function: &str) -> Option<&'a [u8]> {
        let symbol = self.exported_symbols().find(|symbol| self.name_in_c(symbol) == function)?;
        let section = self.0.section_by_index(symbol.section_index()?).ok()?;
        // The lowest bit marks Thumb code on 32-bit Arm.
        let thumb = self.0.architecture() == object::Architecture::Arm;
        let start = symbol.address() & !u64::from(thumb);
        let neighbours =
            self.exported_symbols().filter(|other| other.section() == symbol.section());
        let next =
            neighbours.map(|other| other.address()).filter(|&at| at > symbol.address()).min();
        let length = match symbol.size() {
            0 => next.unwrap_or(section.address() + section.size()).checked_sub(start)?,
            size => size,
        };
        section.data_range(start, length).ok()?
    }

    fn exported_symbols(&self) -> impl Iterator<Item = object::Symbol<'a, '_>> {
        self.0.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined())
    }

    fn name_in_c(&self, symbol: &object::Symbol<'a, '_>) -> &'a str {
        let name = symbol.name().unwrap_or_default();
        let underscored = match self.0.format() {
            BinaryFormat::MachO => true,
            BinaryFormat::Coff => self.0.architecture() == object::Architecture::I386,
            _ => false,
        };
        name.strip_prefix('_').filter(|_| underscored).unwrap_or(name)
    }
}
