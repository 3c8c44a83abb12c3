//! A conversation that is sent many times as it grows.

use crate::{Chat, Message};

const OPENING: &str = r#"{"messages":["#;

/// The turns so far, for [`Host::chat_after`](crate::Host::chat_after).
///
/// [`Host::chat`](crate::Host::chat) turns every message into JSON at each call, so its work grows with the square of
/// a conversation's length, and a few hundred long turns use up a plugin's CPU time. This does it once for each turn.
#[derive(Clone, Debug)]
pub struct Conversation {
    messages: Vec<Message>,
    /// A request's body, up to the end of its last message.
    body: String,
}

impl Conversation {
    /// The turns, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// About how much they take in a request.
    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    /// Lends the body of a request that has these turns, and then those of `chat`.
    #[cfg_attr(not(target_family = "wasm"), allow(dead_code))]
    pub(crate) fn with_body<T>(&mut self, chat: &Chat, send: impl FnOnce(&mut String) -> T) -> T {
        let (length, whole) = (self.body.len(), json(chat));
        let rest = whole.strip_prefix(OPENING).expect("`messages` is the first field of a request");
        if !self.messages.is_empty() && !chat.messages.is_empty() {
            self.body.push(',');
        }
        self.body += rest;
        let result = send(&mut self.body);
        self.body.truncate(length);
        result
    }
}

impl Default for Conversation {
    fn default() -> Self {
        Self { messages: Vec::new(), body: OPENING.into() }
    }
}

impl Extend<Message> for Conversation {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        for message in messages {
            if !self.messages.is_empty() {
                self.body.push(',');
            }
            self.body += &json(&message);
            self.messages.push(message);
        }
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every map in a request has text keys")
}

#[test]
fn a_body_is_that_of_the_whole_chat_wherever_its_turns_are_split() {
    let mut whole = Chat { temperature: Some(0.5), stop: vec!["]}".into()], ..Chat::new("m", "Be \"brief\".", "é\n") };
    whole.push_reply(&crate::Reply { thoughts: crate::json!({ "messages": [] }), .."ok".into() });
    for split in 0..=whole.messages.len() {
        let (mut conversation, mut chat) = (Conversation::default(), whole.clone());
        conversation.extend(chat.messages.drain(..split));
        for _call in 0..2 {
            assert_eq!(conversation.with_body(&chat, |body| body.clone()), json(&whole));
        }
    }
}
