//! Server-sent events, cut from a stream with their bytes kept, so that they can be passed on as they came.

use serde_json::Value;

/// One event with the empty line that ends it.
pub struct Event(pub String);

impl Event {
    /// Empty for a comment, with which servers keep a connection alive.
    pub fn data(&self) -> String {
        let lines = self.0.lines().filter_map(|line| line.strip_prefix("data:"));
        lines.map(str::trim).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Default)]
pub struct Splitter {
    pending: Vec<u8>,
    /// Where the last line of `pending` starts.
    line: usize,
}

impl Splitter {
    /// The events that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend_from_slice(piece);
            if matches!(&self.pending[self.line..], b"\n" | b"\r\n") {
                events.push(Event(String::from_utf8_lossy(&self.pending).into_owned()));
                self.pending.clear();
            }
            if piece.ends_with(b"\n") {
                self.line = self.pending.len();
            }
        }
        events
    }

    /// A last event that lacks only its empty line.
    pub fn rest(&mut self) -> Option<Event> {
        let event = Event(format!("{}\n\n", String::from_utf8_lossy(&self.pending).trim_end()));
        (event.data() == "[DONE]" || serde_json::from_str::<Value>(&event.data()).is_ok()).then_some(event)
    }
}

/// Each event is named by its `type`, if it has one.
pub fn write(events: &[Value]) -> String {
    let write = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(write).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = ": ping\n\nevent: a\r\ndata: {\"é\":\r\ndata:1}\r\n\r\ndata: [DONE]\n";
        for size in 1..stream.len() {
            let mut splitter = Splitter::default();
            let mut events: Vec<Event> =
                stream.as_bytes().chunks(size).flat_map(|bytes| splitter.push(bytes)).collect();
            events.extend(splitter.rest());
            assert_eq!(Vec::from_iter(events.iter().map(Event::data)), ["", "{\"é\":\n1}", "[DONE]"]);
            assert_eq!(String::from_iter(events.into_iter().map(|event| event.0)), format!("{stream}\n"));
        }
    }
}
