//! The forms that a source's answer can take, which decide the rules that a check may have. Pure.

/// What the rules can look at in an answer.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// A status, headers and a body.
    Http,
    /// A status and headers.
    HttpHead,
    /// Bytes alone, such as a TCP server's reply.
    #[default]
    Body,
    /// JSON that the source makes of its server's reply.
    Json {
        /// A JSONPath and the value that must be there, which is the rule of an empty `ready` list.
        ready_when: Option<(&'static str, &'static str)>,
    },
    /// Content and a modification time, or nothing if there is no such file.
    File,
    /// There is nothing to look at: an answer is a pass.
    Nothing,
}

impl Form {
    pub(crate) fn has_status(self) -> bool {
        matches!(self, Self::Http | Self::HttpHead)
    }

    pub(crate) fn has_body(self) -> bool {
        !matches!(self, Self::HttpHead | Self::Nothing)
    }
}
