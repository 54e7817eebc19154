package objects

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/fake"
)

func TestOnlyAGangsOwnServiceIsShared(t *testing.T) {
	owner := func(uid types.UID) []metav1.OwnerReference { return []metav1.OwnerReference{{Kind: "Job", UID: uid}} }
	stranger := GangService("taken", "ci").Unstructured()
	stranger.SetLabels(nil)
	client := Client{Dynamic: fake.NewSimpleDynamicClient(runtime.NewScheme(), stranger), Namespace: "ci"}

	for _, tc := range []struct {
		gang   string
		job    types.UID
		want   error
		owners int
	}{{"g", "first", nil, 1}, {"g", "first", nil, 1}, {"g", "retry", nil, 2}, {"taken", "first", ErrTaken, 0}} {
		if err := client.Create(t.Context(), GangService(tc.gang, "ci"), owner(tc.job)); !errors.Is(err, tc.want) {
			t.Fatalf("%+v: got %v", tc, err)
		}
		found, err := client.of(serviceKind).Get(t.Context(), tc.gang, metav1.GetOptions{})
		if err != nil || len(found.GetOwnerReferences()) != tc.owners {
			t.Fatalf("%+v: error %v, and the Service is %v", tc, err, found)
		}
	}
}
