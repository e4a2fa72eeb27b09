//! The library's `examples/invoice.rs`, as a user of rust_decimal would write it.

use rust_decimal::{Decimal, Error, RoundingStrategy::MidpointAwayFromZero, dec};

const TAX_PERCENT: Decimal = dec!(8.25);
const DOLLARS_PER_EURO: Decimal = dec!(1.0843);

fn main() -> Result<(), Error> {
    let items = [("Notebook", "4.50", 3), ("Lamp", "19.90", 2), ("Desk", "249.99", 1)];
    let mut subtotal = Decimal::ZERO;
    for (name, price, quantity) in items {
        let amount = price.parse::<Decimal>()? * Decimal::from(quantity);
        println!("{name:<10}{amount:>8}");
        subtotal += amount;
    }
    let discount = (subtotal / dec!(10)).round_dp_with_strategy(2, MidpointAwayFromZero);
    let net = subtotal - discount;
    let tax = (net * TAX_PERCENT / dec!(100)).round_dp_with_strategy(2, MidpointAwayFromZero);
    let total = net + tax;
    println!("Discount  {discount:>8}\nTax       {tax:>8}\nTotal     {total:>8}");

    let euros = (total / DOLLARS_PER_EURO).round_dp(2);
    let share = (euros / dec!(3)).trunc_with_scale(2);
    let odd_cents = u32::try_from((euros - share * dec!(3)) * dec!(100))?;
    for payer in 1..=3 {
        let cent = if payer <= odd_cents { dec!(0.01) } else { Decimal::ZERO };
        println!("Payer {payer}   {:>8} EUR", share + cent);
    }
    Ok(())
}
