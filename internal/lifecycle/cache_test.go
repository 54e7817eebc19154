package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestWaitForACacheVolume(t *testing.T) {
	leased := func(lease kubejob.CacheLease) change {
		lease.Claim = "claim"
		return func(f *scene) { f.Job.Annotations[kubejob.CacheLeaseAnnotation] = kubejob.Encode(lease) }
	}
	used, fresh := leased(kubejob.CacheLease{}), leased(kubejob.CacheLease{IsNew: true})
	const (
		gone     = "0/2 nodes are available: 2 node(s) didn't match PersistentVolume's node affinity."
		busy     = "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had volume node affinity conflict."
		full     = "0/3 nodes are available: 3 Insufficient ephemeral-storage."
		noVolume = "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."
		subPath  = `failed to create subPath directory for volumeMount "slipway-cache" of container "build"`
	)
	const wait, waits4 = 30 * time.Second, 2 * time.Minute
	for name, test := range map[string]struct {
		changes []change
		want    string
	}{
		"not provided yet":    {[]change{fresh, unbound(noVolume), after(wait - time.Second)}, "waits"},
		"not provided":        {[]change{fresh, unbound(noVolume), after(wait)}, "deleted: Its cache volume was not provided"},
		"its node is gone":    {[]change{used, unbound(gone), after(wait)}, "deleted: No node could reach"},
		"its node is busy":    {[]change{used, unbound(busy), after(wait)}, "kept: No node that reaches"},
		"every node is busy":  {[]change{used, unbound(full), after(wait)}, "waits"},
		"no node comes":       {[]change{used, unbound(full), after(waits4)}, "kept: No node had room"},
		"a new one is unheld": {[]change{fresh, unbound(full), after(waits4)}, "waits"},
		"not attached":        {[]change{used, after(wait)}, "deleted: Its cache volume was not attached"},
		"a slow pull":         {[]change{used, event(0, "Pulling", `Pulling image "app:1"`), after(waits4)}, "waits"},
		"no network":          {[]change{used, event(0, "FailedCreatePodSandBox", "no free address"), after(waits4)}, "waits"},
		"read-only":           {[]change{used, waits("CreateContainerConfigError", subPath)}, "deleted: The node cannot make directories"},
		"no volume":           {[]change{unbound(gone), after(waits4)}, "waits"},
	} {
		got := "waits"
		if finding := sceneOf(test.changes...).examine(); finding.Stop {
			stopped := &kubejob.Record{StoppedFor: finding.Cause}
			fate := map[bool]string{true: "deleted", false: "kept"}[BlamesItsCache(stopped)]
			got = fmt.Sprintf("%s: %s", fate, finding.Cause.Message)
			if !finding.Cause.Kind.SendsBack() || BlamesItsCache(stopped) == CouldNotReachItsCache(stopped) {
				t.Errorf("%s: the cause is %+v", name, finding.Cause)
			}
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
