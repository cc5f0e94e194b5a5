# Both hooks run on every commit and take no file names: a schema depends on its imports, and
# pre-commit does not list a file that was deleted.
- id: bqschemaupdater-check
  name: BigQuery schema changes are safe
  entry: bqschemaupdater check
  language: rust
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0

# pre-commit does not notice a file that is new, so the hook itself fails when it writes one.
- id: bqschemaupdater-generate
  name: BigQuery schema and lock files are up to date
  entry: bqschemaupdater generate --fail-on-write
  language: rust
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
