# The class is only for the pipeline "images", so lint this with --env BUILDKITE_PIPELINE_SLUG=images.
steps:
  - label: image
    image: moby/buildkit:v0.24.0
    command: buildctl build --frontend dockerfile.v0 --local context=. --local dockerfile=.
    agents: {resource_class: buildkit}
    plugins:
      - kubernetes:
          cache: {name: layers, size: 50Gi, sidecars: {buildkitd: [/var/lib/buildkit]}}
