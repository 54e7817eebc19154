# The checkout is kept too, so that go test can skip the packages whose files have not changed.
steps:
  - label: test
    image: golang:1.27
    command: go test ./...
    plugins:
      - kubernetes:
          cache: {name: go, paths: [~/.cache/go-build, /go/pkg], size: 10Gi}
