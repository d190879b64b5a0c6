//! The outline of code in any language. A line's depth is its column, but for the lines whose column misleads: those in
//! a string or a comment, and those that close or continue the statement above.

use super::builder::{Builder, Line, after_bom, lines};
use super::literals::spanning_lines;
use super::{Joint, Outline, Rank, Syntax};
use crate::interrupt::paced;

const TAB: usize = 8;
/// All that is deeper is one level, which bounds the number of ends that a chunk tries.
const DEEPEST: u16 = 255;
/// Added to the column of a line that begins inside a string or a comment, so that it is deeper than any code.
const INSIDE: u16 = DEEPEST + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Statement,
    Comment,
    /// Or an attribute, or an annotation.
    Decorator,
    /// `}`, `end`.
    Closer,
    /// `else:`, `} catch {`, `case 1:`.
    Clause,
    /// `) -> int:`, `where`, `{`.
    RestOfHeader,
    /// `retry:`, which is a clause in a language with braces, and elsewhere a key.
    Label,
}

struct CodeLine<'t> {
    line: Line<'t>,
    column: u16,
    role: Role,
}

/// A statement, with all that is under it, that has not yet ended.
struct Statement {
    column: u16,
    /// Of its first line; or of the last comment or decorator, while they wait for that line.
    role: Role,
    /// Its last line in its own column starts with a closing brace.
    is_closed: bool,
    /// The builder's level outside it.
    level: usize,
}

fn column(indentation: &str) -> u16 {
    let advance = |column: usize, c| match c {
        '\t' => (column / TAB + 1) * TAB,
        '\x0C' => 0,
        _ => column + 1,
    };
    indentation.chars().fold(0, advance).min(DEEPEST.into()) as u16
}

fn role_of_word(content: &str) -> Role {
    let size = content
        .bytes()
        .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (word, rest) = content.split_at(size.count());
    let is_variable = || rest.starts_with(['.', '[', ',']) || rest.trim_start().starts_with('=');
    match word {
        "end" | "End" | "END" | "endif" | "endfunction" | "fi" | "done" | "esac" if !is_variable() => Role::Closer,
        "else" | "elif" | "elsif" | "elseif" | "except" | "catch" | "finally" | "rescue" | "ensure" => Role::Clause,
        "case" if rest.ends_with(':') => Role::Clause,
        "where" | "then" if !is_variable() => Role::RestOfHeader,
        "template" if rest.trim_start().starts_with('<') => Role::Decorator,
        "try" | "" => Role::Statement,
        _ if rest == ":" || rest.starts_with(": //") || rest.starts_with(": /*") => Role::Label,
        _ => Role::Statement,
    }
}

fn role(content: &str) -> Role {
    match content.as_bytes() {
        [b'}' | b')' | b']', ..] | [b'<', b'/', ..] | [b'>'] | [b'>', b' ' | b'(', ..] => Role::Closer,
        [b'{'] | [b'{', b' ' | b'\t', b'/', ..] => Role::RestOfHeader,
        // A decorator with all that it decorates.
        [b'@', .., b';' | b'}'] | [b'#', b'[', .., b';' | b'}'] => Role::Statement,
        [b'@', ..] | [b'#', b'[', ..] | [b'[', b'A'..=b'Z', .., b']'] => Role::Decorator,
        // A private method, or a selector.
        [b'#', b'a'..=b'z' | b'A'..=b'Z' | b'_', .., b'{'] => Role::Statement,
        [b'#', ..] | [b'/', b'/' | b'*', ..] | [b'<', b'!', b'-', ..] | [b'(', b'*', b' ' | b'*', ..] => Role::Comment,
        [b'-', b'-'] | [b'-', b'-', b' ' | b'-', ..] | [b';' | b'%'] | [b';' | b'%', b' ' | b';' | b'%', ..] => {
            Role::Comment
        }
        _ => role_of_word(content),
    }
}

fn code_lines(text: &str) -> Vec<CodeLine<'_>> {
    let mut literals = spanning_lines(text).into_iter().peekable();
    let describe = |line| {
        let Line {
            start,
            indentation,
            content,
            ..
        } = line;
        let margin = start - indentation.len();
        while literals.next_if(|literal| literal.end < margin).is_some() {}
        let is_inside = literals.peek().is_some_and(|literal| literal.start < margin);
        let role = match role(content) {
            role if !is_inside || role == Role::Closer => role,
            _ => Role::Statement,
        };
        let column = column(indentation) + if is_inside { INSIDE } else { 0 };
        CodeLine { line, column, role }
    };
    let mut lines = Vec::from_iter(lines(text, after_bom(text)..text.len()).map(describe));
    settle_by_braces(&mut lines);
    settle_by_what_follows(&mut lines);
    lines
}

/// Where braces close blocks, they show what a label is. They also stand in for indentation, if generated code has none.
fn settle_by_braces(lines: &mut [CodeLine]) {
    if !lines
        .iter()
        .any(|code| code.column == 0 && code.line.content.starts_with('}'))
    {
        return;
    }
    let is_flat = lines.iter().all(|code| code.column == 0 || code.column >= INSIDE);
    let mut open = 0usize;
    for CodeLine { line, column, role } in paced(lines).filter(|code| code.column < INSIDE) {
        if *role == Role::Label {
            *role = Role::Clause;
        }
        if is_flat {
            open = open.saturating_sub(line.content.starts_with('}').into());
            *column = open.min(DEEPEST.into()) as u16;
            open += usize::from(*role != Role::Comment && line.content.ends_with('{'));
        }
    }
}

/// A comment is at least as deep as the code after it, and a closer that has lines under it opens a block too.
fn settle_by_what_follows(lines: &mut [CodeLine]) {
    let mut next_column = 0;
    let mut least_for_comment = 0;
    for CodeLine { line, column, role } in paced(lines.iter_mut().rev()) {
        if *column >= INSIDE {
            continue;
        }
        if *role == Role::Comment {
            *column = least_for_comment.max(*column);
            continue;
        }
        if *role == Role::Closer && next_column > *column {
            *role = match line.content.as_bytes() {
                [b'}', b' ' | b',' | b'a'..=b'z', ..] => Role::Clause,
                _ if line.content.ends_with(['{', ':', '(', '=', '>']) => Role::RestOfHeader,
                _ => Role::Closer,
            };
        }
        let continues = matches!(role, Role::Closer | Role::Clause | Role::RestOfHeader);
        next_column = *column;
        least_for_comment = (*column + u16::from(continues)).min(DEEPEST);
    }
}

impl Statement {
    /// How a line in the same column is joined to this.
    fn joint(&self, next: &CodeLine) -> Joint {
        match (self.role, next.role) {
            (_, Role::Closer) => Joint::BeforeCloser,
            (_, Role::Clause) => Joint::BeforeClause,
            // A brace after a closed one begins the next element of a list.
            (_, Role::RestOfHeader) if !(self.is_closed && next.line.content.starts_with('{')) => Joint::InHeader,
            (Role::Decorator, _) => Joint::AfterDecorator,
            _ if next.line.follows_blank => Joint::Apart,
            (Role::Comment, _) => Joint::AfterComment,
            _ => Joint::Adjacent,
        }
    }
}

pub fn read(text: &str) -> Outline {
    let mut builder = Builder::new(text, Syntax::Code);
    let mut open = Vec::<Statement>::new();
    for next in paced(code_lines(text)) {
        let CodeLine { line, column, role } = next;
        let mut last_child = column + 1;
        while let Some(child) = open.pop_if(|statement| statement.column > column) {
            builder.close_to(child.level);
            last_child = child.column;
        }
        let is_nested = !open.is_empty();
        let sibling = open.last_mut().filter(|statement| statement.column == column);
        let joint = match &sibling {
            Some(sibling) => sibling.joint(&next),
            None if role == Role::Closer => Joint::BeforeCloser,
            None if is_nested => Joint::AfterHeader,
            None => Joint::Apart,
        };
        // A closer is no better a place to break at than those between the statements that it closes.
        let depth = if joint == Joint::BeforeCloser {
            last_child
        } else {
            column
        };
        let rank = Rank { depth, joint };
        match (sibling, joint) {
            (Some(statement), Joint::BeforeCloser | Joint::BeforeClause | Joint::InHeader) => {
                builder.break_before(line.start, rank);
                statement.is_closed = line.content.starts_with('}');
                // A decorator's line may have had the definition's head too, as in `#[test] fn f() {`.
                if line.content.ends_with(['}', ';']) {
                    statement.role = Role::Statement;
                }
            }
            (Some(statement), Joint::AfterComment | Joint::AfterDecorator) => {
                builder.break_before(line.start, rank);
                // If all of it does not fit, it may without its comment, or without its decorators.
                if role != statement.role && role != Role::Comment {
                    builder.open();
                    statement.role = role;
                }
                statement.is_closed = false;
            }
            (sibling, _) => {
                if let Some(ended) = sibling {
                    builder.close_to(ended.level);
                    open.pop();
                }
                builder.break_before(line.start, rank);
                open.push(Statement {
                    column,
                    role,
                    is_closed: line.content.starts_with('}'),
                    level: builder.level(),
                });
                builder.open();
            }
        }
        builder.keep_line();
    }
    builder.outline
}
