//! Splitting a line into fields.

use wide::u8x16;

/// The most bytes that [`tab_bits`] looks at.
pub(crate) const WINDOW: usize = 64;

/// One bit for each tab in a window of 16 to [`WINDOW`] bytes, the first byte lowest.
#[inline(always)]
pub(crate) fn tab_bits(window: &[u8]) -> Option<u64> {
    let last = window.len().checked_sub(16)?;
    let mut bits = 0;
    // Loads overlap in a short window, which spares a branch on its length.
    for start in [0, 16, 32, 48] {
        let start = last.min(start);
        let bytes = u8x16::from_array(*window[start..].first_chunk()?);
        bits |= u64::from(bytes.simd_eq(u8x16::splat(b'\t')).to_bitmask()) << start;
    }
    Some(bits)
}

/// The places of the lowest two bits that are set, and the bits above them.
#[inline]
pub(crate) fn lowest_two(bits: u64) -> Option<(usize, usize, u64)> {
    let rest = bits & bits.wrapping_sub(1);
    (rest != 0).then(|| {
        (bits.trailing_zeros() as usize, rest.trailing_zeros() as usize, rest & (rest - 1))
    })
}

/// A field without the blanks and quotes around it.
#[inline]
pub(crate) fn bare(mut field: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'"', rest @ ..] | [rest @ .., b' ' | b'\t' | b'\r' | b'"'] =
        field
    {
        field = rest;
    }
    field
}

/// What stands between two fields.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
}

impl Separator {
    /// The line's fields, if it has `N` of them and then only empty ones.
    pub(crate) fn split<const N: usize>(self, line: &[u8]) -> Option<[&[u8]; N]> {
        let mut rest = Some(line);
        let mut fields = std::iter::from_fn(|| {
            let text = if self == Self::Blanks { rest?.trim_ascii_start() } else { rest? };
            let end = self.field_end(text);
            rest = text.get(end + 1..);
            Some(&text[..end])
        });
        let mut found = [&line[..0]; N];
        for slot in &mut found {
            *slot = fields.next()?;
        }
        fields.all(|extra| bare(extra).is_empty()).then_some(found)
    }

    fn field_end(self, text: &[u8]) -> usize {
        let find = |from: usize| {
            let found = match self {
                Self::Byte(byte) => memchr::memchr(byte, &text[from..]),
                Self::Blanks => memchr::memchr2(b' ', b'\t', &text[from..]),
            };
            found.map_or(text.len(), |at| from + at)
        };
        // Quotes shield every separator but the tab, so a stray quote cannot spoil the native form.
        if self == Self::Byte(b'\t') || !text.trim_ascii_start().starts_with(b"\"") {
            return find(0);
        }
        let mut closing_quotes = memchr::memchr_iter(b'"', text).skip(1).step_by(2);
        find(closing_quotes.find(|at| text.get(at + 1) != Some(&b'"')).unwrap_or(0))
    }
}
