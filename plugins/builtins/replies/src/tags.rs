//! The tags that models put around reasoning, and whether one in a line of prose is used or only mentioned.

const PAIRS: [(&str, &str); 12] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<seed:think>", "</seed:think>"),
    ("[think]", "[/think]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|channel>thought", "<channel|>"),
];
const FIRST_CHARACTERS: [char; 3] = ['<', '[', '◁'];

#[derive(Clone, Copy)]
pub struct Tag {
    /// The same for a tag and its counterpart.
    pub pair: usize,
    pub opens: bool,
    pub length: usize,
}

/// The tag that `text` starts with, in any letter case.
pub fn starting(text: &str) -> Option<Tag> {
    if !text.starts_with(FIRST_CHARACTERS) {
        return None;
    }
    let starts = |tag: &str| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    PAIRS.iter().enumerate().find_map(|(pair, &(opening, closing))| {
        let found = [opening, closing].into_iter().find(|tag| starts(tag))?;
        Some(Tag { pair, opens: found == opening, length: found.len() })
    })
}

/// The first closing tag in `line`, and where it starts.
pub fn first_closing(line: &str) -> Option<(usize, Tag)> {
    line.match_indices(FIRST_CHARACTERS).find_map(|(at, _)| Some((at, starting(&line[at..]).filter(|tag| !tag.opens)?)))
}

/// What a line of prose has held so far.
#[derive(Default)]
pub struct Prose {
    quote: Option<char>,
    mentioned_opening: bool,
}

impl Prose {
    pub fn pass(&mut self, before: &str, character: char) {
        match self.quote {
            Some(open) if open == character => self.quote = None,
            None if "\"'`".contains(character) && !before.ends_with(char::is_alphanumeric) => {
                self.quote = Some(character);
            }
            _ => {}
        }
    }

    /// Whether a quote is open that `rest`, the rest of the line, closes.
    pub fn in_quotes(&self, rest: &str) -> bool {
        self.quote.is_some_and(|quote| rest.contains(quote))
    }

    /// Whether the line only speaks of `tag`, as a sentence or a command with no fence may.
    /// `just_opened` says that the open reasoning began on this line.
    pub fn mentions(&mut self, before: &str, tag: Tag, after: &str, just_opened: bool) -> bool {
        let quoted = self.in_quotes(after) || (tag.opens && self.quote.is_some());
        let follows_word = before.strip_suffix(' ').is_some_and(|text| text.ends_with(char::is_alphanumeric));
        let in_comment = before.trim_start().starts_with("# ");
        if tag.opens {
            let mentioned = quoted || follows_word || in_comment;
            self.mentioned_opening |= mentioned;
            return mentioned;
        }
        let sentence_goes_on = after.strip_prefix(' ').is_some_and(|text| text.starts_with(char::is_lowercase));
        let in_sentence = (follows_word && sentence_goes_on) || in_comment;
        let punctuated = after.starts_with(['.', ',', ';', ')', '\'', '"']);
        let paired = std::mem::take(&mut self.mentioned_opening) && !after.trim().is_empty() && !after.contains("```");
        quoted || punctuated || paired || (in_sentence && !just_opened)
    }
}
