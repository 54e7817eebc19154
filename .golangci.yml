version: "2"

run:
  timeout: 10m
  build-tags: [extended, bench]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # The layers of docs/contributing/architecture.md. Each rule names a directory, and the directories that must not import it.
    depguard:
      rules:
        cli:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/cli, desc: &desc a directory imports only from the layers below it}]
          files: ["${base-path}/{limiter,scheduler,monitor,api}/**", "${base-path}/internal/{app,controller,status,admission,render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        app:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/app, desc: *desc}]
          files: ["${base-path}/{limiter,scheduler,monitor,api}/**", "${base-path}/internal/{controller,status,admission,render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        limiter:
          deny: [{pkg: github.com/slipway-ci/slipway/limiter, desc: *desc}]
          files: ["${base-path}/{scheduler,monitor,api}/**", "${base-path}/internal/{controller,status,admission,render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        scheduler:
          deny: [{pkg: github.com/slipway-ci/slipway/scheduler, desc: *desc}]
          files: ["${base-path}/{limiter,monitor,api}/**", "${base-path}/internal/{controller,status,admission,render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        controller:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/controller, desc: *desc}]
          files: ["${base-path}/{monitor,api}/**", "${base-path}/internal/{status,admission,render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        status:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/status, desc: *desc}]
          files: ["${base-path}/{monitor,api}/**", "${base-path}/internal/{admission,render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        admission:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/admission, desc: *desc}]
          files: ["${base-path}/{monitor,api}/**", "${base-path}/internal/{render,cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        render:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/render, desc: *desc}]
          files: ["${base-path}/{monitor,api}/**", "${base-path}/internal/{cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        cluster:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/cluster, desc: *desc}]
          files: ["${base-path}/{monitor,api}/**", "${base-path}/internal/{lifecycle,pipeline,report,model,buildkite,util}/**"]
        monitor:
          deny: [{pkg: github.com/slipway-ci/slipway/monitor, desc: *desc}]
          files: ["${base-path}/api/**", "${base-path}/internal/{cluster,lifecycle,pipeline,report,model,buildkite,util}/**"]
        lifecycle:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/lifecycle, desc: *desc}]
          files: ["${base-path}/api/**", "${base-path}/internal/{pipeline,report,model,buildkite,util}/**"]
        pipeline:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/pipeline, desc: *desc}]
          files: ["${base-path}/api/**", "${base-path}/internal/{lifecycle,report,model,buildkite,util}/**"]
        report:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/report, desc: *desc}]
          files: ["${base-path}/api/**", "${base-path}/internal/{lifecycle,pipeline,model,buildkite,util}/**"]
        model:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/model, desc: *desc}]
          files: ["${base-path}/api/**", "${base-path}/internal/{buildkite,util}/**"]
        api:
          deny: [{pkg: github.com/slipway-ci/slipway/api, desc: *desc}]
          files: ["${base-path}/internal/{buildkite,util}/**"]
        buildkite:
          deny: [{pkg: github.com/slipway-ci/slipway/internal/buildkite, desc: *desc}]
          files: ["${base-path}/internal/util/**"]
    lll:
      line-length: 140
      tab-width: 1
    nolintlint:
      require-explanation: true
      require-specific: true
    misspell:
      ignore-rules:
        - cancelled
  exclusions:
    generated: lax
    presets:
      - comments
      - std-error-handling
    rules:
      - linters: [lll] # neither a struct tag nor a directive can be split
        source: '`[a-z]+:".*"`|^//go:generate '

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
