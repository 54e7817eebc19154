package local

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/slipway-ci/slipway/api"
)

func TestCachesNeedNoConfigOnlyWhereTheyCanBeKept(t *testing.T) {
	class := func(isDefault string) *fake.Clientset {
		annotations := map[string]string{"storageclass.kubernetes.io/is-default-class": isDefault}
		return fake.NewClientset(&storagev1.StorageClass{Name: "standard", Annotations: annotations})
	}
	for name, test := range map[string]struct {
		cluster cluster
		want    *api.Caches
	}{
		"named namespace":  {cluster{client: class("true")}, &api.Caches{Git: true, Scope: "local", TrustedBranches: []string{"*"}}},
		"own namespace":    {cluster{client: class("true"), ownsNamespace: true}, nil},
		"no default class": {cluster{client: class("false")}, nil},
	} {
		if diff := cmp.Diff(test.want, test.cluster.cacheSettings(t.Context(), nil)); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}
	}
}

func TestStableURLKeepsAStepsOwnGitConfig(t *testing.T) {
	got := withStableURL(map[string]string{"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a"}, "http://host")
	want := map[string]string{
		"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "a", "GIT_CONFIG_KEY_1": "url.http://host.insteadOf", "GIT_CONFIG_VALUE_1": stableURL,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
