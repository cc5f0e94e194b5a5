//! Appends short text by copying a fixed number of bytes, which is quicker than an exact copy.

use serde::{Deserialize, Serialize};

/// Copying this many bytes takes two instructions, where a copy of any length takes a call.
const WINDOW: usize = 32;

/// Appends the first `length` bytes of `window`.
#[inline(always)]
fn push_window(out: &mut Vec<u8>, window: &[u8; WINDOW], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(window);
    out.truncate(end);
}

/// Appends the first `length` bytes of `input`, a window at a time. It gives up partway, and
/// returns false, if one of them is `unwanted` or a window would pass the end of `input`.
#[inline(always)]
pub(super) fn push_unless(
    out: &mut Vec<u8>,
    mut input: &[u8],
    mut length: usize,
    unwanted: impl Fn(u8) -> bool,
) -> bool {
    while let Some((window, rest)) = input.split_first_chunk::<WINDOW>() {
        let count = length.min(WINDOW);
        // With no early exit, the compiler checks the whole window at once.
        let mut is_found = false;
        for (index, byte) in window.iter().enumerate() {
            is_found |= unwanted(*byte) & ((index as i8) < count as i8);
        }
        if is_found {
            break;
        }
        push_window(out, window, count);
        (input, length) = (rest, length - count);
        if length == 0 {
            return true;
        }
    }
    false
}

/// Text near the end of the input cannot be read by windows. In a small message that is much of
/// the text, so it pays to copy the message and pad it.
#[inline]
pub(super) fn with_spare_window<'a>(message: &'a [u8], copy: &'a mut Vec<u8>) -> &'a [u8] {
    const SMALL_BYTES: usize = 256;
    if message.len() > SMALL_BYTES {
        return message;
    }
    copy.clear();
    copy.extend_from_slice(message);
    copy.extend_from_slice(&[0; WINDOW]);
    copy
}

/// Bytes that are known in advance, such as a key.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct FixedText {
    /// The first bytes, padded with zeros.
    window: [u8; WINDOW],
    whole: Box<[u8]>,
}

impl FixedText {
    pub fn new(bytes: &[u8]) -> Self {
        let window = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        Self { window, whole: bytes.into() }
    }

    #[inline(always)]
    pub fn push_to(&self, out: &mut Vec<u8>) {
        if self.whole.len() <= WINDOW {
            push_window(out, &self.window, self.whole.len());
        } else {
            out.extend_from_slice(&self.whole);
        }
    }
}

impl From<String> for FixedText {
    fn from(text: String) -> Self {
        Self::new(text.as_bytes())
    }
}

/// Only those that were made from a `String` are serialized, so nothing is lost.
impl From<FixedText> for String {
    fn from(text: FixedText) -> Self {
        Self::from_utf8_lossy(&text.whole).into_owned()
    }
}
