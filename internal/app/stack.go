package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/render"
)

// readNamespace takes from the namespace what the config cannot know.
func (c *controller) readNamespace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	namespace, err := c.k8s.CoreV1().Namespaces().Get(ctx, c.cfg.Namespace, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading namespace %q, which must exist and which the controller's Role must let it get: %w", c.cfg.Namespace, err)
	}
	c.stackKey = stackKey(c.cfg.ID, namespace.UID)
	if render.AssignsUIDs(namespace) {
		c.cfg.NamespaceAssignsUIDs = true
	}
	return nil
}

// stackKey is the id plus a hash that tells this cluster from others.
//
// The id alone would not do. agent-stack-k8s deregisters it as it stops, and a
// release of the same name in another cluster would share our reservations. The
// hash is of the namespace's UID, which is stable and which a Role can read.
func stackKey(id string, namespace types.UID) string {
	// The id is hashed too, since two ids can differ only in a dot, which no key may have.
	hash := sha256.Sum256([]byte(string(namespace) + "/" + id))
	return fmt.Sprintf("%s-%x", strings.ReplaceAll(cmp.Or(id, "slipway"), ".", "-"), hash[:4])
}
