//! What middleware may do to a request.

use serde::Serialize;

use crate::Reasoning;

/// The last three hold for one request. The others stick: the host applies them to each later call of the conversation.
///
/// An `item` is an index into [`View::items`](crate::View::items). To give an edit again changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Edit {
    /// Gives a message or a result another text.
    Replace { item: usize, text: String },
    /// Takes the images and files out of an item.
    DropMedia { item: usize },
    /// Leaves out the model's reasoning in one step.
    DropReasoning { step: u32 },
    /// Leaves out the steps from 1 to `through`, and puts `text` in their place and in that of an earlier summary.
    Summary { through: u32, text: String },
    /// Adds a message of the user's after the latest step.
    Note { text: String },
    /// Adds to the system text.
    System { text: String },
    /// Takes a tool away.
    HideTool { name: String },
    /// Has the provider cache the request up to the end of this item's message, where it caches only on request.
    MarkCache { item: usize },
    /// Sends the request to another model of the config.
    Model { name: String },
    /// Sets how much the model reasons.
    Effort { level: Reasoning },
}
