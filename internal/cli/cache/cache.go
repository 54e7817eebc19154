// Package cache is `slipway cache list` and `slipway cache clear`. They work on the claims themselves, so no controller has to run.
package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Options are their command lines.
type Options struct {
	release.Options
	// These pick volumes. Each that is empty picks them all.
	Pipeline, Name, Trust, Controller string
	Claims                            []string

	Output string // of list
	All    bool   // lets clear go with nothing picked
}

func (o Options) picks(v status.CacheVolume) bool {
	is := func(want, value string) bool { return want == "" || want == value }
	isNamed := len(o.Claims) == 0 || slices.Contains(o.Claims, v.Claim)
	return isNamed && is(o.Pipeline, v.Pipeline) && is(o.Name, v.Name) && is(o.Trust, v.Trust) && is(o.Controller, v.Controller)
}

// namespace is the claims of one.
type namespace struct {
	name   string
	claims typedcore.PersistentVolumeClaimInterface
}

func (o Options) connect() (namespace, error) {
	levels := []match.Trust{"", match.TrustedBranches, match.Triggered, match.Tags, match.OtherBranches}
	if !slices.Contains(levels, match.Trust(o.Trust)) {
		return namespace{}, fmt.Errorf("--trust: expected trusted, triggered, tags or branches, found %q", o.Trust)
	}
	cluster, err := release.Connect(o.Options)
	if err != nil {
		return namespace{}, err
	}
	return namespace{cluster.Namespace, cluster.Client.CoreV1().PersistentVolumeClaims(cluster.Namespace)}, nil
}

func (n namespace) volumes(ctx context.Context, opts Options) ([]status.CacheVolume, error) {
	list, err := n.claims.List(ctx, metav1.ListOptions{LabelSelector: cachevolume.ScopeLabel})
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumeClaims: %w", err)
	}
	volumes := []status.CacheVolume{}
	for i := range list.Items {
		if v := cachevolume.Read(&list.Items[i]); v.Pool != "" && opts.picks(v.Describe()) {
			volumes = append(volumes, v.Describe())
		}
	}
	status.SortCacheVolumes(volumes)
	return volumes, nil
}

func (n namespace) sayThereAreNone(out io.Writer) error {
	_, err := fmt.Fprintf(out, "Namespace %s has no such cache volumes. They are in the namespace of the jobs.\n", n.name)
	return err
}

// List prints the volumes that are picked.
func List(ctx context.Context, opts Options, out io.Writer) error {
	n, err := opts.connect()
	if err != nil {
		return err
	}
	switch volumes, err := n.volumes(ctx, opts); {
	case err != nil:
		return err
	case opts.Output == "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(volumes)
	case len(volumes) == 0:
		return n.sayThereAreNone(out)
	default:
		return status.PrintCacheVolumes(out, volumes, time.Now())
	}
}

// Clear deletes the volumes that are picked. One that is in use stays with its job, and no other gets it.
func Clear(ctx context.Context, opts Options, out io.Writer) error {
	if !opts.All && opts.Pipeline+opts.Name+opts.Trust+opts.Controller == "" && len(opts.Claims) == 0 {
		return errors.New("say which volumes to delete: name their claims, or give --pipeline, --name, --trust, --controller or --all")
	}
	n, err := opts.connect()
	if err != nil {
		return err
	}
	volumes, err := n.volumes(ctx, opts)
	if err != nil {
		return err
	}
	for _, claim := range opts.Claims {
		if !slices.ContainsFunc(volumes, func(v status.CacheVolume) bool { return v.Claim == claim }) {
			return fmt.Errorf("%q is not the claim of such a cache volume in namespace %s; see slipway cache list", claim, n.name)
		}
	}
	if len(volumes) == 0 {
		return n.sayThereAreNone(out)
	}
	for _, v := range volumes {
		if err := n.claims.Delete(ctx, v.Claim, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting claim %s: %w", v.Claim, err)
		}
		fmt.Fprintln(out, redact.Line(fmt.Sprintf("Deleted %s (%s, %.60s, %s)", v.Claim, v.Pipeline, v.Title(), v.Trust)))
	}
	_, err = fmt.Fprintln(out, "No new job gets them. Each one's storage is freed when the last pod that had it is gone.")
	return err
}
