//! Rewrites an Oniguruma pattern, as `tokenizer.json` holds them, to mean the same in our engine; or refuses it.

use fancy_regex::{Expr, LookAround};

use crate::error::{Result, quote, unsupported};
use crate::split::classes::{BLANK, NUMBER, SYMBOL, class_of};

const WORD: &str = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}";
/// Word characters for Oniguruma, but only outside a bracketed class.
const LATIN_1_WORD: &str = "²³¹¼½¾";
/// Properties that are POSIX classes in Oniguruma, and something else or nothing in our engine.
const POSIX: [&str; 9] = [
    "alnum",
    "blank",
    "cntrl",
    "digit",
    "graph",
    "print",
    "word",
    "xdigit",
    "posixpunct",
];
/// Oniguruma also folds one character to several, such as ß to ss.
const FOLDED_FROM_ONE: [&str; 5] = ["ss", "st", "ff", "fi", "fl"];
const HEX_DIGIT: &str = "0-9a-fA-F";
const WIDE_FOLDING: &str = "case folding beyond single ASCII letters";

/// The error is the part of the pattern that we cannot run.
type Translated<'a, T = ()> = Result<T, &'a str>;

pub fn translate(pattern: &str) -> Result<String> {
    let refuse = |part| {
        unsupported!(
            "the pattern {} uses {part}, which we cannot run exactly",
            quote(pattern)
        )
    };
    let translator = Translator {
        rest: pattern,
        ..Translator::default()
    };
    let translated = translator.run().map_err(refuse)?;
    // What does not parse is refused when it is compiled.
    if let Ok(tree) = Expr::parse_tree(&translated) {
        check_structure(&tree.expr).map_err(refuse)?;
        // After an empty match the search moves on by a character. `\G` matches there in Oniguruma, and not in our engine.
        let is_continuation = |part: &Expr| matches!(part, Expr::ContinueFromPreviousMatchEnd);
        if tree.expr.has_descendant_or_self(is_continuation) && can_be_empty(&tree.expr) {
            return Err(refuse(r"\G in a pattern that can match nothing"));
        }
    }
    Ok(translated)
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    out: String,
    /// Where the last thing that could be repeated starts in `out`.
    atom: usize,
    /// Those that are open.
    groups: Vec<Group>,
    /// For each capturing group so far, whether it has been closed.
    captures: Vec<bool>,
    any_case: bool,
    class_depth: usize,
}

#[derive(Default)]
struct Group {
    /// Where it starts in `out`.
    start: usize,
    /// Whether case was ignored before it.
    any_case: bool,
    /// Its place in `captures`.
    capture: Option<usize>,
}

impl<'a> Translator<'a> {
    fn run(mut self) -> Translated<'a, String> {
        while !self.rest.is_empty() {
            if self.class_depth == 0 && repeat_len(self.rest).is_some() {
                self.repeats()?;
                continue;
            }
            let lexeme = self.next_lexeme()?;
            let is_wide = !lexeme.is_ascii() || lexeme.len() > 2 && lexeme.starts_with('\\');
            // A range between two such characters may hold letters.
            let is_in_range = self.class_depth > 0 && (self.out.ends_with('-') || self.rest.starts_with('-'));
            if self.any_case && is_wide && (is_in_range || !character_of(lexeme).is_some_and(never_folds)) {
                return Err(WIDE_FOLDING);
            }
            if self.class_depth == 0 {
                self.outside_class(lexeme)?;
            } else {
                self.inside_class(lexeme)?;
            }
        }
        Ok(self.out)
    }

    fn next_lexeme(&mut self) -> Translated<'a, &'a str> {
        let rest = self.rest;
        let len = match rest.as_bytes() {
            [b'\\', b'p' | b'P' | b'x', b'{', ..] => rest.find('}').map_or(rest.len(), |at| at + 1),
            [b'\\', b'x', ..] => rest.floor_char_boundary(4),
            [b'\\', b'u', ..] => rest.floor_char_boundary(6),
            [b'\\', ..] => rest.ceil_char_boundary(2),
            [b'(', b'*', ..] if self.class_depth == 0 => return Err("a control verb"),
            [b'(', b'?', ..] if self.class_depth == 0 => ["(?:", "(?=", "(?!", "(?>", "(?<=", "(?<!", "(?i:", "(?i)"]
                .into_iter()
                .find(|opening| rest.starts_with(opening) && (*opening != "(?i)" || self.out.is_empty()))
                .ok_or("a flag or a named group")?
                .len(),
            _ => rest.ceil_char_boundary(1),
        };
        self.rest = &rest[len..];
        Ok(&rest[..len])
    }

    /// A repeat that follows another repeats it: `{1,3}+` is not possessive, and `{2}?` is not lazy.
    fn repeats(&mut self) -> Translated<'a> {
        const MOST: usize = 8;
        for nth in 0..MOST {
            let Some(len) = repeat_len(self.rest) else {
                return Ok(());
            };
            let (repeat, rest) = self.rest.split_at(len);
            self.rest = rest;
            if nth > 0 {
                self.out.insert_str(self.atom, "(?:");
                self.out += ")";
            }
            let bounds = repeat
                .split(['{', ',', '}'])
                .filter_map(|bound| bound.parse::<u64>().ok());
            if !bounds.is_sorted() {
                return Err("a repeat whose bounds are reversed");
            }
            self.out += &repeat.replace("{,", "{0,");
        }
        Err("a long row of repeats")
    }

    fn outside_class(&mut self, lexeme: &'a str) -> Translated<'a> {
        let word = || format!("[{WORD}{LATIN_1_WORD}]");
        self.atom = self.out.len();
        match lexeme {
            r"\w" => self.out += &word(),
            r"\W" => self.out += &format!("[^{WORD}{LATIN_1_WORD}]"),
            r"\b" => self.out += &format!("(?:(?<={0})(?!{0})|(?<!{0})(?={0}))", word()),
            r"\G" => self.out += lexeme,
            _ if matches!(lexeme.as_bytes(), [b'\\', b'1'..=b'9']) => self.back_reference(lexeme)?,
            "^" => self.out += r"(?:\A|(?<=\n)(?!\z))",
            "$" => self.out += "(?m:$)",
            "{" => self.out += r"\{",
            "[" => self.open_class()?,
            "(?i)" => {
                self.any_case = true;
                self.out += lexeme;
            }
            ")" => {
                let group = self.groups.pop().unwrap_or_default();
                self.atom = group.start;
                self.any_case = group.any_case;
                if let Some(capture) = group.capture {
                    self.captures[capture] = true;
                }
                self.out += lexeme;
            }
            _ if lexeme.starts_with('(') => {
                let capture = (lexeme == "(").then_some(self.captures.len());
                self.captures.extend(capture.map(|_| false));
                self.groups.push(Group {
                    start: self.atom,
                    any_case: self.any_case,
                    capture,
                });
                self.any_case |= lexeme == "(?i:";
                self.out += lexeme;
            }
            _ => self.copy(lexeme)?,
        }
        Ok(())
    }

    fn back_reference(&mut self, lexeme: &'a str) -> Translated<'a> {
        let capture = usize::from(lexeme.as_bytes()[1] - b'1');
        // With more digits it may be a character's number in octal.
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return Err("a back-reference of several digits");
        }
        if self.captures.get(capture) != Some(&true) {
            return Err("a back-reference to a group that has not ended");
        }
        if self.any_case {
            return Err("a back-reference that ignores case");
        }
        self.out += lexeme;
        Ok(())
    }

    fn inside_class(&mut self, lexeme: &'a str) -> Translated<'a> {
        match lexeme {
            "[" if self.rest.starts_with(':') => return Err("a POSIX class"),
            "-" if self.rest.starts_with('-') => return Err("-- in a class"),
            // Oniguruma opens a class there, and our engine ends a range.
            "-" if self.rest.starts_with('[') => return Err("-[ in a class"),
            // Oniguruma folds the whole class, after it has put the parts together.
            "[" | r"\w" | r"\W" | r"\S" | r"\D" | r"\H" if self.any_case => return Err(WIDE_FOLDING),
            "&" if self.any_case && self.rest.starts_with('&') => return Err(WIDE_FOLDING),
            "[" => self.open_class()?,
            "]" => {
                self.class_depth -= 1;
                self.out += lexeme;
            }
            r"\w" => self.out += WORD,
            r"\W" => self.out += &format!("[^{WORD}]"),
            "~" => self.out += r"\~",
            _ => self.copy(lexeme)?,
        }
        Ok(())
    }

    fn open_class(&mut self) -> Translated<'a> {
        if self.rest.starts_with(']') || self.rest.starts_with("^]") {
            return Err("an unescaped ] in a class");
        }
        self.class_depth += 1;
        self.out += "[";
        Ok(())
    }

    fn copy(&mut self, lexeme: &'a str) -> Translated<'a> {
        match lexeme {
            r"\h" => self.out += &format!("[{HEX_DIGIT}]"),
            r"\H" => self.out += &format!("[^{HEX_DIGIT}]"),
            r"\<" | r"\>" => self.out += &lexeme[1..],
            _ if lexeme.starts_with('\\') && !means_the_same(lexeme) => return Err(lexeme),
            _ => self.out += lexeme,
        }
        Ok(())
    }
}

/// The length of the repeat that `text` starts with, and of its mark for lazy or possessive. Any other `{` is itself.
fn repeat_len(text: &str) -> Option<usize> {
    if text.starts_with(['?', '*', '+']) {
        return Some(1 + usize::from(text[1..].starts_with(['?', '+'])));
    }
    let rest = text.strip_prefix('{')?;
    let bounds = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != ',')?];
    let after = rest[bounds.len()..].strip_prefix('}')?;
    let commas = bounds.matches(',').count();
    if commas > 1 || commas == bounds.len() {
        return None;
    }
    let is_lazy = commas == 1 && after.starts_with('?');
    Some(bounds.len() + 2 + usize::from(is_lazy))
}

/// The character that a lexeme is, or that it gives by its number.
fn character_of(lexeme: &str) -> Option<char> {
    let Some(digits) = lexeme.strip_prefix(r"\x").or(lexeme.strip_prefix(r"\u")) else {
        return lexeme.parse().ok();
    };
    char::from_u32(u32::from_str_radix(digits.trim_matches(['{', '}']), 16).ok()?)
}

/// Whether ignoring case means nothing for a character. A caseless letter or mark may be part of what another folds to.
fn never_folds(c: char) -> bool {
    class_of(c) & (BLANK | NUMBER | SYMBOL) != 0 && c.to_lowercase().eq([c]) && c.to_uppercase().eq([c])
}

fn means_the_same(escape: &str) -> bool {
    match escape.as_bytes() {
        [_, b'p' | b'P', b'{', name @ .., b'}'] => {
            !POSIX.iter().any(|posix| name.eq_ignore_ascii_case(posix.as_bytes()))
        }
        // Above 7F, `\xHH` is a byte there and a character here.
        [_, b'x', b'{' | b'0'..=b'7', ..] | [_, b'u', ..] => true,
        [_, letter, ..] => !letter.is_ascii_alphanumeric() || b"sSdDtnrfvAz".contains(letter),
        _ => false,
    }
}

/// Refuses the shapes that the two engines read alike, and run differently.
fn check_structure(expr: &Expr) -> Translated<'static> {
    let has_choice = |part: &Expr| matches!(part, Expr::Alt(_) | Expr::Repeat { greedy: false, .. });
    match expr {
        // They disagree on whether a turn that matched nothing ends the loop.
        Expr::Repeat { child, hi: 2.., .. } if can_be_empty(child) && child.has_descendant_or_self(has_choice) => {
            Err("a repeat of a choice that can match nothing")
        }
        Expr::LookAround(child, LookAround::LookBehind | LookAround::LookBehindNeg)
            if child.has_descendant_or_self(|part| matches!(part, Expr::AtomicGroup(_))) =>
        {
            Err("an atomic part in a look-behind")
        }
        Expr::Concat(_) if FOLDED_FROM_ONE.iter().any(|two| caseless_letters(expr).contains(two)) => Err(WIDE_FOLDING),
        _ => expr.children_iter().try_for_each(check_structure),
    }
}

fn can_be_empty(expr: &Expr) -> bool {
    match expr {
        Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } => false,
        Expr::Repeat { lo: 0, .. } | Expr::LookAround(..) => true,
        Expr::Alt(choices) => choices.iter().any(can_be_empty),
        _ => expr.children_iter().all(can_be_empty),
    }
}

/// The literals of a sequence that ignore case, with a space for any other part.
fn caseless_letters(expr: &Expr) -> String {
    match expr {
        Expr::Literal { val, casei: true } => val.to_ascii_lowercase(),
        Expr::Concat(_) | Expr::Repeat { lo: 1, hi: 1, .. } => expr.children_iter().map(caseless_letters).collect(),
        _ => " ".into(),
    }
}
