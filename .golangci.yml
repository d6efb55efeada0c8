version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
    - funlen
    - gochecknoinits
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    errcheck:
      # A failed write to a terminal or a client has nowhere to be reported.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: ^os\.(Setenv|Unsetenv)$
          msg: an environment is a value that is handed to commands
        - pattern: ^fmt\.Print(f|ln)?$
          msg: write to the command's own output
    funlen:
      lines: 80
      statements: -1
    gocritic:
      disabled-checks:
        - argOrder # testing whether text is the start of a token is deliberate
    modernize:
      disable:
        - stringsbuilder # most such loops have a few rounds
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: _test\.go
        linters: [funlen, unparam]
      - text: Error return value of .*\.Close. is not checked
        source: "^\\s*defer "
        linters: [errcheck]

formatters:
  enable:
    - gofmt
