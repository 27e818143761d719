version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove and fmt.Fprint

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [offshoot.dev/offshoot]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
