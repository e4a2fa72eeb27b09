//! The byte form of the summaries that a storage keeps between runs.
//!
//! Integers are written seven bits at a time, lowest first. Every other value is the sequence of its
//! parts, so the order of the fields in [`codec_for_struct`] is part of a stored format.

pub(crate) trait Codec: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// `None` if the bytes are not such a value.
    fn take(input: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        Self::take(&mut bytes).filter(|_| bytes.is_empty())
    }
}

impl Codec for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied()
    }
}

impl Codec for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let len = input.iter().take(10).position(|&byte| byte < 0x80)? + 1;
        let bytes = input.split_off(..len)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7F)))
    }
}

/// Stores a type as another, given the conversions in both directions.
macro_rules! codec_as {
    ($Type:ty, $Stored:ty, $to:expr, $from:expr) => {
        impl $crate::cluster::format::codec::Codec for $Type {
            fn put(&self, out: &mut Vec<u8>) {
                let to: fn(&Self) -> $Stored = $to;
                to(self).put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let from: fn($Stored) -> Option<Self> = $from;
                from($crate::cluster::format::codec::Codec::take(input)?)
            }
        }
    };
}

/// Any fields that are not named take their default values, if the list ends with `..`.
macro_rules! codec_for_struct {
    ($Type:ty { $($field:tt),* $(; .. $rest:expr)? }) => {
        impl $crate::cluster::format::codec::Codec for $Type {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::cluster::format::codec::Codec::take(input)?,)* $(..$rest)? })
            }
        }
    };
}

pub(crate) use {codec_as, codec_for_struct};

codec_as!(u16, u64, |&it| it.into(), |it| it.try_into().ok());
codec_as!(u32, u64, |&it| it.into(), |it| it.try_into().ok());
codec_as!(usize, u64, |&it| it as u64, |it| it.try_into().ok());
codec_as!(i64, u64, |&it| it as u64, |it| Some(it as i64));
codec_as!(bool, u8, |&it| it.into(), |it| (it < 2).then_some(it == 1));

impl<T: Codec> Codec for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<T: Codec> Codec for Box<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        T::take(input).map(Box::new)
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    /// Every item takes a byte or more, so a false length fails before it can exhaust the memory.
    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<const LEN: usize> Codec for [u8; LEN] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..LEN)?.try_into().ok()
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}
