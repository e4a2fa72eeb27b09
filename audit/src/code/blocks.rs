//! A function as blocks of straight code, and the ways between them.

use std::ops::Range;

use super::step::{Flow, Step};

pub struct Block {
    pub steps: Range<usize>,
    pub successors: Vec<usize>,
}

/// In order of address. The last has no steps, and stands for every jump table.
pub fn of(steps: &[Step]) -> Vec<Block> {
    let target_of = |step: &Step| match step.flow {
        Flow::Branch(target) | Flow::Jump(target) => {
            let index = steps.partition_point(|step| step.address < target);
            steps.get(index).is_some_and(|step| step.address == target).then_some(index)
        }
        _ => None,
    };
    let mut starts = vec![0, steps.len()];
    for (index, step) in steps.iter().enumerate() {
        if !matches!(step.flow, Flow::Next | Flow::Call(_)) {
            starts.extend(target_of(step).into_iter().chain([index + 1]));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let block = |bounds: &[usize]| {
        let last = &steps[bounds[1] - 1];
        let next = match last.flow {
            Flow::Next | Flow::Call(_) | Flow::Branch(_) => {
                Some(bounds[1]).filter(|&next| next < steps.len())
            }
            Flow::JumpToComputed => Some(steps.len()),
            Flow::Jump(_) | Flow::Return | Flow::Leave => None,
        };
        let successors = next.into_iter().chain(target_of(last));
        let successors = successors.map(|step| starts.partition_point(|&start| start < step));
        Block { steps: bounds[0]..bounds[1], successors: successors.collect() }
    };
    let mut blocks: Vec<_> = starts.windows(2).map(block).collect();

    // The table is not read. Its cases are the blocks that nothing else leads to, but for padding.
    let mut is_reached = vec![false; blocks.len() + 1];
    blocks.iter().flat_map(|block| &block.successors).for_each(|&next| is_reached[next] = true);
    let is_padding = |block: &Block| steps[block.steps.clone()].iter().all(|step| step.is_padding);
    let cases =
        (1..blocks.len()).filter(|&index| !is_reached[index] && !is_padding(&blocks[index]));
    let successors = cases.collect();
    blocks.push(Block { steps: steps.len()..steps.len(), successors });
    blocks
}

/// Whether the function can run a step that is `wanted`, and end, without any that is `avoided`.
pub fn can_run_without(
    steps: &[Step],
    wanted: impl Fn(&Step) -> bool,
    avoided: impl Fn(&Step) -> bool,
) -> bool {
    let blocks = of(steps);
    let mut seen = vec![[false; 2]; blocks.len()];
    let mut waiting = vec![(0, false)];
    while let Some((index, had_wanted)) = waiting.pop() {
        let own = &steps[blocks[index].steps.clone()];
        if std::mem::replace(&mut seen[index][usize::from(had_wanted)], true)
            || own.iter().any(&avoided)
        {
            continue;
        }
        let has_wanted = had_wanted || own.iter().any(&wanted);
        if has_wanted && blocks[index].successors.is_empty() {
            return true;
        }
        waiting.extend(blocks[index].successors.iter().map(|&next| (next, has_wanted)));
    }
    false
}
