//! Reads a program from the text that `c/fuse.c` writes.
//!
//! A plan carries the program as text, so that it reaches parallel workers and `EXPLAIN` shows it.
//!
//! ```text
//! tree    = operand " " ("+" | "-" | "*" | "/" | "%") " " operand | operand
//! operand = "#" N | "#" N "::numeric" | number | "(" tree ")" | "(- " operand ")"
//!         | ("sqrt" | "abs" | "ceil" | "floor") "(" tree ")" | "div(" tree ", " tree ")"
//!         | ("round" | "trunc") "(" tree ", " places ")" | "numeric(" tree ", " p ", " s ")"
//! ```
//!
//! `#1::numeric` is an argument that is an integer.

use std::mem::ManuallyDrop;

use pagesum::numeric::{Numeric, SmallNumeric, Typmod};

use crate::program::{MAX_NODES, Node, Operation, Program};

const BLANK: Node =
    Node { operation: Operation::Argument, left: 0, right: 0, parameter: 0, arguments: 0 };
const OPERATORS: [(&str, Operation); 5] = [
    (" + ", Operation::Add),
    (" - ", Operation::Subtract),
    (" * ", Operation::Multiply),
    (" / ", Operation::Divide),
    (" % ", Operation::Modulo),
];
const FUNCTIONS: [(&str, Operation); 9] = [
    ("(- ", Operation::Negate),
    ("div(", Operation::DivTrunc),
    ("sqrt(", Operation::Sqrt),
    ("abs(", Operation::Abs),
    ("ceil(", Operation::Ceil),
    ("floor(", Operation::Floor),
    ("round(", Operation::Round),
    ("trunc(", Operation::Trunc),
    ("numeric(", Operation::ApplyTypmod),
];

/// `None` unless the text is a program that fits, and that has only this many arguments.
pub fn parse(text: &str, arguments: usize) -> Option<Program> {
    let program = Program {
        nodes: [BLANK; _],
        count: 0,
        values: [SmallNumeric::from(0); _],
        rows_to_skip: 0,
        has_just_failed: false,
        kept: ManuallyDrop::new(Numeric::ZERO),
    };
    let mut parser = Parser { text, rest: text, arguments, depth: 0, program };
    parser.tree()?;
    (parser.rest.is_empty() && parser.program.count > 1).then_some(parser.program)
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    arguments: usize,
    depth: usize,
    program: Program,
}

impl<'a> Parser<'a> {
    /// Gives the index of its node, as `operand` and `push` do.
    fn tree(&mut self) -> Option<u8> {
        let left = self.operand()?;
        let Some(operation) = self.one_of(&OPERATORS) else { return Some(left) };
        let right = self.operand()?;
        self.push(Node { operation, left, right, ..BLANK })
    }

    fn operand(&mut self) -> Option<u8> {
        if let Some(operation) = self.one_of(&FUNCTIONS) {
            self.enclosed(|parser| parser.call(operation))
        } else if self.skip("(").is_some() {
            self.enclosed(Self::tree)
        } else if self.skip("#").is_some() {
            self.argument()
        } else {
            self.constant()
        }
    }

    fn enclosed(&mut self, read: impl FnOnce(&mut Self) -> Option<u8>) -> Option<u8> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_NODES)?;
        let node = read(self)?;
        self.depth -= 1;
        self.skip(")").and(Some(node))
    }

    fn call(&mut self, operation: Operation) -> Option<u8> {
        let mut node = Node { operation, left: self.tree()?, ..BLANK };
        match operation {
            Operation::DivTrunc => node.right = self.skip(", ").and_then(|()| self.tree())?,
            Operation::Round | Operation::Trunc => node.parameter = self.parameter()?,
            Operation::ApplyTypmod => {
                node.parameter = Typmod::new(self.parameter()?, self.parameter()?).ok()?.to_raw();
            }
            _ => {}
        }
        self.push(node)
    }

    fn parameter(&mut self) -> Option<i32> {
        self.skip(", ")?;
        self.number().parse().ok()
    }

    fn argument(&mut self) -> Option<u8> {
        let index = self.number().parse::<usize>().ok()?.checked_sub(1)?;
        let operation = self.skip("::numeric").map_or(Operation::Argument, |()| Operation::Integer);
        let parameter = (index < self.arguments).then_some(index as i32)?;
        self.push(Node {
            operation,
            parameter,
            arguments: 1_u32.checked_shl(index as u32)?,
            ..BLANK
        })
    }

    fn constant(&mut self) -> Option<u8> {
        let parameter = (self.text.len() - self.rest.len()) as i32;
        let number = self.number();
        let right = number.len().try_into().ok()?;
        let index =
            self.push(Node { operation: Operation::Constant, right, parameter, ..BLANK })?;
        self.program.values[usize::from(index)] =
            SmallNumeric::from_numeric(&number.parse().ok()?)?;
        Some(index)
    }

    fn number(&mut self) -> &'a str {
        let len = self.rest.bytes().take_while(|byte| b"-.0123456789".contains(byte)).count();
        let number;
        (number, self.rest) = self.rest.split_at(len);
        number
    }

    fn one_of(&mut self, choices: &[(&str, Operation)]) -> Option<Operation> {
        choices.iter().find_map(|&(text, operation)| self.skip(text).and(Some(operation)))
    }

    fn skip(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text)?;
        Some(())
    }

    fn push(&mut self, mut node: Node) -> Option<u8> {
        let below = |index: u8| self.program.nodes[usize::from(index)].arguments;
        if node.operation.is_binary() {
            node.arguments = below(node.left) | below(node.right);
        } else if !node.operation.is_leaf() {
            node.arguments = below(node.left);
        }
        let index = self.program.count as u8;
        *self.program.nodes.get_mut(usize::from(index))? = node;
        self.program.count += 1;
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use pagesum::numeric::{Error, Numeric};

    use super::*;
    use crate::program::Inputs;

    /// `#1` is 2.50, `#2` is the integer 7, and `#3` is NULL.
    struct Row {
        first: Vec<u8>,
        nulls: u32,
        cancelled: bool,
    }

    impl Inputs for Row {
        fn nulls(&self) -> u32 {
            self.nulls
        }

        fn numeric(&self, index: usize) -> &[u8] {
            assert_eq!(index, 0);
            &self.first
        }

        fn integer(&self, index: usize) -> i64 {
            assert_eq!(index, 1);
            7
        }

        fn must_stop(&self) -> bool {
            self.cancelled
        }
    }

    fn run(text: &str, cancelled: bool) -> Result<String, Error> {
        let first = "2.50".parse::<Numeric>().unwrap().to_disk();
        let row = Row { first, nulls: u32::from(text.contains("#3")) << 2, cancelled };
        parse(text, 3).unwrap().evaluate(&row, |it| it.map_or("NULL".into(), Numeric::to_string))
    }

    #[test]
    fn programs_give_their_values() {
        for (text, expected) in [
            ("#1 * (1 - #2::numeric)", "-15.00"),
            ("div(#1 + 10, -3) % 3", "-1"),
            ("numeric((- #1) / 3, 5, 2)", "-0.83"),
            ("round(sqrt(#1), 3) + trunc(abs(ceil(#1) - floor(99.5)), -1)", "91.581"),
            ("#3 / 0", "NULL"),
        ] {
            assert_eq!(run(text, false).as_deref(), Ok(expected), "{text}");
        }
        assert_eq!(run("#3 * (#1 / 0)", false), Err(Error::DivisionByZero));
    }

    #[test]
    fn a_stop_is_seen_between_operations() {
        assert!(run("round(#1, 50) * #1", true).is_err());
        assert!(run("round(#1, 50) * #1", false).is_ok());
    }

    #[test]
    fn other_text_is_refused() {
        let deep = "(".repeat(100_000);
        let long = (0..25).fold("#1".to_owned(), |tree, _| format!("({tree} + #1)"));
        let wide = format!("#1 + {}", "7".repeat(39));
        for text in ["", "#1", "#0 + 1", "#4 + 1", "1 + 2 + 3", "abs(1", "é", &deep, &long, &wide]
        {
            assert!(parse(text, 3).is_none(), "{text}");
        }
    }
}
