version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errorlint:
      # A cause is often shown and not wrapped on purpose, so that its code does not count.
      errorf: false
  exclusions:
    rules:
      # Only cleaning up is deferred. Whatever was written is closed and checked before that.
      - linters: [errcheck]
        source: '^\s*defer '
      # With dot imports, generated instructions read as assembly.
      - linters: [revive, staticcheck]
        path: internal/vector/generate/
        text: dot import
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
