# The Makefile's own targets, so that a commit and `make test` use the same versions of the tools.
repos:
  - repo: local
    hooks:
      - id: export
        name: make export
        entry: make export
        language: system
        pass_filenames: false
        files: ^(nbs|lmmkit)/
      - id: lint
        name: make lint
        entry: make lint
        language: system
        pass_filenames: false
