//! Decimal digits, read and written without text conversion.

/// The value of 1 to 19 digits, which always fits.
#[inline]
pub(crate) fn number(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() || digits.len() > 19 {
        return None;
    }
    digits.iter().try_fold(0, |value, byte| {
        byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0'))
    })
}

/// The values of four pairs of digits.
#[inline]
pub(crate) fn pairs(digits: [u8; 8]) -> Option<[u32; 4]> {
    let [first, _, second, _, third, _, fourth, _] =
        pair_sums(u64::from_le_bytes(digits))?.to_le_bytes();
    Some([first.into(), second.into(), third.into(), fourth.into()])
}

/// The value of 13 digits, from two loads that overlap.
#[inline]
pub(crate) fn thirteen(digits: &[u8; 13]) -> Option<u64> {
    let eight = |word: u64| {
        let pairs = pair_sums(word)? & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        Some((fours & 0xffff) * 10_000 + (fours >> 32))
    };
    let first_five = u64::from_le_bytes(*digits.first_chunk()?) << 24 | 0x30_3030;
    Some(eight(first_five)? * 100_000_000 + eight(u64::from_le_bytes(*digits.last_chunk()?))?)
}

/// Checks eight digits in one machine word, and leaves the value of each pair in its first byte.
#[inline]
fn pair_sums(digits: u64) -> Option<u64> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let values = digits ^ (EACH_BYTE * u64::from(b'0'));
    // Adding 0x76 sets a byte's top bit if it is over 9.
    let strays = (values | values.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80);
    (strays == 0).then(|| values * 10 + (values >> 8))
}

/// The last two digits of `value`.
#[inline]
pub(crate) fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]
}

/// Splits `text` after its leading digits.
#[inline]
pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
