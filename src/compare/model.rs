//! What every comparison gives. Its texts come from traffic as they are, and each renderer escapes them.

use serde::Serialize;
use toolspan_core::tokens::{Method, Tokens};

pub struct Comparison {
    /// The command that made it.
    pub command: &'static str,
    pub title: String,
    /// Whether the figures have an earlier value. A report's have none.
    pub has_before: bool,
    pub items: Vec<Item>,
}

/// One thing that was compared, such as a tool or a call.
pub struct Item {
    pub kind: &'static str,
    pub name: String,
    pub figures: Vec<Figure>,
    pub notes: Vec<Note>,
}

pub struct Figure {
    /// Its key in JSON, from which its heading is made.
    pub name: &'static str,
    pub before: Option<Amount>,
    pub after: Option<Amount>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Amount {
    Count(u64),
    Tokens(Tokens),
    Millis(f64),
    Word(&'static str),
}

#[derive(Serialize)]
pub struct Note {
    pub level: Level,
    pub text: String,
}

/// The most serious level comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// A change that can break a caller.
    Breaking,
    /// Any other reason to fail.
    Failed,
    Skipped,
    Changed,
    Noted,
}

impl Comparison {
    pub fn has_failed(&self) -> bool {
        self.items.iter().any(Item::has_failed)
    }
}

impl Item {
    pub fn new(kind: &'static str, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), figures: Vec::new(), notes: Vec::new() }
    }

    /// A figure that neither side has is left out.
    pub fn figure(&mut self, name: &'static str, [before, after]: [Option<Amount>; 2]) {
        if before.is_some() || after.is_some() {
            self.figures.push(Figure { name, before, after });
        }
    }

    pub fn note(&mut self, level: Level, text: impl Into<String>) {
        self.notes.push(Note { level, text: text.into() });
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.kind, self.name).trim_end().into()
    }

    pub fn has_failed(&self) -> bool {
        self.notes.iter().any(|note| note.level.is_failure())
    }

    pub fn is_skipped(&self) -> bool {
        self.notes.iter().any(|note| note.level == Level::Skipped)
    }
}

impl Amount {
    pub fn exact_tokens(count: u64) -> Self {
        Self::Tokens(Tokens { count, method: Method::O200kBase })
    }

    pub fn is_estimated(self) -> bool {
        matches!(self, Self::Tokens(tokens) if tokens.method != Method::O200kBase)
    }
}

impl Level {
    pub fn breaking_if(is_breaking: bool) -> Self {
        if is_breaking { Self::Breaking } else { Self::Changed }
    }

    pub fn is_failure(self) -> bool {
        self <= Self::Failed
    }
}
