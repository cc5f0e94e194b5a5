//! Finds the import roots where the user names none.

use std::path::Path;

use super::roots::Roots;
use super::{buf, go};
use crate::error::Result;
use crate::files::Files;

impl Roots {
    /// The roots of the buf workspace or Go module around `start`, else `start` itself.
    pub fn detect(files: &dyn Files, start: &Path) -> Result<Self> {
        let mut roots = match buf::roots(files, start)? {
            Some(roots) => roots,
            None => go::roots(files, start, &[])?,
        };
        // A folder above buf's modules may hold other copies of their files.
        if !roots.roots.iter().any(|root| root.prefix.is_empty() && root.folder.starts_with(start))
        {
            roots.add(start);
        }
        Ok(roots)
    }

    /// The Go tool's roots: those of the Go module around `start` and of `modules`, then `folders`.
    pub fn for_go(
        files: &dyn Files,
        start: &Path,
        modules: &[String],
        folders: &[std::path::PathBuf],
    ) -> Result<Self> {
        let mut roots = Self::of(folders);
        let go = go::roots(files, start, modules)?;
        go.roots.into_iter().for_each(|root| roots.push(root));
        Ok(roots)
    }
}
