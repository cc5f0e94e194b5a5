//! Past these, a message is a bad row. They bound the time and memory that any bytes can take.

pub(super) const MAX_MESSAGE_MIB: usize = 128;
pub(super) const MAX_MESSAGE_BYTES: usize = MAX_MESSAGE_MIB << 20;
/// Two bytes of a list can stand for a whole RECORD of zero values, so rows need a limit of their own.
pub(super) const MAX_ROW_MIB: usize = 256;
/// As in protobuf's own parsers.
pub(super) const MAX_DEPTH: usize = 100;
/// List items that are not packed, in the messages that are open at one time.
pub(super) const MAX_ITEMS: usize = 1 << 24;
/// One less than serde_json takes, so that the fault is ours and can name the limit.
pub(super) const MAX_JSON_DEPTH: usize = 126;
/// prost-reflect's parser takes up to 200 bytes of memory for each byte of the text format.
pub(super) const MAX_TEXT_MIB: usize = 4;
