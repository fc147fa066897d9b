//! The comments around a value. Some are data: Flux finds the images to update by them.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Comment {
    /// Tells apart comments that read the same. Zero for one that was not read from a file.
    pub line: usize,
    /// What follows the `#`.
    pub text: String,
}

/// For a map's value, these are the comments of its key too.
#[derive(Clone, Debug, Default)]
pub(super) struct Comments {
    pub above: Vec<Comment>,
    pub beside: Option<Comment>,
    /// Only a document's root has these.
    pub below: Vec<Comment>,
}

impl Comment {
    /// Such as `# {"$imagepolicy": "apps:web"}`.
    pub fn is_marker(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }
}

impl Comments {
    pub fn iter(&self) -> impl Iterator<Item = &Comment> {
        self.above.iter().chain(&self.beside).chain(&self.below)
    }
}
