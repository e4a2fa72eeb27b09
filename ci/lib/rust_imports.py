"""Reads the paths that a crate's source names, and finds the modules that define them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Names = tuple[str, ...]
Kind = Literal["use", "re-export", "code", "macro"]

# Only the start of a block comment, since those nest.
PROSE = re.compile(
    r"""//[^\n]* | /\* | \b[bc]?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'""",
    re.VERBOSE | re.DOTALL,
)
TEST_ITEM = re.compile(
    r"""\#\[cfg\((?:test|all\(test,[^\]]*)\)\] \s* (?:\#\[[^\]]*\]\s*)* (?:pub(?:\([^)]*\))?\s+)?
    (?:mod|use|fn|impl|struct|enum|const|static)\b""",
    re.VERBOSE,
)
TOKEN = re.compile(
    r"""(?P<pub>\bpub(?:\([^)]*\))?\s+)? \buse\s+ (?P<use>[^;]+);
    | \bpub\(in\s[^)]*\)
    | \bmod\s+ (?P<mod>\w+) \s*[;{]
    | \b(?:fn|struct|enum|union|trait|type|(?<![*])const|(?<!')static(?:\s+mut)?|macro_rules!)
      \s+ (?!fn\b|unsafe\b) (?P<item>\w+)
    | (?<!\w) (?<!::) (?<![^.]\.) (?P<path>[A-Za-z_]\w*(?:::\w+)*) (?P<bang>!(?!=)\s*\{?)?
    | [{}]""",
    re.VERBOSE,
)


@dataclass(eq=False)
class Module:
    file: Path
    folder: Path
    parent: "Module | None" = None
    # The module under the crate's root that holds it.
    top: str = ""
    children: dict[str, "Module"] = field(default_factory=dict)
    items: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    # The name that each `use` gives, or `*`, and its path.
    uses: list[tuple[str, Names]] = field(default_factory=list)


@dataclass(frozen=True)
class Mention:
    module: Module
    line: int
    path: Names
    kind: Kind


@dataclass(frozen=True)
class Target:
    """A module, or an item in it. With no module, it is not of this crate."""

    module: Module | None
    is_item: bool = True


FOREIGN = Target(None)
# The `use`s that are being followed, since they can lead back to themselves.
Trail = tuple[tuple[Module, Names], ...]


def blank(text: str, start: int, end: int) -> str:
    return text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]


def code_of(text: str) -> str:
    """With spaces in place of comments, literals and tests."""
    end = 0
    while prose := PROSE.search(text, end):
        end, depth = prose.end(), int(prose[0] == "/*")
        marks = re.compile(r"/\*|\*/").finditer(text, end)
        while depth:
            mark = next(marks)
            end, depth = mark.end(), depth + (1 if mark[0] == "/*" else -1)
        text = blank(text, prose.start(), end)
    while test := TEST_ITEM.search(text):
        depth = 0
        for mark in re.compile(r"[][{};]").finditer(text, test.end()):
            depth += (mark[0] in "[{") - (mark[0] in "]}")
            if depth == 0 and mark[0] in ";}":
                break
        text = blank(text, test.start(), mark.end())
    return text


def leaves(tree: str) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` gives, and its path."""
    groups: list[Names] = [()]
    for words, end in re.findall(r"([^{},]*)([{},])", tree + ","):
        text, *rename = re.split(r"\sas\s", words)
        names = tuple(re.findall(r"\w+|\*", text))
        path = groups[-1] + names
        if end == "{":
            groups.append(path)
        elif names:
            path = path[:-1] if path[-1] == "self" else path
            name = rename[0].strip() if rename else path[-1]
            yield name, path[:-1] if name == "*" else path
        if end == "}":
            groups.pop()


class Crate:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mentions: list[Mention] = []
        self.root = Module(Path("src/lib.rs"), Path("src"))
        self.read(self.root)

    def read(self, module: Module) -> None:
        text = code_of((self.folder / module.file).read_text())
        # For each open brace: its module, and whether items in it belong to that module.
        scopes = [(module, True)]
        for token in TOKEN.finditer(text):
            module, is_outermost = scopes[-1]
            line = text.count("\n", 0, token.start()) + 1
            if token["use"]:
                for name, path in leaves(token["use"]):
                    module.uses.append((name, path))
                    kind: Kind = "re-export" if token["pub"] else "use"
                    self.mentions.append(Mention(module, line, path, kind))
            elif name := token["mod"]:
                folder = module.folder / name
                child = Module(module.file, folder, module, module.top or name)
                child = module.children.setdefault(name, child)
                if token[0].endswith("{"):
                    scopes.append((child, True))
                else:
                    is_folder = (self.folder / folder / "mod.rs").exists()
                    child.file = folder / "mod.rs" if is_folder else folder.with_suffix(".rs")
                    self.read(child)
            elif token["item"] and is_outermost:
                is_macro = token[0].startswith("macro_rules")
                (module.macros if is_macro else module.items).add(token["item"])
            elif token["path"]:
                path = tuple(token["path"].split("::"))
                if path[1:] or path[0] not in ("crate", "self", "super"):
                    kind = "macro" if token["bang"] else "code"
                    self.mentions.append(Mention(module, line, path, kind))
                if token[0].endswith("{"):
                    scopes.append((module, is_outermost))
            elif token[0] == "{":
                scopes.append((module, False))
            elif token[0] == "}":
                scopes.pop()

    def targets(self, mention: Mention) -> set[Target]:
        """Empty if the path leads into the crate, and to nothing there."""
        module: Module | None = mention.module
        found = self.resolve(mention.module, mention.path)
        if mention.path[1:] or mention.kind in ("use", "re-export"):
            return found
        # A macro is in scope in the modules below its own, with no `use`.
        while mention.kind == "macro" and module:
            if mention.path[0] in module.macros:
                return {Target(module)}
            module = module.parent
        # A lone word in code is never a module, but may be a variable of that name.
        return {target for target in found if target.is_item} or {FOREIGN}

    def resolve(self, module: Module, path: Names, trail: Trail = ()) -> set[Target]:
        found = self.look_up(module, path[0], trail)
        if not found and path[0] != "super":
            return {FOREIGN}
        for name in path[1:]:
            modules = [target.module for target in found if target.module and not target.is_item]
            # What follows an item is its variant or method.
            if modules:
                found = {target for inner in modules for target in self.look_up(inner, name, trail)}
        return found

    def look_up(self, module: Module, name: str, trail: Trail) -> set[Target]:
        """A name can be both a module and a function, or differ between targets."""
        scopes = {**module.children, "crate": self.root, "self": module, "super": module.parent}
        found = {Target(scopes[name], is_item=False)} if scopes.get(name) else set()
        if name in module.items or name in module.macros:
            found.add(Target(module))
        for given, path in module.uses:
            if given == name and (module, path) not in trail:
                found |= self.resolve(module, path, (*trail, (module, path)))
        if found:
            return found
        for given, path in module.uses:
            if given == "*" and (module, path) not in trail:
                longer = (*trail, (module, path))
                for target in self.resolve(module, path, longer):
                    if target.module and not target.is_item:
                        found |= self.look_up(target.module, name, longer)
        return found
