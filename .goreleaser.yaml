version: 2
project_name: setback

before:
  hooks:
    - mkdir -p completions
    - sh -c 'for shell in bash zsh fish powershell; do go run ./cmd/setback completion $shell > completions/setback.$shell; done'
    - rm -rf packages
    - npm ci --prefix clients/typescript --ignore-scripts
    - python3 clients/package.py packages {{ .Version }}

builds:
  - main: ./cmd/setback
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/setback-dev/setback/internal/surface/cli.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: python3 clients/package.py packages {{ .Version }} {{ .Os }}_{{ .Arch }} "{{ .Path }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README.md, CHANGELOG.md, CONTRIBUTING.md, docs, completions, schema]

checksum:
  name_template: checksums.txt
  extra_files: [{glob: packages/*}]

snapshot:
  version_template: "{{ .Version }}-snapshot"

release:
  draft: true
  extra_files: [{glob: packages/*}]
