package kubejob

import (
	"maps"
	"testing"
)

func TestPodGetsItsJobsIdentityButNotItsWait(t *testing.T) {
	got := FollowingClaim(map[string]string{QueueAnnotation: "linux", WaitAnnotation: `{"kind":"Pulling"}`, "team": "a"})
	if want := map[string]string{QueueAnnotation: "linux"}; !maps.Equal(got, want) {
		t.Errorf("the pod gets %v, want %v", got, want)
	}
}
