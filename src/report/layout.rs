//! Lines of text for a terminal, wrapped to its width.

use colored::{ColoredString, Colorize};

use crate::text::printable;

/// Lines under construction. Text from outside is made printable as it is added.
pub struct Page {
    text: String,
    pub width: usize,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self {
            text: String::new(),
            width,
        }
    }

    /// Wraps at spaces only, so that paths can be copied.
    pub fn wrapped(&mut self, lead: ColoredString, hang: usize, text: &str) {
        let (text, padding, indent) = (
            printable(text),
            " ".repeat(lead.chars().count()),
            " ".repeat(hang),
        );
        let options = textwrap::Options::new(self.width)
            .initial_indent(&padding)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&text, options).iter().enumerate() {
            match index {
                0 => self.raw(&format!(
                    "{lead}{}",
                    line.get(padding.len()..).unwrap_or_default()
                )),
                _ => self.raw(line),
            }
        }
    }

    pub fn paragraph(&mut self, indent: usize, hang: usize, text: &str) {
        self.wrapped(" ".repeat(indent).normal(), hang, text);
    }

    /// A line that is safe already and must not be wrapped.
    pub fn raw(&mut self, line: &str) {
        self.text.extend([line.trim_end(), "\n"]);
    }

    /// An empty line, unless there is one or nothing came before.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
