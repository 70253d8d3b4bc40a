//! Arranges a comparison for people: a table of figures, the notes by level, and a verdict.

use toolspan_core::text::{counted, duration, grouped};

use crate::compare::model::{Amount, Comparison, Figure, Item, Level};

const SECTIONS: [(Level, &str); 5] = [
    (Level::Breaking, "Breaking changes"),
    (Level::Failed, "Failures"),
    (Level::Changed, "Other changes"),
    (Level::Noted, "Notes"),
    (Level::Skipped, "Skipped"),
];

pub struct Outline<'a> {
    /// The headings of the figures. Each row has its item, and a cell for each heading.
    pub headings: Vec<String>,
    pub rows: Vec<(&'a Item, Vec<String>)>,
    pub legend: Option<&'static str>,
    pub sections: Vec<(&'static str, Vec<(&'a Item, &'a str)>)>,
    pub verdict: String,
}

impl<'a> Outline<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        let items = &comparison.items;
        let figures = || items.iter().flat_map(|item| &item.figures);
        let fullest = items.iter().max_by_key(|item| item.figures.len());
        let mut names = Vec::new();
        for figure in fullest.into_iter().flat_map(|item| &item.figures).chain(figures()) {
            if !names.contains(&figure.name) {
                names.push(figure.name);
            }
        }
        let row = |item: &'a Item| {
            let cell = |name: &&str| {
                let figure = item.figures.iter().find(|figure| figure.name == *name);
                figure.map_or("-".into(), |figure| cell(figure, comparison.has_before))
            };
            (item, names.iter().map(cell).collect())
        };
        let section = |(level, heading)| {
            let notes = items.iter().flat_map(|item| item.notes.iter().map(move |it| (item, it)));
            let notes = notes.filter(|(_, note)| note.level == level);
            (heading, notes.map(|(item, note)| (item, note.text.as_str())).collect::<Vec<_>>())
        };
        let amounts = figures().flat_map(|figure| [figure.before, figure.after]);
        let is_estimated = amounts.flatten().any(Amount::is_estimated);
        Self {
            headings: names.iter().map(|name| heading(name)).collect(),
            rows: items.iter().filter(|item| !item.figures.is_empty()).map(row).collect(),
            legend: is_estimated.then_some("~ marks a count that is partly estimated."),
            sections: SECTIONS.map(section).into_iter().filter(|it| !it.1.is_empty()).collect(),
            verdict: verdict(items),
        }
    }
}

pub fn heading(name: &str) -> String {
    name.trim_end_matches("_ms").replace('_', " ")
}

pub fn cell(figure: &Figure, has_before: bool) -> String {
    let [before, after] = [figure.before, figure.after].map(|it| it.map_or("-".into(), amount));
    if !has_before {
        return after;
    }
    let growth = match (figure.before, figure.after) {
        (Some(Amount::Tokens(old)), Some(Amount::Tokens(new))) if old.count != new.count => {
            let sign = if new.count > old.count { '+' } else { '-' };
            format!(" ({sign}{})", grouped(new.count.abs_diff(old.count)))
        }
        _ => String::new(),
    };
    format!("{before} → {after}{growth}")
}

fn amount(amount: Amount) -> String {
    match amount {
        Amount::Count(count) => grouped(count),
        Amount::Tokens(tokens) if amount.is_estimated() => format!("~{}", grouped(tokens.count)),
        Amount::Tokens(tokens) => grouped(tokens.count),
        Amount::Millis(millis) => duration(millis / 1e3),
        Amount::Word(word) => word.into(),
    }
}

fn verdict(items: &[Item]) -> String {
    let count = |level| {
        items.iter().flat_map(|item| &item.notes).filter(|note| note.level == level).count() as u64
    };
    let parts = [
        (Level::Breaking, "breaking change"),
        (Level::Failed, "failure"),
        (Level::Changed, "other change"),
        (Level::Skipped, "skipped call"),
    ];
    let parts = parts.into_iter().filter(|(level, _)| count(*level) > 0);
    let parts: Vec<_> = parts.map(|(level, noun)| counted(count(level), noun)).collect();
    let word = if items.iter().any(Item::has_failed) {
        "Failed"
    } else if !items.is_empty() && items.iter().all(Item::is_skipped) {
        "Nothing was compared"
    } else {
        "Passed"
    };
    if parts.is_empty() { format!("{word}.") } else { format!("{word}: {}.", parts.join(", ")) }
}
