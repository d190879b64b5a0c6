//! The one error type.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A tokenizer or an argument is damaged, contradicts itself or is over a limit.
    #[error("{0}")]
    Invalid(String),
    /// A part that we cannot run exactly, or a call that makes no sense for this family.
    #[error("{0}")]
    Unsupported(String),
    /// The text cannot be encoded with this tokenizer.
    #[error("{0}")]
    Unencodable(String),
    #[error("the text spells the special token {0:?}")]
    DisallowedSpecial(String),
    #[error("Invalid token for decoding: {0}")]
    UnknownId(u32),
    /// About the text at this index of a batch.
    #[error("text {0}: {1}")]
    InText(usize, Box<Error>),
    /// The caller's sink asked to stop.
    #[error("stopped")]
    Stopped,
}

impl Error {
    /// Names the text of a batch that the error is about.
    pub fn in_text(self, index: usize) -> Self {
        match self {
            Self::Stopped => self,
            error => Self::InText(index, error.into()),
        }
    }

    /// Undoes `in_text`, for a batch that was made of one text.
    pub fn alone(self) -> Self {
        match self {
            Self::InText(_, error) => *error,
            error => error,
        }
    }

    /// Puts the name of a file or a part before the message.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        let locate = |message: String| {
            let separator = if message.starts_with("line ") { "," } else { ":" };
            format!("{place}{separator} {message}")
        };
        match self {
            Self::Invalid(message) => Self::Invalid(locate(message)),
            Self::Unsupported(message) => Self::Unsupported(locate(message)),
            other => other,
        }
    }
}

macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

macro_rules! unsupported {
    ($($message:tt)*) => { $crate::Error::Unsupported(format!($($message)*)) };
}

pub(crate) use {invalid, unsupported};

/// The start of some input, quoted and escaped for a message.
pub(crate) fn quote(input: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 60;
    let input = input.as_ref();
    let more = if input.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&input[..input.len().min(SHOWN)]))
}
