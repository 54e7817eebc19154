package cachevolume

import (
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Each key is read and encoded again, so a lost field shows as a difference.
func TestClaimsOfEarlierReleaseAreReadWhole(t *testing.T) {
	var claims []*corev1.PersistentVolumeClaim
	data, err := os.ReadFile("testdata/0d57e4d.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &claims)
	}
	if err != nil || len(claims) == 0 {
		t.Fatalf("read %d claims: %v", len(claims), err)
	}
	for _, claim := range claims {
		volume := Read(claim)
		read := map[string]string{
			ScopeLabel:          volume.Describe().Controller,
			ownerAnnotation:     encode(volume.Owner),
			lastUseAnnotation:   encode(volume.LastUse),
			unreachedAnnotation: strconv.Itoa(volume.Unreached),
		}
		if volume.isLeased() { // a released claim has an empty annotation
			read[kubejob.CacheLeaseAnnotation] = kubejob.Encode(volume.Lease)
		}
		for key, stored := range labels.Merge(claim.Labels, claim.Annotations) {
			if kubejob.IsReserved(key) && read[key] != stored {
				t.Errorf("%s, %s: read %s, expected %s", claim.Name, key, read[key], stored)
			}
		}
		if volume.Pool == "" || !strings.Contains(claim.Name, volume.Pool) || volume.bytes() != 64<<20 {
			t.Errorf("%s: read pool %q and %d bytes, expected the pool in its name and 64Mi", claim.Name, volume.Pool, volume.bytes())
		}
	}
}
