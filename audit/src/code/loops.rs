//! The loops of a function.
//!
//! Compilers rotate loops and move parts of them away, so a range of addresses will not do. A loop
//! here is a set of blocks that can all reach each other. Without the ways back to its first block,
//! what can still reach itself is a loop within it.

use super::blocks::{self, Block};
use super::step::Step;

/// Deeper loops count as part of the one round them, which bounds the work.
const MAX_DEPTH: usize = 24;

pub struct Body {
    /// From its first block on, without those of the loops within it.
    pub steps: Vec<Step>,
    pub is_innermost: bool,
}

/// Every loop, in no set order.
pub fn of(steps: &[Step]) -> Vec<Body> {
    let mut blocks = blocks::of(steps);
    let mut search = Search::new(blocks.len());
    let outermost = search.cycles(&blocks, &(0..blocks.len()).collect::<Vec<_>>());
    let mut waiting: Vec<_> = outermost.into_iter().map(|members| (members, 1)).collect();
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| predecessors[next].push(index));
    }
    let (mut bodies, mut is_nested) = (Vec::new(), vec![false; blocks.len()]);
    while let Some((mut members, depth)) = waiting.pop() {
        let is_entry = |&block: &usize| {
            predecessors[block].iter().any(|from| members.binary_search(from).is_err())
        };
        let first = members.iter().position(is_entry).unwrap_or(0);
        let header = members[first];
        members.iter().for_each(|&block| blocks[block].successors.retain(|&next| next != header));
        let inner = if depth < MAX_DEPTH { search.cycles(&blocks, &members) } else { Vec::new() };
        members.iter().for_each(|&block| is_nested[block] = false);
        inner.iter().flatten().for_each(|&block| is_nested[block] = true);
        members.rotate_left(first);
        let own = members.iter().filter(|&&block| !is_nested[block]);
        let steps = own.flat_map(|&block| &steps[blocks[block].steps.clone()]).copied().collect();
        bodies.push(Body { steps, is_innermost: inner.is_empty() });
        waiting.extend(inner.into_iter().map(|members| (members, depth + 1)));
    }
    bodies
}

/// Tarjan's search for strongly connected components, without recursion.
struct Search {
    /// When each block was reached: `UNSEEN` before that, and `DONE` once it has its component or
    /// if it is not among those searched.
    order: Vec<usize>,
    lowest: Vec<usize>,
}

const UNSEEN: usize = 0;
const DONE: usize = usize::MAX;

impl Search {
    fn new(blocks: usize) -> Self {
        Self { order: vec![DONE; blocks], lowest: vec![0; blocks] }
    }

    /// The components among `members` that hold a cycle, each sorted.
    fn cycles(&mut self, blocks: &[Block], members: &[usize]) -> Vec<Vec<usize>> {
        members.iter().for_each(|&block| self.order[block] = UNSEEN);
        let (mut found, mut open, mut clock) = (Vec::new(), Vec::new(), UNSEEN);
        for &root in members {
            let mut path = Vec::from_iter((self.order[root] == UNSEEN).then_some((root, 0)));
            while let Some((block, tried)) = path.pop() {
                if self.order[block] == UNSEEN {
                    clock += 1;
                    (self.order[block], self.lowest[block]) = (clock, clock);
                    open.push(block);
                }
                if let Some(&next) = blocks[block].successors.get(tried) {
                    path.push((block, tried + 1));
                    match self.order[next] {
                        UNSEEN => path.push((next, 0)),
                        order => self.lowest[block] = self.lowest[block].min(order),
                    }
                    continue;
                }
                if let Some(&(parent, _)) = path.last() {
                    self.lowest[parent] = self.lowest[parent].min(self.lowest[block]);
                }
                if self.lowest[block] == self.order[block] {
                    let start = open.iter().rposition(|&other| other == block).unwrap_or(0);
                    let mut component = open.split_off(start);
                    component.iter().for_each(|&member| self.order[member] = DONE);
                    component.sort_unstable();
                    if component.len() > 1 || blocks[block].successors.contains(&block) {
                        found.push(component);
                    }
                }
            }
        }
        found
    }
}
