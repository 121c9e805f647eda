//! Users' names, made safe to print.

/// Escapes whatever could end a line or a C string, or drive a terminal.
pub(crate) fn printable(name: &str) -> String {
    // `escape_debug` would also escape these, which do no harm outside quotes.
    const PLAIN: [char; 3] = ['"', '\'', '\\'];
    let mut text = String::with_capacity(name.len());
    for piece in name.split_inclusive(PLAIN) {
        let body = piece.trim_end_matches(PLAIN);
        text.extend(body.escape_debug());
        text.push_str(&piece[body.len()..]);
    }
    text
}
