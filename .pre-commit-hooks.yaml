- id: signoff
  name: signoff verify
  description: Review what you push for weakened tests and hard-coded answers.
  entry: signoff ci
  language: python
  stages: [pre-push, manual]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: 3.2.0
