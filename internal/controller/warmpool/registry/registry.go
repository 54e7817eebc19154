// Package registry resolves an image's tag to its current digest, with the OCI distribution API.
//
// Image names come from pipelines, so a request goes only to a registry that the config lists, or to a URL that such a registry names.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/distribution/reference"

	"github.com/slipway-ci/slipway/api"
)

const (
	maxRedirects = 3
	// manifestTypes are those that container runtimes accept. A registry's digest depends on them.
	manifestTypes = "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, " +
		"application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
)

// Resolver is safe for concurrent use.
type Resolver struct {
	Config *api.Config
	// Transport is nil for http.DefaultTransport.
	Transport http.RoundTripper
}

// ResolveDigest returns the digest that image's tag has now. pullSecrets are the JSON documents of the pod's image pull Secrets.
func (r Resolver) ResolveDigest(ctx context.Context, image string, pullSecrets [][]byte) (string, error) {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return "", err
	}
	manifestURL, err := r.buildManifestURL(named)
	if err != nil {
		return "", err
	}
	response, err := r.headManifest(ctx, manifestURL, "")
	if err != nil {
		return "", err
	}
	// After a redirect, the challenge is from another server, which must not get the credentials.
	if response.StatusCode == http.StatusUnauthorized && response.Request.URL.Host == manifestURL.Host {
		authorization, err := r.authorize(ctx, response, named, findCredentials(pullSecrets, named))
		if err != nil {
			return "", err
		}
		response, err = r.headManifest(ctx, manifestURL, authorization) //nolint:bodyclose // headManifest closes it
		if err != nil {
			return "", err
		}
	}
	digest := response.Header.Get("Docker-Content-Digest")
	switch {
	case response.StatusCode != http.StatusOK:
		return "", fmt.Errorf("%s returned status %d", manifestURL.Host, response.StatusCode)
	case digest == "":
		return "", fmt.Errorf("%s returned no Docker-Content-Digest header", manifestURL.Host)
	}
	return digest, nil
}

func (r Resolver) buildManifestURL(named reference.Named) (*url.URL, error) {
	tagged, hasTag := named.(reference.Tagged)
	if !hasTag {
		return nil, errors.New("the image reference has no tag")
	}
	host := reference.Domain(named)
	registry, isListed := r.Config.FindWarmRegistry(host)
	if !isListed {
		return nil, fmt.Errorf("registry %s is not in warm-registries", host)
	}
	endpoint := &url.URL{Scheme: "https", Host: host, Path: "/"}
	switch {
	case registry.Mirror != "":
		mirror, err := url.Parse(registry.Mirror)
		if err != nil {
			return nil, err
		}
		// As containerd does, so that one mirror can serve several registries.
		endpoint, mirror.RawQuery = mirror, url.Values{"ns": {host}}.Encode()
	case host == dockerHub:
		endpoint.Host = "registry-1.docker.io"
	}
	return endpoint.JoinPath("v2", reference.Path(named), "manifests", tagged.Tag()), nil
}

// headManifest returns a response whose body is closed.
func (r Resolver) headManifest(ctx context.Context, manifestURL *url.URL, authorization string) (*http.Response, error) {
	response, err := r.sendRequest(ctx, http.MethodHead, manifestURL, manifestTypes, authorization)
	if err != nil {
		return nil, err
	}
	return response, response.Body.Close()
}

func (r Resolver) sendRequest(ctx context.Context, method string, target *url.URL, accept, authorization string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	return (&http.Client{Transport: r.Transport, CheckRedirect: checkRedirect}).Do(request)
}

func checkRedirect(request *http.Request, previous []*http.Request) error {
	if len(previous) > maxRedirects || request.URL.Scheme != "https" {
		return fmt.Errorf("at most %d redirects are followed, and only to https URLs", maxRedirects)
	}
	if request.URL.Host != previous[0].URL.Host {
		request.Header.Del("Authorization") // net/http keeps it for subdomains and other ports
	}
	return nil
}
