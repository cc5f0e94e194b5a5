//! The commits that the work in a repository builds on.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::objects::Objects;
use super::repository::Repository;
use super::{GitError, Revision};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct History {
    objects: Option<Arc<Objects>>,
    /// What to judge against: `HEAD`, and the rest of a merge. None before the first commit.
    pub parents: Vec<ParentCommit>,
    /// `HEAD`, where the baseline is a commit before it.
    pub descendant: Option<Revision>,
    /// Other commits that are not judged against, but whose facts must not be lost.
    pub incoming: Vec<Revision>,
}

pub(crate) struct ParentCommit {
    pub revision: Revision,
    /// For each parent but the first, its merge base with the first.
    pub fork: Option<Revision>,
}

impl History {
    pub fn around(folder: &Path) -> Result<Self> {
        let Some(repository) = Repository::around(folder)? else { return Ok(Self::default()) };
        let objects = Objects::open(repository)?;
        let Some(head) = find(&objects, "HEAD")? else {
            check_unborn(&objects.repository)?;
            return Ok(Self::default());
        };
        let git_dir = objects.repository.git_dir()?;
        let mut parents = Vec::new();
        for (name, id) in merge_heads(&git_dir) {
            let Some(mut revision) = find(&objects, &id)? else { continue };
            revision.name = name;
            let base = objects.repository.ask(&["merge-base", &head.commit, &revision.commit])?;
            let fork = base
                .map(|base| Revision::new(format!("{base:.10}, the merge base"), base, &objects));
            parents.push(ParentCommit { revision, fork });
        }
        parents.insert(0, ParentCommit { revision: head, fork: None });

        let mut incoming = Vec::new();
        for id in incoming_commits(&git_dir) {
            incoming.extend(find(&objects, &id)?);
        }
        Ok(Self { objects: Some(objects), parents, descendant: None, incoming })
    }

    /// Judges against the merge base with `branch`, in place of the parents.
    pub fn against(mut self, branch: &str) -> Result<Self> {
        let objects = self.objects.as_ref().ok_or(GitError::NoCommit)?;
        let tip =
            find(objects, branch)?.ok_or_else(|| GitError::UnknownRevision(branch.to_owned()))?;
        let mut arguments = vec!["merge-base", &tip.commit];
        arguments.extend(self.parents.iter().map(|parent| parent.revision.commit.as_str()));
        let base = objects
            .repository
            .ask(&arguments)?
            .ok_or_else(|| GitError::NoMergeBase(branch.to_owned()))?;
        let name = if base == tip.commit {
            branch.to_owned()
        } else {
            format!("{base:.10}, the merge base with {branch}")
        };
        let revision = Revision::new(name, base, objects);
        let is_merging = self.parents.len() > 1;
        let later = self.parents.drain(..).map(|parent| parent.revision);
        let mut later = later.filter(|later| later.commit != revision.commit);
        if !is_merging {
            self.descendant = later.next();
        }
        self.incoming.extend(later);
        self.parents.push(ParentCommit { revision, fork: None });
        Ok(self)
    }
}

/// What `git commit` would commit now.
pub(crate) fn staged_files(folder: &Path) -> Result<Revision> {
    let objects = Objects::open(Repository::around(folder)?.ok_or(GitError::NoIndex)?)?;
    let tree = objects
        .repository
        .ask(&["write-tree"])
        .map_err(|error| GitError::UnreadableIndex(error.message()))?;
    Ok(Revision::new("the index".to_owned(), tree.ok_or(GitError::NoIndex)?, &objects))
}

/// The name goes to git's standard input, where it cannot be taken for an option.
fn find(objects: &Arc<Objects>, name: &str) -> Result<Option<Revision>> {
    if name.contains(char::is_control) {
        return Ok(None);
    }
    let commit = objects.read(&format!("{name}^{{commit}}"))?;
    Ok(commit.map(|commit| Revision::new(name.to_owned(), commit.id, objects)))
}

/// A branch that has no commit yet must not be confused with one whose commit is lost.
fn check_unborn(repository: &Repository) -> Result<()> {
    let id = repository.ask(&["rev-parse", "--verify", "--quiet", "HEAD"])?;
    if id.is_none() && repository.ask(&["symbolic-ref", "--quiet", "HEAD"])?.is_some() {
        return Ok(());
    }
    Err(GitError::MissingObject {
        id: id.unwrap_or("HEAD".to_owned()),
        folder: repository.top.clone(),
    }
    .into())
}

/// The name and id of each commit that is being merged into `HEAD`.
fn merge_heads(git_dir: &Path) -> Vec<(String, String)> {
    if let Ok(ids) = fs::read_to_string(git_dir.join("MERGE_HEAD")) {
        return ids.lines().map(|id| ("MERGE_HEAD".to_owned(), id.to_owned())).collect();
    }
    // `git merge` runs the pre-merge-commit hook before it writes that file. It does set a
    // variable `GITHEAD_<id>` to each commit's name.
    let mut heads = Vec::new();
    for (variable, name) in std::env::vars_os() {
        if let Some(id) = variable.to_str().and_then(|variable| variable.strip_prefix("GITHEAD_")) {
            heads.push((name.to_string_lossy().into_owned(), id.to_owned()));
        }
    }
    heads.sort_unstable();
    heads
}

/// The commits that a cherry-pick, a rebase or a squash is bringing in. They will be no parents.
fn incoming_commits(git_dir: &Path) -> Vec<String> {
    let read = |name: &str| fs::read_to_string(git_dir.join(name)).unwrap_or_default();
    let mut ids = vec![read("CHERRY_PICK_HEAD")];
    // Git may leave REBASE_HEAD behind when a rebase ends.
    if git_dir.join("rebase-merge").exists() || git_dir.join("rebase-apply").exists() {
        ids.push(read("REBASE_HEAD"));
    }
    // The message lists the squashed commits, the tip first.
    ids.extend(
        read("SQUASH_MSG").lines().find_map(|line| line.strip_prefix("commit ")).map(str::to_owned),
    );
    ids.iter().filter_map(|id| id.split_whitespace().next()).map(str::to_owned).collect()
}
