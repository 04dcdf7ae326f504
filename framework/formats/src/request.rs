//! The first line of an HTTP request, as a log quotes it.

use memchr::{memchr, memchr2, memrchr};

/// A request's method and target. Nothing in it is percent-decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    method: &'a [u8],
    target: &'a [u8],
    path: &'a [u8],
    after_path: &'a [u8],
}

impl<'a> Request<'a> {
    /// Reads `GET /path?query HTTP/1.1`, with or without the protocol. Anything else is `None`.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let in_method = |byte: &&u8| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_');
        let (method, rest) = text.split_at(text.iter().take_while(in_method).count());
        if !method.first()?.is_ascii_alphabetic() || !rest.starts_with(b" ") {
            return None;
        }
        let rest = rest.trim_ascii();
        let last_word = rest.iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1);
        let has_protocol =
            rest[last_word..].get(..5).is_some_and(|word| word.eq_ignore_ascii_case(b"HTTP/"));
        let target = if has_protocol { rest[..last_word].trim_ascii_end() } else { rest };

        let local = match target {
            [] => return None,
            [b'/', ..] | b"*" => target,
            _ => without_host(target).or(has_protocol.then_some(target))?,
        };
        let (path, after_path) = local.split_at(memchr2(b'?', b'#', local).unwrap_or(local.len()));
        Some(Self { method, target, path, after_path })
    }

    /// The method, such as `GET`.
    pub fn method(&self) -> &'a [u8] {
        self.method
    }

    /// Everything between the method and the protocol.
    pub fn target(&self) -> &'a [u8] {
        self.target
    }

    /// The target without its query, and without the scheme and host that a proxy is sent.
    pub fn path(&self) -> &'a [u8] {
        self.path
    }

    /// What follows the path's last slash.
    #[inline]
    pub fn file_name(&self) -> &'a [u8] {
        &self.path[memrchr(b'/', self.path).map_or(0, |slash| slash + 1)..]
    }

    /// What follows the `?`, or nothing.
    #[inline]
    pub fn query(&self) -> &'a [u8] {
        let query = self.after_path.strip_prefix(b"?").unwrap_or_default();
        &query[..memchr(b'#', query).unwrap_or(query.len())]
    }

    /// The query's names and values, in order. A name without `=` has an empty value.
    pub fn parameters(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.query().split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
            memchr(b'=', pair)
                .map_or((pair, &[][..]), |equals| (&pair[..equals], &pair[equals + 1..]))
        })
    }

    /// Whether the query has `name=value`.
    pub fn has_parameter(&self, name: &str, value: &str) -> bool {
        self.parameters().any(|found| found == (name.as_bytes(), value.as_bytes()))
    }

    /// Whether the path is `folder` or lies under it: `/static` holds `/static/a.css` but not
    /// `/statics.html`. Slashes around `folder` are optional.
    #[inline]
    pub fn is_in_folder(&self, folder: &str) -> bool {
        let folder = folder.trim_matches('/').as_bytes();
        let path = self.path.strip_prefix(b"/").unwrap_or(self.path);
        folder.is_empty() || matches!(path.strip_prefix(folder), Some([] | [b'/', ..]))
    }

    /// Whether the path ends in one of `endings`, such as `.css`, in any letter case.
    #[inline]
    pub fn path_ends_in(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| {
            let start = self.path.len().saturating_sub(ending.len());
            self.path[start..].eq_ignore_ascii_case(ending.as_bytes())
        })
    }
}

/// What follows `scheme://host`, if the target starts that way.
fn without_host(target: &[u8]) -> Option<&[u8]> {
    let scheme = target.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let rest = target[scheme..].strip_prefix(b"://")?;
    Some(&rest[memchr2(b'/', b'?', rest).unwrap_or(rest.len())..])
}
