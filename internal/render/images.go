package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// imageOrigin is a container's image and the field that set it.
type imageOrigin struct {
	image, field string
}

// noteImages records the layer as the origin of the images that it just set.
func (d *draft) noteImages(l layer) {
	for c := range d.all() {
		if known, ok := d.images[c.Name]; !ok || known.image != c.Image {
			d.images[c.Name] = imageOrigin{image: c.Image, field: d.imageField(l, c.Name)}
		}
	}
}

func (d *draft) imageField(l layer, container string) string {
	switch {
	case l.field == "image":
		return l.field
	case slices.ContainsFunc(d.pod.InitContainers, hasName(container)):
		return fmt.Sprintf("%s.initContainers[%s].image", l.field, container)
	}
	return fmt.Sprintf("%s.containers[%s].image", l.field, container)
}

func (d *draft) checkImages(problems *decode.Problems) {
	reported, sound := map[string]bool{}, map[string]bool{}
	for c := range d.all() {
		field := d.images[c.Name].field
		if reported[field] || sound[c.Image] {
			continue
		}
		before := len(*problems)
		if c.Image == "" {
			problems.Addf(field, "container %s has no image; give it one, or correct its name if it is meant to patch another", c.Name)
		}
		checkImage(problems, field, c.Image)
		reported[field] = len(*problems) > before
		sound[c.Image] = !reported[field]
	}
}

// checkImage checks an image reference, if there is one.
func checkImage(problems *decode.Problems, field, image string) {
	if _, err := reference.ParseNormalizedNamed(image); err != nil && image != "" {
		problems.Addf(field, "%.200q is not an image reference such as registry.example.com/team/app:1.0 (%.200s)", image, err)
	}
}

// pullStrength orders policies by how hard they try.
var pullStrength = map[corev1.PullPolicy]int{corev1.PullNever: 1, corev1.PullIfNotPresent: 2, corev1.PullAlways: 3}

// derivePullPolicies has the first container that uses an image pull it, so that
// a moving tag is fresh and the registry is asked once.
func (d *draft) derivePullPolicies() {
	pulled := map[string]int{}
	for c := range d.all() {
		if c.ImagePullPolicy == "" {
			c.ImagePullPolicy = d.pullPolicy(c.Image)
			if c.ImagePullPolicy == corev1.PullAlways && pulled[c.Image] == pullStrength[corev1.PullAlways] {
				c.ImagePullPolicy = corev1.PullIfNotPresent
			}
		}
		pulled[c.Image] = max(pulled[c.Image], pullStrength[c.ImagePullPolicy])
	}
}

func (d *draft) pullPolicy(image string) corev1.PullPolicy {
	natural := corev1.PullAlways
	if strings.Contains(image, "@") {
		natural = corev1.PullIfNotPresent
	}
	policy := cmp.Or(d.Config.DefaultImagePullPolicy, natural)
	if check := d.Config.DefaultImageCheckPullPolicy; pullStrength[check] > pullStrength[policy] {
		return check
	}
	return policy
}
