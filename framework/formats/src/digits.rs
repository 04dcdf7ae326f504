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

/// The values of four pairs of digits, checked and converted in one machine word.
#[inline]
pub(crate) fn pairs(digits: [u8; 8]) -> Option<[u32; 4]> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(digits) ^ (EACH_BYTE * u64::from(b'0'));
    // Adding 0x76 sets a byte's top bit if it is over 9.
    if (values | values.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80) != 0 {
        return None;
    }
    let sums = values * 10 + (values >> 8);
    Some([0, 16, 32, 48].map(|shift| (sums >> shift) as u32 & 0xff))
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
