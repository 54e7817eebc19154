# The class is only for the pipeline "images", so lint this with --env BUILDKITE_PIPELINE_SLUG=images.
steps:
  - label: docker
    command: docker build .
    image: docker:28-cli
    agents: {resource_class: docker}
