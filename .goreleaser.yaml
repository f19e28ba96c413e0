version: 2
project_name: yett
# The tests keep their binary in dist/, which --clean would empty.
dist: dist/release

before:
  hooks:
    - sh -c 'SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) go run ./tools/manuals dist/manuals {{ .Version }}'
    - sh -c 'packaging/notices.sh >dist/manuals/NOTICES'

builds:
  - main: ./cmd/yett
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X example.com/yett/internal/cli.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post:
        - cmd: '{{ if eq .Os "darwin" }}packaging/sign.sh "{{ .Path }}" {{ if .IsSnapshot }}optional{{ end }}{{ else }}true{{ end }}'
          output: true

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    builds_info: &owner {owner: root, group: root}
    files:
      - {src: "*.md", info: *owner}
      - {src: dist/manuals/NOTICES, dst: NOTICES, info: *owner}
      - {src: docs, info: *owner}
      - {src: "dist/manuals/man1/*", dst: man1, info: *owner}
      - {src: "dist/manuals/completions/*", dst: completions, info: *owner}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The Yett maintainers
    section: admin
    description: |-
      gateway that lets AI agents act with credentials they never see
      Yett holds API and SSH credentials, asks the person who answers for the
      target, performs the action itself, and keeps a record that anyone can verify.
    recommends: [ca-certificates]
    suggests: [fprintd]
    mtime: "{{ .CommitDate }}"
    scripts: {postinstall: packaging/postinstall.sh, preremove: packaging/preremove.sh}
    contents:
      - {src: packaging/apparmor-profile, dst: /usr/share/yett/apparmor-profile}
      - {src: "*.md", dst: /usr/share/doc/yett/}
      - {src: dist/manuals/NOTICES, dst: /usr/share/doc/yett/copyright}
      - {src: docs, dst: /usr/share/doc/yett/docs, type: tree}
      - {src: "dist/manuals/man1/*", dst: /usr/share/man/man1/}
      - {src: dist/manuals/completions/yett.bash, dst: /usr/share/bash-completion/completions/yett}
      - {src: dist/manuals/completions/_yett, dst: /usr/share/zsh/vendor-completions/_yett}
      - {src: dist/manuals/completions/yett.fish, dst: /usr/share/fish/vendor_completions.d/yett.fish}

# The formula is only written, to dist/release/homebrew.
brews:
  - description: Gateway that lets AI agents act with credentials they never see
    homepage: '{{ envOrDefault "PROJECT_URL" "https://example.com/yett" }}'
    url_template: '{{ envOrDefault "PROJECT_URL" "https://example.com/yett" }}/releases/download/{{ .Tag }}/{{ .ArtifactName }}'
    repository: {owner: yett, name: homebrew-tap}
    skip_upload: true
    install: |
      bin.install "yett"
      man1.install Dir["man1/*"]
      bash_completion.install "completions/yett.bash" => "yett"
      zsh_completion.install "completions/_yett"
      fish_completion.install "completions/yett.fish"
      doc.install "docs", "NOTICES"
    test: |
      assert_match version.to_s, shell_output("#{bin}/yett version")

checksum:
  name_template: checksums.txt

# CHANGELOG.md is written by hand, and publishing is left to the maintainers.
changelog:
  disable: true
release:
  disable: true
