//! Which methods each width has.

use super::lane::{Lane, Pair, Quad, Rows};
use super::step::{Division, Step, Terms, Typed};
use super::tier::Tier;
use super::{scalar, vector};
use crate::cpu::column::I256;
use crate::cpu::column::job::Block;
use crate::cpu::column::values::Slot;

/// The methods whose code depends on the width. Those that return a `bool` may fail for a block.
pub(super) trait Methods: Lane {
    fn short_sum(
        _: Tier,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: [bool; 2],
        _: I256,
        _: &mut [Slot<Self>],
    ) -> bool {
        false
    }

    fn scaled_sum(
        _: Tier,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: Terms,
        _: I256,
        _: &mut [Slot<Self>],
    ) -> bool;

    fn short_product(_: Tier, _: [Rows<'_, Self>; 2], _: I256, _: &mut [Slot<Self>]) -> bool;

    fn sum(
        _: &mut Block,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: Terms,
        _: I256,
        _: &mut [Slot<Self>],
    ) -> Option<()>;

    fn product(_: &Step, _: &mut Block, _: [Rows<'_, Self>; 2], _: &mut [Slot<Self>]);

    fn division(
        _: &mut Block,
        _: (Rows<'_, Self>, Typed<'_, Self>),
        _: &Division,
        _: &mut [Slot<Self>],
    ) -> Option<()>;

    fn to_f64(_: &mut Block, _: Rows<'_, Self>, _: i32, _: &mut [Slot<f64>]);
}

macro_rules! methods {
    ($T:ty, $N:literal $(, $method:ident: $function:path)*) => {
        impl Methods for $T {
            $(methods!(@$method $function);)*

            fn sum(block: &mut Block, operands: (Rows<'_, Self>, Typed<'_, Self>), terms: Terms, limit: I256, out: &mut [Slot<Self>]) -> Option<()> {
                scalar::sum::<Self, $N>(block, operands, terms, limit.words(), out)
            }

            fn product(step: &Step, block: &mut Block, operands: [Rows<'_, Self>; 2], out: &mut [Slot<Self>]) {
                scalar::product::<Self, Self, $N>(step, block, operands, out);
            }

            fn division(block: &mut Block, operands: (Rows<'_, Self>, Typed<'_, Self>), division: &Division, out: &mut [Slot<Self>]) -> Option<()> {
                scalar::division::<Self, $N>(block, operands, division, out)
            }

            fn to_f64(block: &mut Block, values: Rows<'_, Self>, scale: i32, out: &mut [Slot<f64>]) {
                scalar::to_f64::<Self, $N>(block, values, scale, out);
            }
        }
    };
    (@short_sum $function:path) => {
        fn short_sum(tier: Tier, operands: (Rows<'_, Self>, Typed<'_, Self>), negated: [bool; 2], limit: I256, out: &mut [Slot<Self>]) -> bool {
            $function(tier, operands, negated, limit, out)
        }
    };
    (@scaled_sum $function:path) => {
        fn scaled_sum(tier: Tier, operands: (Rows<'_, Self>, Typed<'_, Self>), terms: Terms, limit: I256, out: &mut [Slot<Self>]) -> bool {
            $function(tier, operands, terms, limit, out)
        }
    };
    (@short_product $function:path) => {
        fn short_product(tier: Tier, operands: [Rows<'_, Self>; 2], limit: I256, out: &mut [Slot<Self>]) -> bool {
            $function(tier, operands, limit, out)
        }
    };
}

methods!(i32, 2, short_sum: vector::short_sum, scaled_sum: vector::scaled_sum, short_product: vector::product_of_32_bits);
methods!(i64, 2, short_sum: vector::short_sum, scaled_sum: vector::scaled_sum, short_product: vector::product_of_64_bits);
methods!(Pair, 2, short_sum: vector::sum_of_128_bits, scaled_sum: scalar::long_sum::<Pair, 2>, short_product: scalar::short_product);
methods!(Quad, 4, scaled_sum: scalar::long_sum::<Quad, 4>, short_product: scalar::short_product);
