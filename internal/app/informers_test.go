package app

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
)

// versions are the resource versions of Jobs, by name.
type versions map[string]string

func (v versions) jobs() (jobs []runtime.Object) {
	for name, version := range v {
		jobs = append(jobs, &batchv1.Job{Name: name, UID: types.UID(name), ResourceVersion: version})
	}
	return jobs
}

func TestAwaitCache(t *testing.T) {
	for name, test := range map[string]struct {
		cached versions
		lists  []versions // the last is repeated, and nil is an error
		want   bool
	}{
		"nothing exists":            {lists: []versions{{}}, want: true},
		"current":                   {cached: versions{"a": "9"}, lists: []versions{{"a": "9"}}, want: true},
		"ahead":                     {cached: versions{"a": "10"}, lists: []versions{{"a": "9"}}, want: true},
		"behind":                    {cached: versions{"a": "9"}, lists: []versions{{"a": "10"}}},
		"lacks an object":           {cached: versions{"a": "9"}, lists: []versions{{"a": "9", "b": "3"}}},
		"deleted since, and others": {lists: []versions{{"a": "9"}, {"b": "10"}}, want: true},
		"cannot list":               {lists: []versions{nil}},
		"cannot list at first":      {cached: versions{"a": "9"}, lists: []versions{nil, {"a": "9"}}, want: true},
		"an error is no deletion":   {lists: []versions{{"a": "9"}, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				factory := informers.NewSharedInformerFactory(fake.NewClientset(test.cached.jobs()...), 0)
				state, err := cluster.Watch(ctx, factory, new(api.DefaultConfig()), clock.RealClock{})
				if err != nil {
					t.Fatal(err)
				}
				if err := awaitCache(ctx, state.HasSeen, inTurn(test.lists)); (err == nil) != test.want {
					t.Errorf("awaitCache() = %v, want it to catch up: %t", err, test.want)
				}
			})
		})
	}
}

func inTurn(lists []versions) func() (listing, error) {
	return func() (listing, error) {
		next := lists[0]
		if len(lists) > 1 {
			lists = lists[1:]
		}
		if next == nil {
			return nil, errors.New("unavailable")
		}
		listed := listing{}
		for _, job := range next.jobs() {
			listed[job.(metav1.Object).GetUID()] = job.(metav1.Object)
		}
		return listed, nil
	}
}
