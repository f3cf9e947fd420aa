//! Where the keys of a YAML text are. All positions are byte offsets.

use std::ops::Range;

use yaml_edit::{AsYaml as _, SyntaxKind, YamlFile, YamlNode};

pub(crate) struct Mapping {
    /// Just past the `{`, if it is written in braces.
    pub brace: Option<usize>,
    pub entries: Vec<KeySpan>,
}

pub(crate) struct KeySpan {
    pub key: String,
    pub start: usize,
    /// Just past the colon, or past the value's anchor.
    pub value_start: usize,
    /// Just past the last character that is neither blank nor a comment.
    pub end: usize,
    /// Those between `start` and `end`.
    pub comments: Vec<Range<usize>>,
    /// The comma after it, in braces.
    pub comma: Option<usize>,
    node: Option<YamlNode>,
}

impl Mapping {
    /// `None` if the text is not a mapping.
    pub(crate) fn root(text: &str) -> Option<Self> {
        Self::of(&YamlFile::parse(text).tree().document()?.as_mapping()?)
    }

    fn of(mapping: &yaml_edit::Mapping) -> Option<Self> {
        let syntax = mapping.as_node()?;
        let brace = syntax.children_with_tokens().find(|child| child.kind() == SyntaxKind::LEFT_BRACE);
        Some(Self {
            brace: brace.map(|brace| brace.text_range().end().into()),
            entries: mapping.entries().map(|entry| KeySpan::of(&entry)).collect::<Option<_>>()?,
        })
    }
}

impl KeySpan {
    fn of(entry: &yaml_edit::MappingEntry) -> Option<Self> {
        use SyntaxKind::{ANCHOR, COLON, COMMA, COMMENT, INDENT, MAPPING_ENTRY, NEWLINE, WHITESPACE};

        let key = entry.key_node()?;
        let key_range = key.as_node()?.text_range();
        let syntax = key.as_node()?.ancestors().find(|node| node.kind() == MAPPING_ENTRY)?;
        let tokens = || syntax.descendants_with_tokens().filter_map(|element| element.into_token());
        let is_content = |kind| ![WHITESPACE, NEWLINE, INDENT, COMMENT].contains(&kind);
        let mut content: Vec<_> =
            tokens().filter(|it| is_content(it.kind()) && !it.text().is_empty()).collect();
        content.pop_if(|last| last.kind() == COMMA && last.parent().as_ref() == Some(&syntax));

        let last = content.last()?;
        let end = usize::from(last.text_range().start()) + last.text().trim_end().len();
        let mut after_key = content.iter().skip_while(|it| it.text_range().start() < key_range.end());
        let colon = after_key.next().filter(|it| it.kind() == COLON)?;
        let anchor = after_key.next().filter(|it| it.kind() == ANCHOR);
        let following = std::iter::successors(last.next_token(), |it| it.next_token())
            .find(|it| is_content(it.kind()) && !it.text().is_empty());
        Some(Self {
            key: key.as_scalar().map_or_else(|| key.to_string(), |scalar| scalar.as_string()),
            start: content.first()?.text_range().start().into(),
            value_start: anchor.unwrap_or(colon).text_range().end().into(),
            end,
            comments: (tokens().filter(|it| it.kind() == COMMENT).map(|it| it.text_range().into()))
                .filter(|comment: &Range<usize>| comment.end <= end)
                .collect(),
            comma: following.filter(|it| it.kind() == COMMA).map(|it| it.text_range().start().into()),
            node: entry.value_node(),
        })
    }

    /// The value, if it is a mapping that is written out here.
    pub(crate) fn mapping(&self) -> Option<Mapping> {
        Mapping::of(self.node.as_ref()?.as_mapping()?)
    }

    /// The item with this `name`, if the value is a list.
    pub(crate) fn item(&self, name: &str) -> Option<Mapping> {
        let is_name = |entry: &Self| {
            let text = entry.node.as_ref().and_then(YamlNode::as_scalar).map(|scalar| scalar.as_string());
            entry.key == "name" && text.as_deref() == Some(name)
        };
        let items = self.node.as_ref()?.as_sequence()?.values();
        items.filter_map(|item| Mapping::of(item.as_mapping()?)).find(|item| item.entries.iter().any(is_name))
    }

    /// The value, if it is `*name`.
    pub(crate) fn alias(&self) -> Option<String> {
        Some(format!("*{}", self.node.as_ref()?.as_alias()?.name()))
    }
}

/// The indentation of a list with a dash for each item, and each item from the line break before it to the end of its
/// last line. `lines` start with a line break.
pub(crate) fn block_items(text: &str, lines: Range<usize>) -> Option<(usize, Vec<Range<usize>>)> {
    let (mut dashes, mut items) = (None, Vec::<Range<usize>>::new());
    let (mut start, mut end_before) = (lines.start, lines.start);
    for line in text.get(lines)?.split_inclusive('\n') {
        let (content, end) = (line.trim(), start + line.trim_end_matches(['\r', '\n']).len());
        if !content.is_empty() && !content.starts_with('#') {
            let indent = line.len() - line.trim_start().len();
            if content.split(' ').next() == Some("-") && *dashes.get_or_insert(indent) == indent {
                items.push(end_before..end);
            }
            items.last_mut()?.end = end;
        }
        (start, end_before) = (start + line.len(), end);
    }
    Some((dashes?, items))
}
