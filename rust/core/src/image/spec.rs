//! A `Spec` in an image.

use crate::spec::*;
use crate::stored::{every, stored};

stored!(Spec {
    vocab,
    model,
    added,
    normalizers,
    pre_tokenizers,
    framing,
    decoders,
    roles,
    departures
});
stored!(Departures {
    longest_first,
    dummy_at_start_only,
    gguf_model
});
stored!(
    enum Model {
        Ranks,
        Bpe(model),
        WordPiece(model),
        Unigram(model),
        SentencePiece(model),
    }
);
stored!(Bpe {
    merges,
    unk,
    prefix,
    suffix,
    fuse_unk,
    byte_fallback,
    ignore_merges
});
stored!(WordPiece {
    unk,
    prefix,
    max_word_chars,
    whole_words
});
stored!(Unigram {
    scores,
    unk,
    byte_fallback
});
stored!(SentencePiece {
    algorithm,
    scores,
    kinds,
    byte_fallback,
    unk_surface,
    space_as_suffix,
    normalizer,
    denormalizer,
    trainer_spec
});
stored!(
    enum Algorithm {
        Unigram,
        Bpe,
    }
);
stored!(
    enum PieceKind {
        Normal,
        Unknown,
        Control,
        UserDefined,
        Unused,
        Byte,
    }
);
stored!(TextRules {
    name,
    charsmap,
    add_dummy_prefix,
    remove_extra_whitespaces,
    escape_whitespaces
});
stored!(AddedToken {
    id,
    content,
    single_word,
    lstrip,
    rstrip,
    normalized,
    special
});
stored!(
    enum Pattern {
        String(text),
        Regex(source, syntax),
    }
);
stored!(
    enum Syntax {
        FancyRegex,
        Oniguruma,
    }
);
stored!(enum Normalizer {
    BertNormalizer(rules), NFC, NFD, NFKC, NFKD, Nmt, Lowercase, StripAccents, ByteLevel,
    Strip { strip_left, strip_right }, Prepend { prepend }, Replace { pattern, content },
    Precompiled { precompiled_charsmap },
});
stored!(BertRules {
    clean_text,
    handle_chinese_chars,
    strip_accents,
    lowercase,
    llama_cpp
});
stored!(
    enum Marks {
        Kept,
        Stripped,
    }
);
stored!(enum PreTokenizer {
    BertPreTokenizer, Whitespace, WhitespaceSplit, ByteLevel(options), Metaspace(options),
    Split { pattern, behavior, invert }, Punctuation { behavior }, Digits { individual_digits },
    CharDelimiterSplit { delimiter }, FixedLength { length },
});
stored!(ByteLevel {
    add_prefix_space,
    trim_offsets,
    use_regex
});
stored!(Metaspace {
    replacement,
    prepend_scheme,
    split
});
stored!(
    enum PrependScheme {
        Always,
        First,
        Never,
    }
);
stored!(
    enum Behavior {
        Removed,
        Isolated,
        MergedWithPrevious,
        MergedWithNext,
        Contiguous,
    }
);
stored!(enum Decoder {
    ByteLevel(options), ByteFallback, Fuse, Metaspace(options), WordPiece { prefix, cleanup }, BPEDecoder { suffix },
    Replace { pattern, content }, Strip { content, start, stop },
});
stored!(Framing {
    single,
    pair,
    trims,
    is_roberta
});
stored!(Trim { keep_prefix_space });
stored!(Frame { part, type_id });
stored!(
    enum Part {
        Token(id),
        First,
        Second,
    }
);
stored!(Roles { bos, eos, pad, unk });

/// Whether every number that is used as an index has a place to point to.
pub(super) fn is_in_range(spec: &Spec) -> bool {
    let end = spec.vocab.end();
    let is_index = |index: u32| index < end;
    let model_is_in_range = match &spec.model {
        Model::Ranks => true,
        Model::Bpe(model) => model.unk.is_none_or(is_index) && every(bytemuck::cast_slice(&model.merges), is_index),
        Model::WordPiece(model) => is_index(model.unk),
        Model::Unigram(model) => model.unk.is_none_or(is_index) && model.scores.len() == end as usize,
        Model::SentencePiece(model) => [model.scores.len(), model.kinds.len()] == [end as usize; 2],
    };
    spec.vocab.is_in_range() && model_is_in_range
}
