//! An invoice with a discount and tax, changed into euros and split to the cent among three payers.

use pagesum::numeric::{Error, Numeric, Rounding, numeric};

const TAX_PERCENT: Numeric = numeric!(8.25);
const DOLLARS_PER_EURO: Numeric = numeric!(1.0843);

fn main() -> Result<(), Error> {
    let items = [("Notebook", "4.50", 3), ("Lamp", "19.90", 2), ("Desk", "249.99", 1)];
    let mut subtotal = Numeric::ZERO;
    for (name, price, quantity) in items {
        let amount = price.parse::<Numeric>()? * quantity;
        println!("{name:<10}{amount:>8}");
        subtotal += amount;
    }
    let discount = (&subtotal / 10).round(2)?;
    let net = subtotal - &discount;
    let tax = (&net * TAX_PERCENT / 100).round(2)?;
    let total = net + &tax;
    println!("Discount  {discount:>8}\nTax       {tax:>8}\nTotal     {total:>8}");

    let euros = total.div_round(&DOLLARS_PER_EURO, 2, Rounding::HalfEven)?;
    let share = euros.div_round(&3.into(), 2, Rounding::Floor)?;
    let odd_cents = u32::try_from((euros - &share * 3) * 100)?;
    for payer in 1..=3 {
        let cent = if payer <= odd_cents { numeric!(0.01) } else { Numeric::ZERO };
        println!("Payer {payer}   {:>8} EUR", &share + cent);
    }
    Ok(())
}
