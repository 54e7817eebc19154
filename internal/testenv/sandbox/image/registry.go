package image

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// Registries that play a fault, whatever image is asked of them.
const (
	ThrottledRegistry = "throttled.example.com"
	StalledRegistry   = "stalled.example.com"
)

const stall = time.Minute

// NewRegistry returns a mirror of every registry, which has only what Push
// gave it. It keeps layers in dir and logs requests to requests.
func NewRegistry(dir string, requests io.Writer) http.Handler {
	inner := registry.New(
		registry.WithBlobHandler(registry.NewDiskBlobHandler(dir)),
		registry.Logger(log.New(requests, "", log.Ltime|log.Lmicroseconds)),
	)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// containerd tells a mirror which registry it meant.
		switch domain := r.URL.Query().Get("ns"); domain {
		case "":
		case ThrottledRegistry:
			http.Error(w, "toomanyrequests", http.StatusTooManyRequests)
			return
		case StalledRegistry:
			select {
			case <-r.Context().Done():
			case <-time.After(stall):
				http.Error(w, "timed out", http.StatusGatewayTimeout)
			}
			return
		default:
			r = r.Clone(r.Context())
			r.URL.Path = "/v2/" + repository(domain, strings.TrimPrefix(r.URL.Path, "/v2/"))
		}
		inner.ServeHTTP(w, r)
	})
}

// Push builds spec and stores it in the registry at address, so that a pod
// can pull it as image.
func Push(ctx context.Context, address, image string, spec Spec) error {
	if err := push(ctx, address, image, spec); err != nil {
		return fmt.Errorf("pushing %s: %w", image, err)
	}
	return nil
}

func push(ctx context.Context, address, image string, spec Spec) error {
	target, err := locate(address, image)
	if err != nil {
		return err
	}
	base, err := pullBase(ctx, address, spec.Base)
	if err != nil {
		return fmt.Errorf("reading its base %s: %w", spec.Base, err)
	}
	img, err := spec.build(base)
	if err != nil {
		return err
	}
	return remote.Write(target, img, remote.WithContext(ctx))
}

func pullBase(ctx context.Context, address, image string) (v1.Image, error) {
	if image == "" {
		return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), nil
	}
	ref, err := locate(address, image)
	if err != nil {
		return nil, err
	}
	return remote.Image(ref, remote.WithContext(ctx))
}

// locate returns where the registry at address keeps image.
func locate(address, image string) (name.Reference, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return nil, err
	}
	tagged, ok := reference.TagNameOnly(named).(reference.Tagged)
	if !ok {
		return nil, fmt.Errorf("%s has no tag", image)
	}
	repo := repository(reference.Domain(named), reference.Path(named))
	return name.NewTag(address+"/"+repo+":"+tagged.Tag(), name.Insecure)
}

func repository(domain, path string) string {
	return strings.ReplaceAll(domain, ":", "_") + "/" + path
}
