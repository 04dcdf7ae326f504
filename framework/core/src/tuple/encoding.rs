//! Values as bytes: a tag, then a little-endian number or a length and its payload.
//!
//! Batches, state keys and stored checkpoints all use this form, so tags never change meaning.

use super::value::{Items, ListRef, MapRef, ValueRef};

/// The most bytes in one encoded tuple.
pub const MAX_TUPLE_BYTES: usize = 64 << 20;

/// How deep lists and maps may nest in a tuple.
pub const MAX_NESTING: usize = 32;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const SMALL_INT: u8 = 3;
const INT: u8 = 4;
const FLOAT: u8 = 5;
const SHORT_TEXT: u8 = 6;
const TEXT: u8 = 7;
const SHORT_BYTES: u8 = 8;
const BYTES: u8 = 9;
pub(super) const LIST: u8 = 10;
pub(super) const MAP: u8 = 11;

/// A tag and the longest number or length that follows one.
const MAX_PREFIX: usize = 9;

/// Room enough to encode `values`. Nesting past the limit counts as over [`MAX_TUPLE_BYTES`].
#[inline(always)]
pub(crate) fn room_for(values: &[ValueRef<'_>]) -> usize {
    let mut room = 0;
    for value in values {
        room += room_for_value(value, MAX_NESTING);
    }
    room
}

#[inline(always)]
fn room_for_value(value: &ValueRef<'_>, levels_left: usize) -> usize {
    MAX_PREFIX
        + match value {
            ValueRef::Text(text) => text.len(),
            ValueRef::Bytes(bytes) => bytes.len(),
            ValueRef::List(_) | ValueRef::Map(_) => room_for_items(value, levels_left),
            _ => 0,
        }
}

#[inline(never)]
fn room_for_items(value: &ValueRef<'_>, levels_left: usize) -> usize {
    let Some(levels_left) = levels_left.checked_sub(1) else { return MAX_TUPLE_BYTES };
    match value {
        ValueRef::List(ListRef(Items::Encoded(bytes)))
        | ValueRef::Map(MapRef(Items::Encoded(bytes))) => bytes.len(),
        ValueRef::List(list) => list.iter().map(|item| room_for_value(&item, levels_left)).sum(),
        ValueRef::Map(map) => map
            .iter()
            .map(|(name, item)| MAX_PREFIX + name.len() + room_for_value(&item, levels_left))
            .sum(),
        _ => 0,
    }
}

/// Appends `values` to `out`.
pub(crate) fn append(values: &[ValueRef<'_>], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + room_for(values), 0);
    let mut writer = Writer(&mut out[start..]);
    writer.values(values);
    let unused = writer.0.len();
    out.truncate(out.len() - unused);
}

/// Fills a buffer from the front. The caller has made room.
pub(crate) struct Writer<'a>(pub(crate) &'a mut [u8]);

impl Writer<'_> {
    #[inline(always)]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        let (head, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        head.copy_from_slice(bytes);
        self.0 = rest;
    }

    #[inline(always)]
    pub(crate) fn values(&mut self, values: &[ValueRef<'_>]) {
        for value in values {
            self.value(value);
        }
    }

    #[inline(always)]
    fn value(&mut self, value: &ValueRef<'_>) {
        match *value {
            ValueRef::Text(text) => self.string(SHORT_TEXT, TEXT, text.as_bytes()),
            ValueRef::Bytes(bytes) => self.string(SHORT_BYTES, BYTES, bytes),
            ValueRef::Int(number) => match i32::try_from(number) {
                Ok(small) => self.tagged(SMALL_INT, &small.to_le_bytes()),
                Err(_) => self.tagged(INT, &number.to_le_bytes()),
            },
            ValueRef::Float(number) => self.tagged(FLOAT, &number.to_le_bytes()),
            ValueRef::Null => self.put(&[NULL]),
            ValueRef::Bool(value) => self.put(&[if value { TRUE } else { FALSE }]),
            ValueRef::List(_) | ValueRef::Map(_) => {
                self.0 = write_nested(value, std::mem::take(&mut self.0));
            }
        }
    }

    #[inline(always)]
    fn tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.put(&[tag]);
        self.put(bytes);
    }

    #[inline(always)]
    fn string(&mut self, short_tag: u8, long_tag: u8, bytes: &[u8]) {
        match u8::try_from(bytes.len()) {
            Ok(length) => self.put(&[short_tag, length]),
            Err(_) => self.tagged(long_tag, &(bytes.len() as u32).to_le_bytes()),
        }
        let (place, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        self.0 = rest;
        // Short payloads are the rule, and a call of `memcpy` costs more than they do.
        match bytes.len() {
            4..=8 => copy_ends::<4>(bytes, place),
            9..=16 => copy_ends::<8>(bytes, place),
            _ => place.copy_from_slice(bytes),
        }
    }
}

/// Copies the first and the last `N` bytes.
#[inline(always)]
fn copy_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
    let last = from.len() - N;
    to[..N].copy_from_slice(&from[..N]);
    to[last..].copy_from_slice(&from[last..]);
}

/// Takes and returns the buffer by value, which keeps the caller's cursor in registers.
#[inline(never)]
fn write_nested<'a>(value: &ValueRef<'_>, buffer: &'a mut [u8]) -> &'a mut [u8] {
    let (prefix, body) = buffer.split_at_mut(5);
    let room = body.len();
    let mut items = Writer(body);
    match value {
        ValueRef::List(ListRef(Items::Encoded(bytes)))
        | ValueRef::Map(MapRef(Items::Encoded(bytes))) => items.put(bytes),
        ValueRef::List(list) => list.iter().for_each(|item| items.value(&item)),
        ValueRef::Map(map) => {
            map.iter().for_each(|(name, item)| items.values(&[ValueRef::Text(name), item]));
        }
        _ => {}
    }
    let tag = if matches!(value, ValueRef::List(_)) { LIST } else { MAP };
    Writer(prefix).tagged(tag, &((room - items.0.len()) as u32).to_le_bytes());
    items.0
}

/// Takes `N` bytes from the front of `bytes`.
#[inline(always)]
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

#[inline(always)]
fn is_short_string(tag: u8) -> bool {
    // The two tags are two apart. Written as two comparisons, this would be merged into a later `match`.
    tag.wrapping_sub(SHORT_TEXT) & !(SHORT_BYTES - SHORT_TEXT) == 0
}

#[inline(always)]
fn take_short<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let [length] = take(bytes)?;
    bytes.split_off(..usize::from(length))
}

/// Takes a payload that follows its length in four bytes.
#[inline(always)]
pub(crate) fn take_long<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(take(bytes)?);
    bytes.split_off(..length as usize)
}

/// Takes one value from the front of `bytes`. `text` decides what a text payload becomes.
#[inline(always)]
pub(crate) fn take_value<'a>(
    bytes: &mut &'a [u8],
    text: impl FnOnce(&'a [u8]) -> Option<ValueRef<'a>>,
) -> Option<ValueRef<'a>> {
    // The commonest tags are tested apart, because one `match` of them all is an indirect jump.
    let [tag] = take(bytes)?;
    if is_short_string(tag) {
        let payload = take_short(bytes)?;
        return if tag == SHORT_TEXT { text(payload) } else { Some(ValueRef::Bytes(payload)) };
    }
    Some(match tag {
        SMALL_INT => ValueRef::Int(i32::from_le_bytes(take(bytes)?).into()),
        INT => ValueRef::Int(i64::from_le_bytes(take(bytes)?)),
        FLOAT => ValueRef::Float(f64::from_le_bytes(take(bytes)?)),
        NULL => ValueRef::Null,
        FALSE | TRUE => ValueRef::Bool(tag == TRUE),
        TEXT => text(take_long(bytes)?)?,
        BYTES => ValueRef::Bytes(take_long(bytes)?),
        LIST => ValueRef::List(ListRef(Items::Encoded(take_long(bytes)?))),
        MAP => ValueRef::Map(MapRef(Items::Encoded(take_long(bytes)?))),
        _ => return None,
    })
}

/// Takes text or bytes with exactly this content from the front of `bytes`.
#[inline(always)]
pub(super) fn take_string(bytes: &mut &[u8], content: &[u8]) -> Option<()> {
    let [tag] = take(bytes)?;
    let payload = match is_short_string(tag) {
        true => take_short(bytes)?,
        false => take_long(bytes).filter(|_| matches!(tag, TEXT | BYTES))?,
    };
    let is_same = payload.len() == content.len()
        && match content.len() {
            4..=8 => same_ends::<4>(payload, content),
            9..=16 => same_ends::<8>(payload, content),
            _ => payload == content,
        };
    is_same.then_some(())
}

#[inline(always)]
fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
    left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
}

/// Steps over one value that came from outside. `None` when it is malformed or nested too deep.
#[inline(always)]
pub(crate) fn skip_checked(bytes: &mut &[u8], levels_left: usize) -> Option<()> {
    let is_text = |text: &[u8]| text.is_ascii() || str::from_utf8(text).is_ok();
    match take_value(bytes, |text| is_text(text).then_some(ValueRef::Null))? {
        ValueRef::List(ListRef(Items::Encoded(items)))
        | ValueRef::Map(MapRef(Items::Encoded(items))) => {
            skip_all_checked(items, levels_left.checked_sub(1)?)
        }
        _ => Some(()),
    }
}

#[inline(never)]
fn skip_all_checked(mut items: &[u8], levels_left: usize) -> Option<()> {
    while !items.is_empty() {
        skip_checked(&mut items, levels_left)?;
    }
    Some(())
}

/// The values in some encoded bytes.
#[derive(Clone)]
pub(crate) struct Values<'a>(&'a [u8]);

impl<'a> Values<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = ValueRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        take_value(&mut self.0, |text| str::from_utf8(text).ok().map(ValueRef::Text))
    }
}
