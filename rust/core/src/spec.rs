//! A tokenizer as plain data: what `formats` reads and writes, and `Tokenizer::new` compiles.
//!
//! Stages carry the names and fields that they have in `tokenizer.json`.

use serde::{Deserialize, Serialize};

use crate::array::Array;
use crate::vocab::Vocab;

/// SentencePiece's mark for a space.
pub const SPACE_MARK: char = '▁';

#[derive(Clone, Debug)]
pub struct Spec {
    /// Raw bytes for `Model::Ranks`; otherwise text, as the file spells it.
    pub vocab: Vocab,
    pub model: Model,
    pub added: Vec<AddedToken>,
    pub normalizers: Vec<Normalizer>,
    pub pre_tokenizers: Vec<PreTokenizer>,
    pub framing: Framing,
    /// `None` joins the tokens with spaces. Only the Hugging Face dialect has decoders.
    pub decoders: Option<Vec<Decoder>>,
    pub roles: Roles,
    pub departures: Departures,
}

/// Where a tokenizer departs from its dialect, because it came from a GGUF file or a model's folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Departures {
    /// Added tokens are found as in llama.cpp: the longest first, and stripping only ASCII blanks.
    pub longest_first: bool,
    /// A SentencePiece model puts no dummy space before the text that follows an added token.
    pub dummy_at_start_only: bool,
    /// The model runs as in llama.cpp. BPE merges nothing across a byte that has no token, WordPiece starts each word with
    /// a space mark, and Unigram adds its scores in `f64`.
    pub gguf_model: bool,
}

/// The library whose behaviour a tokenizer is held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Tiktoken,
    HuggingFace,
    SentencePiece,
}

impl Spec {
    /// A model with no other stage.
    pub fn new(vocab: Vocab, model: Model) -> Self {
        Self {
            vocab,
            model,
            added: Vec::new(),
            normalizers: Vec::new(),
            pre_tokenizers: Vec::new(),
            framing: Framing::default(),
            decoders: None,
            roles: Roles::default(),
            departures: Departures::default(),
        }
    }

    /// What `tiktoken.Encoding` is given.
    pub fn from_ranks(ranks: Vocab, pattern: &str, special: impl IntoIterator<Item = (String, u32)>) -> Self {
        let pattern = Pattern::Regex(pattern.into(), Syntax::FancyRegex);
        Self {
            added: special
                .into_iter()
                .map(|(content, id)| AddedToken::special(content, id))
                .collect(),
            // tiktoken drops the text that its pattern does not match.
            pre_tokenizers: vec![PreTokenizer::Split {
                pattern,
                behavior: Behavior::Removed,
                invert: true,
            }],
            ..Self::new(ranks, Model::Ranks)
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self.model {
            Model::Ranks => Dialect::Tiktoken,
            Model::SentencePiece(_) => Dialect::SentencePiece,
            _ => Dialect::HuggingFace,
        }
    }

    /// The pattern given to `from_ranks`.
    pub fn rank_pattern(&self) -> Option<&str> {
        match (&self.model, &self.pre_tokenizers[..]) {
            (
                Model::Ranks,
                [
                    PreTokenizer::Split {
                        pattern: Pattern::Regex(pattern, _),
                        ..
                    },
                ],
            ) => Some(pattern),
            _ => None,
        }
    }

    /// Whether the model takes bytes, which its vocabulary spells in GPT-2's alphabet. Any other `ByteLevel` stage writes
    /// that spelling out, and what follows it takes that for text.
    pub fn spells_bytes(&self) -> bool {
        matches!(self.model, Model::Bpe(_)) && matches!(self.pre_tokenizers.last(), Some(PreTokenizer::ByteLevel(_)))
    }

    /// The ID of an added token, or of a token as the vocabulary holds it.
    pub fn id_of(&self, token: &str) -> Option<u32> {
        let added = self
            .added
            .iter()
            .find(|added| added.content == token)
            .map(|added| added.id);
        added.or_else(|| self.vocab.find_each(&[token])[0].map(|index| self.vocab.id_of(index)))
    }
}

/// Numbers inside a model are indexes into the vocabulary.
#[derive(Clone, Debug)]
pub enum Model {
    /// tiktoken's BPE: any two parts merge if their joined bytes are a token, lowest ID first.
    Ranks,
    Bpe(Bpe),
    WordPiece(WordPiece),
    Unigram(Unigram),
    SentencePiece(SentencePiece),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Merge {
    pub left: u32,
    pub right: u32,
    pub product: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Bpe {
    /// In order of priority, with no pair twice.
    pub merges: Array<Merge>,
    pub unk: Option<u32>,
    /// Marks every character but a word's first.
    pub prefix: String,
    /// Marks a word's last character.
    pub suffix: String,
    pub fuse_unk: bool,
    pub byte_fallback: bool,
    pub ignore_merges: bool,
}

#[derive(Clone, Debug)]
pub struct WordPiece {
    pub unk: u32,
    pub prefix: String,
    pub max_word_chars: usize,
    /// It is tokenizers' `WordLevel`, in which no token continues a word.
    pub whole_words: bool,
}

#[derive(Clone, Debug)]
pub struct Unigram {
    pub scores: Array<f64>,
    pub unk: Option<u32>,
    pub byte_fallback: bool,
}

#[derive(Clone, Debug)]
pub struct SentencePiece {
    pub algorithm: Algorithm,
    pub scores: Vec<f32>,
    pub kinds: Vec<PieceKind>,
    pub byte_fallback: bool,
    /// What the unknown piece decodes to.
    pub unk_surface: String,
    /// The dummy space follows the text, and not the other way round.
    pub space_as_suffix: bool,
    pub normalizer: TextRules,
    pub denormalizer: Option<TextRules>,
    /// That message of the file that the model was read from, if any, for a save to keep.
    pub trainer_spec: Vec<u8>,
}

impl SentencePiece {
    pub(crate) fn unknown_piece(&self) -> Option<u32> {
        let index = self.kinds.iter().position(|&kind| kind == PieceKind::Unknown)?;
        Some(index as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Unigram,
    Bpe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PieceKind {
    Normal,
    Unknown,
    Control,
    UserDefined,
    Unused,
    Byte,
}

/// SentencePiece's normalizer.
#[derive(Clone, Debug)]
pub struct TextRules {
    pub name: String,
    /// Empty if no character is mapped.
    pub charsmap: Vec<u8>,
    pub add_dummy_prefix: bool,
    pub remove_extra_whitespaces: bool,
    pub escape_whitespaces: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddedToken {
    pub id: u32,
    pub content: String,
    #[serde(default)]
    pub single_word: bool,
    #[serde(default)]
    pub lstrip: bool,
    #[serde(default)]
    pub rstrip: bool,
    #[serde(default)]
    pub normalized: bool,
    #[serde(default)]
    pub special: bool,
}

impl AddedToken {
    pub fn special(content: String, id: u32) -> Self {
        Self {
            id,
            content,
            single_word: false,
            lstrip: false,
            rstrip: false,
            normalized: false,
            special: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    String(String),
    Regex(String, Syntax),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Syntax {
    /// tiktoken's engine.
    FancyRegex,
    /// The engine of tokenizers 0.x.
    Oniguruma,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Normalizer {
    BertNormalizer(BertRules),
    NFC,
    NFD,
    NFKC,
    NFKD,
    Nmt,
    Lowercase,
    StripAccents,
    ByteLevel,
    Strip {
        strip_left: bool,
        strip_right: bool,
    },
    Prepend {
        prepend: String,
    },
    Replace {
        pattern: Pattern,
        content: String,
    },
    /// SentencePiece's character map, in base64.
    Precompiled {
        precompiled_charsmap: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BertRules {
    pub clean_text: bool,
    pub handle_chinese_chars: bool,
    /// `None` follows `lowercase`.
    pub strip_accents: Option<bool>,
    pub lowercase: bool,
    /// It is llama.cpp's version of the normalizer, which no `tokenizer.json` has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llama_cpp: Option<Marks>,
}

/// What llama.cpp does with a mark that is a character of its own, when it strips accents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Marks {
    Kept,
    Stripped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum PreTokenizer {
    BertPreTokenizer,
    Whitespace,
    WhitespaceSplit,
    ByteLevel(ByteLevel),
    Metaspace(Metaspace),
    Split {
        pattern: Pattern,
        #[serde(default)]
        behavior: Behavior,
        #[serde(default)]
        invert: bool,
    },
    Punctuation {
        #[serde(default)]
        behavior: Behavior,
    },
    Digits {
        #[serde(default)]
        individual_digits: bool,
    },
    CharDelimiterSplit {
        delimiter: char,
    },
    FixedLength {
        length: std::num::NonZeroUsize,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByteLevel {
    #[serde(default = "yes")]
    pub add_prefix_space: bool,
    #[serde(default = "yes")]
    pub trim_offsets: bool,
    #[serde(default = "yes")]
    pub use_regex: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metaspace {
    pub replacement: char,
    #[serde(default)]
    pub prepend_scheme: PrependScheme,
    #[serde(default = "yes")]
    pub split: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrependScheme {
    #[default]
    Always,
    First,
    Never,
}

/// What becomes of the text that a split's pattern matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Behavior {
    Removed,
    #[default]
    Isolated,
    MergedWithPrevious,
    MergedWithNext,
    Contiguous,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Decoder {
    ByteLevel(ByteLevel),
    ByteFallback,
    Fuse,
    Metaspace(Metaspace),
    WordPiece { prefix: String, cleanup: bool },
    BPEDecoder { suffix: String },
    Replace { pattern: Pattern, content: String },
    Strip { content: char, start: usize, stop: usize },
}

/// The post-processor: what `add_special_tokens` puts around one text or a pair.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Framing {
    pub single: Vec<Frame>,
    pub pair: Vec<Frame>,
    /// One entry for each pass that trims spaces from the offsets.
    pub trims: Vec<Trim>,
    /// It is `RobertaProcessing`, which gives later windows other type IDs than the same template would.
    pub is_roberta: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trim {
    /// A single space at the start of the text is taken to be an added one, and is not trimmed.
    pub keep_prefix_space: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub part: Part,
    pub type_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Token(u32),
    First,
    Second,
}

impl Part {
    pub fn typed(self, type_id: u32) -> Frame {
        Frame { part: self, type_id }
    }
}

impl Default for Framing {
    fn default() -> Self {
        let first = Part::First.typed(0);
        let second = Part::Second.typed(1);
        Self {
            single: vec![first],
            pair: vec![first, second],
            trims: Vec::new(),
            is_roberta: false,
        }
    }
}

impl Framing {
    /// `[CLS] a [SEP]` and `[CLS] a [SEP] b [SEP]`.
    pub fn bert(cls: u32, sep: u32) -> Self {
        let single = [Part::Token(cls), Part::First, Part::Token(sep)].map(|part| part.typed(0));
        let second = [Part::Second, Part::Token(sep)].map(|part| part.typed(1));
        Self {
            single: single.to_vec(),
            pair: [&single[..], &second].concat(),
            trims: Vec::new(),
            is_roberta: false,
        }
    }

    /// `bos a eos` and `bos a eos bos b eos`, less the tokens that are `None`.
    pub fn around_each(bos: Option<u32>, eos: Option<u32>) -> Self {
        let framed = |text: Part, type_id: u32| {
            let parts = [bos.map(Part::Token), Some(text), eos.map(Part::Token)];
            parts.into_iter().flatten().map(move |part| part.typed(type_id))
        };
        Self {
            single: framed(Part::First, 0).collect(),
            pair: framed(Part::First, 0).chain(framed(Part::Second, 1)).collect(),
            ..Self::default()
        }
    }

    /// The IDs before and after a single text.
    pub fn around(&self) -> [Vec<u32>; 2] {
        let mut sides = self.single.split(|frame| frame.part == Part::First);
        let id = |frame: &Frame| {
            if let Part::Token(id) = frame.part {
                Some(id)
            } else {
                None
            }
        };
        [(); 2].map(|()| sides.next().unwrap_or_default().iter().filter_map(id).collect())
    }
}

/// IDs of the tokens with a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    pub bos: Option<u32>,
    pub eos: Option<u32>,
    pub pad: Option<u32>,
    pub unk: Option<u32>,
}
