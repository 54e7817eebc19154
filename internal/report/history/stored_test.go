package history

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// decodeUntyped uses none of the history's types, and so drops no field. It sorts the steps, which are saved in any order.
func (c cluster) decodeUntyped(annotations map[string]string) (doc map[string]any) {
	c.Helper()
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(annotations[dataAnnotation])))
	c.must(err)
	c.must(json.NewDecoder(reader).Decode(&doc))
	slices.SortFunc(doc["steps"].([]any), func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return doc
}

// The Lease is loaded and saved again, so a lost field shows as a difference.
func TestLeaseOfEarlierReleaseIsReadWhole(t *testing.T) {
	c := newCluster(t)
	var lease coordinationv1.Lease
	data, err := os.ReadFile("testdata/0d57e4d.yaml")
	c.must(err)
	c.must(yaml.UnmarshalStrict(data, &lease))
	lease.Namespace = "ci"
	_, err = c.leases.Create(t.Context(), &lease, metav1.CreateOptions{})
	c.must(err)
	stored, err := decode(lease.Annotations)
	c.must(err)
	c.clock.SetTime(stored.SavedAt)

	h := c.lead().History
	if len(h.shards) != 1 || len(h.steps) == 0 {
		t.Fatalf("loaded %d shards and %d steps, expected 1 shard with steps", len(h.shards), len(h.steps))
	}
	saved := h.snapshot(h.shards[0], stored.SavedAt)
	if diff := cmp.Diff(c.decodeUntyped(lease.Annotations), c.decodeUntyped(saved)); diff != "" {
		t.Errorf("(-stored +saved)\n%s", diff)
	}
}
