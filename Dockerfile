ARG BUILD_IMAGE=docker.io/library/golang:1.27
ARG BASE_IMAGE=scratch

# Go cross-compiles, so no platform needs an emulator.
FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/slipway-ci/slipway/internal/util/version.stamped=$VERSION" \
    -o /slipway ./cmd/slipway

FROM $BASE_IMAGE
ARG VERSION=devel
LABEL org.opencontainers.image.source=https://github.com/slipway-ci/slipway \
      org.opencontainers.image.version=$VERSION
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /slipway /usr/local/bin/slipway
# A number, since the kubelet cannot check a name against runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/slipway"]
