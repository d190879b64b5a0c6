//! The outline of Markdown. A heading's depth is its level, and blocks are deeper by how they nest.

use std::ops::Range;

use memchr::{memchr_iter, memrchr};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::builder::{Builder, after_bom, lines, next_visible};
use super::parser_input::prepared;
use super::{Heading, Joint, Outline, Rank, Syntax};
use crate::interrupt::paced;

/// The depth of the blocks that are in no other.
const BLOCKS: usize = 7;
/// Characters of a title that are kept. Every chunk under it repeats them.
const LONGEST_TITLE: usize = 2000;

/// A block whose breaks are between its lines.
#[derive(Clone, Copy)]
struct Lined {
    /// The lines at its top that say nothing alone.
    header: usize,
    has_closer: bool,
}

const FENCE: Lined = Lined {
    header: 1,
    has_closer: true,
};
const TABLE: Lined = Lined {
    header: 2,
    has_closer: false,
};
const BARE: Lined = Lined {
    header: 0,
    has_closer: false,
};

struct Reader<'t> {
    text: &'t str,
    builder: Builder<'t>,
    /// The quotes, lists and items that are open.
    nesting: usize,
    /// The builder's level outside each open item.
    items: Vec<usize>,
    /// Up to here, every block is in the outline, and every line feed has been seen.
    covered: usize,
    searched: usize,
    follows_heading: bool,
    /// While headings wait for the block that they stay whole with, the builder's level outside them.
    lead: Option<usize>,
    /// While sections begin with no text between them, the number of breaks up to the first.
    run: Option<usize>,
}

pub fn read(text: &str) -> Outline {
    let mut reader = Reader {
        text,
        builder: Builder::new(text, Syntax::Markdown),
        nesting: 0,
        items: Vec::new(),
        covered: 0,
        searched: 0,
        follows_heading: false,
        lead: None,
        run: None,
    };
    let mut body = after_bom(text);
    if let Some(size) = front_matter(&text[body..]) {
        reader.lined(body..body + size, FENCE);
        body += size;
    }
    reader.body(body);
    reader.definitions(text.len());
    reader.builder.outline
}

/// The size of the YAML or TOML at the top. The parser's own option would find it between any two rules of a text.
fn front_matter(text: &str) -> Option<usize> {
    let mut lines = lines(text, 0..text.len());
    let opener = lines.next().filter(|line| line.start == 0)?.content;
    let closers: &[&str] = match opener {
        "---" => &["---", "..."],
        "+++" => &["+++"],
        _ => return None,
    };
    let mut lines = lines.peekable();
    let first = lines.peek()?;
    let is_field = first.content.starts_with(char::is_alphanumeric) && first.content.contains([':', '=']);
    if first.follows_blank && !is_field {
        return None;
    }
    let last = lines.find(|line| line.indentation.is_empty() && closers.contains(&line.content))?;
    Some(last.start + last.content.len())
}

/// A heading as it is written, without the marks that make it one.
fn title(heading: &str) -> String {
    const BLANKS: [char; 2] = [' ', '\t'];
    let heading = heading.trim();
    let words = match heading.rsplit_once('\n') {
        Some((underlined, _)) => underlined,
        None => {
            let rest = heading.trim_start_matches('#');
            let unclosed = rest.trim_end_matches('#');
            if unclosed.ends_with(BLANKS) { unclosed } else { rest }
        }
    };
    let mut title = Vec::from_iter(words.lines().map(str::trim)).join(" ");
    if title.len() > LONGEST_TITLE {
        title = title.chars().take(LONGEST_TITLE).collect();
    }
    title
}

impl Reader<'_> {
    fn body(&mut self, offset: usize) {
        let text = self.text;
        let input = prepared(&text[offset..]);
        let parser = Parser::new_ext(&input, Options::ENABLE_TABLES);
        let mut events = paced(parser.into_offset_iter());
        // The paragraphs of a tight list have no events of their own.
        let mut is_in_text = false;
        while let Some((event, range)) = events.next() {
            let range = text.ceil_char_boundary(offset + range.start)..text.ceil_char_boundary(offset + range.end);
            let was_in_text = std::mem::take(&mut is_in_text);
            match &event {
                Event::Start(Tag::BlockQuote(_) | Tag::List(_)) => {
                    self.begin(range.start);
                    self.nesting += 1;
                    continue;
                }
                Event::Start(Tag::Item) => {
                    let level = self.begin_whole(range.start);
                    self.items.push(level);
                    self.nesting += 1;
                    continue;
                }
                Event::End(container) => {
                    self.end(*container, range.end);
                    continue;
                }
                Event::Start(Tag::Heading { level, .. }) => self.heading(range.clone(), *level as u16),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => self.lined(range.clone(), FENCE),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => self.lined(range.clone(), BARE),
                Event::Start(Tag::Table(_)) => self.lined(range.clone(), TABLE),
                Event::Start(Tag::HtmlBlock) => {
                    self.begin_text(range.start);
                    self.break_lines(range.end, BARE);
                }
                Event::Start(Tag::Paragraph) | Event::Rule => self.begin_text(range.start),
                _ => {
                    if !was_in_text {
                        self.begin_text(range.start);
                    }
                    is_in_text = true;
                }
            }
            self.covered = self.covered.max(range.end);
            if matches!(event, Event::Start(_)) {
                skip_element(&mut events);
            }
        }
    }

    fn depth(&self, extra: usize) -> u16 {
        (BLOCKS + self.nesting + extra) as u16
    }

    /// The first visible character of the line in which a block starts, which may be the mark of a quote or an item.
    fn line_of(&mut self, start: usize) -> usize {
        let from = self.searched.max(self.builder.line);
        if start <= from {
            return self.builder.line;
        }
        // After a tab, the parser may put an item's start in the line before.
        self.searched = next_visible(self.text, start);
        match memrchr(b'\n', &self.text.as_bytes()[from..self.searched]) {
            Some(feed) => next_visible(self.text, from + feed),
            None => self.builder.line,
        }
    }

    fn break_before_block(&mut self, start: usize) {
        let line = self.line_of(start);
        let depth = self.depth(0);
        let joint = if self.follows_heading {
            Joint::AfterHeader
        } else {
            Joint::Apart
        };
        self.builder.break_before(line, Rank { depth, joint });
        self.follows_heading = false;
        self.run = None;
    }

    /// Definitions of links have no events. They are the only text with a bracket in it that is in no block.
    fn definitions(&mut self, end: usize) {
        let start = self.covered.min(end);
        for bracket in paced(memchr_iter(b'[', &self.text.as_bytes()[start..end])) {
            self.drop_lead();
            self.break_before_block(start + bracket);
            self.builder.keep_line();
        }
        self.covered = self.covered.max(end);
    }

    fn drop_lead(&mut self) {
        if let Some(level) = self.lead.take() {
            self.builder.close_to(level);
        }
    }

    fn begin(&mut self, start: usize) {
        self.definitions(start);
        self.break_before_block(start);
    }

    /// Begins a block that may be cut, if a heading or a scrap needs some of it.
    fn begin_text(&mut self, start: usize) {
        self.drop_lead();
        self.begin(start);
    }

    /// Begins a block that should stay whole. Gives the level to close to at its end.
    fn begin_whole(&mut self, start: usize) -> usize {
        self.begin(start);
        let level = self.lead.take().unwrap_or(self.builder.level());
        self.builder.open();
        level
    }

    fn end(&mut self, container: TagEnd, end: usize) {
        // A list's range takes in the definitions that follow it.
        if !matches!(container, TagEnd::List(_)) {
            self.definitions(end);
        }
        if container == TagEnd::Item
            && let Some(level) = self.items.pop()
        {
            self.builder.close_to(level);
            self.lead = None;
        }
        self.nesting -= 1;
    }

    fn heading(&mut self, range: Range<usize>, level: u16) {
        self.definitions(range.start);
        let run = self.run;
        self.break_before_block(range.start);
        if self.lead.is_none() {
            self.lead = Some(self.builder.level());
            self.builder.open();
        }
        self.builder.keep_line();
        self.follows_heading = true;
        // One in a quote or an item begins no section of the text.
        if self.nesting > 0 {
            return;
        }
        let outline = &mut self.builder.outline;
        let run = run.unwrap_or(outline.breaks.len());
        if let Some(first) = outline.breaks[..run].last_mut() {
            first.rank = first.rank.min(Rank {
                depth: level,
                joint: Joint::Apart,
            });
        }
        self.run = Some(run);
        outline.headings.push(Heading {
            // A byte order mark is under the heading that follows it.
            start: if outline.breaks.is_empty() {
                0
            } else {
                self.builder.line
            },
            level,
            title: title(&self.text[range]),
        });
    }

    fn lined(&mut self, range: Range<usize>, shape: Lined) {
        let level = self.begin_whole(range.start);
        self.break_lines(range.end, shape);
        self.builder.close_to(level);
        self.covered = range.end;
    }

    /// Adds the breaks of the block that has just begun.
    fn break_lines(&mut self, end: usize, shape: Lined) {
        let depth = self.depth(1);
        let mut lines = lines(self.text, self.builder.line.min(end)..end).enumerate().peekable();
        while let Some((nth, line)) = lines.next() {
            let joint = match lines.peek() {
                _ if nth <= shape.header => Joint::AfterHeader,
                None if shape.has_closer => Joint::BeforeCloser,
                _ if line.follows_blank => Joint::Apart,
                _ => Joint::Adjacent,
            };
            self.builder.break_before(line.start, Rank { depth, joint });
            self.builder.keep_line();
        }
    }
}

/// Passes over the events of an element that has begun, and its end.
fn skip_element<'t>(events: &mut impl Iterator<Item = (Event<'t>, Range<usize>)>) {
    let mut open = 1usize;
    while open > 0
        && let Some((event, _)) = events.next()
    {
        match event {
            Event::Start(_) => open += 1,
            Event::End(_) => open -= 1,
            _ => {}
        }
    }
}
