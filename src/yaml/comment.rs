//! The comments around a value. Some are data: Flux finds the images to update by them.

/// One line of comment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Comment {
    /// The line that it was on, which tells apart comments that read the same. Zero if it was not
    /// read from a file.
    pub line: usize,
    /// What follows the `#`.
    pub text: String,
}

/// The comments of one value. For a map's value, these are the comments of its key too.
#[derive(Clone, Debug, Default)]
pub(super) struct Comments {
    /// The lines of comment before the value.
    pub above: Vec<Comment>,
    /// The comment at the end of the value's line.
    pub beside: Option<Comment>,
    /// The comments at the end of a document. Only its root has these.
    pub below: Vec<Comment>,
}

impl Comment {
    /// Whether a tool reads this comment, as Flux does `# {"$imagepolicy": "apps:web"}`.
    pub(crate) fn is_marker(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }
}

impl Comments {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Comment> {
        self.above.iter().chain(&self.beside).chain(&self.below)
    }
}
