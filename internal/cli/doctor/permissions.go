package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

// need is what one feature takes. resource is as in "jobs.batch" or "pods/log".
type need struct {
	on                       bool
	feature, resource, verbs string
	clusterWide              bool
}

func needs(cfg *api.Config) []need {
	const always, networkPolicies = "every job", "networkpolicies.networking.k8s.io"
	tokens, nodes := cfg.EnableJobAcquisitionTokens && cfg.Source != "graphql", cfg.Capacity == "nodes"
	impersonates := cfg.LeaderElection && cfg.LeaderElectionServiceAccount != ""
	asksForKey := cfg.StatusPort != 0 && !net.ParseIP(cfg.StatusHost).IsLoopback()
	all := []need{
		{true, always, "jobs.batch", "get list watch create patch delete", false},
		{true, always, "pods", "list watch create delete", false},
		{true, always, "events", "list watch create patch", false},
		{true, "the stack key", "namespaces", "get", false},
		{cfg.LeaderElection, "leader-election", "leases.coordination.k8s.io", "get create update", false},
		{impersonates, "leader-election-service-account", "serviceaccounts", "impersonate", false},
		{asksForKey, "status-port", "leases.coordination.k8s.io", "get create update", false},
		{cfg.MeasureUsage, "measure-usage", "leases.coordination.k8s.io", "get create update", false},
		{!cfg.ProhibitKubernetesPlugin, "podTemplate", "podtemplates", "get", false},
		{cfg.FailureLogLines > 0, "failure-log-lines", "pods/log", "get", false},
		{cfg.FailureLogLines > 0, "failure-log-lines", "secrets", "get", false},
		{tokens, "enable-job-acquisition-tokens", "secrets", "create patch delete", false},
		{cfg.HasWarmPods(), "warm pods", "secrets", "create delete", false},
		{tokens || cfg.Gangs || cfg.HasWarmPods() || len(cfg.AllowedResources) > 0, "opening gates", "pods", "patch", false},
		{cfg.Gangs, "gangs", "services", "get create patch delete", false},
		{cfg.IsolateIngress && (cfg.Gangs || len(cfg.AllowedResources) > 0), "isolate-ingress", networkPolicies, "get create", false},
		{cfg.RestrictForkEgress, "restrict-fork-egress", networkPolicies, "list watch", false},
		{cfg.RestrictForkEgress, "restrict-fork-egress", "pods", "patch", false},
		{cfg.Caches != nil, "caches", "persistentvolumeclaims", "list watch create patch delete", false},
		{admission.Measures(cfg), "quotas", "limitranges", "list", false},
		{cfg.RightSize.Applies(), "right-size", "limitranges", "list", false},
		{cfg.Capacity != "", "capacity", "resourcequotas", "list watch", false},
		{nodes, "capacity", "persistentvolumeclaims", "list watch", false},
		{nodes, "capacity", "nodes", "list watch", true},
		{nodes, "capacity", "pods", "list watch", true},
		{nodes, "capacity", "persistentvolumes", "list watch", true},
		{cfg.CapacityGate.IsEnabled(), "capacity-gate", "nodes", "list watch", true},
		{cfg.CapacityGate.IsEnabled(), "capacity-gate", "pods", "list watch", true},
		{len(cfg.Volcano.Queues) > 0, "volcano", objects.PodGroupKind.Resource.GroupResource().String(), "get create deletecollection", false},
	}
	for _, resource := range []string{"configmaps", "persistentvolumeclaims", "pods", "secrets", "serviceaccounts"} {
		all = append(all, need{cfg.HasWarmPods(), "verifying warm pods", resource, "get", false})
	}
	for _, name := range cfg.AllowedResources {
		resource := objects.KindNamed(name).Resource.GroupResource().String()
		all = append(all, need{true, "allowed-resources", resource, "get create deletecollection", false})
	}
	for _, kind := range objects.Watched(cfg) {
		all = append(all, need{true, "watching each " + kind.Name, kind.Resource.GroupResource().String(), "list watch", false})
	}
	return slices.DeleteFunc(all, func(n need) bool { return !n.on })
}

func (e *exam) checkPermissions(ctx context.Context) (findings []finding) {
	for _, n := range needs(&e.cfg) {
		var denied []string
		for verb := range strings.FieldsSeq(n.verbs) {
			allowed, err := e.may(ctx, n.attributes(verb, &e.cfg))
			if err != nil {
				return append(findings, unchecked("asking what the controller may do", err)...)
			}
			if !allowed {
				denied = append(denied, verb)
			}
		}
		if denied != nil {
			findings = append(findings, wrong("Run helm upgrade, which writes the Role for the config, or add that to your own.",
				"the controller may not %s %s, which %s needs", strings.Join(denied, " or "), n.resource, n.feature)...)
		}
	}
	return findings
}

func (n need) attributes(verb string, cfg *api.Config) *authorizationv1.ResourceAttributes {
	a := &authorizationv1.ResourceAttributes{Verb: verb}
	resource, subresource, _ := strings.Cut(n.resource, "/")
	a.Resource, a.Group, _ = strings.Cut(resource, ".")
	a.Subresource = subresource
	if !n.clusterWide {
		a.Namespace = cfg.Namespace
	}
	switch a.Resource {
	case "namespaces":
		a.Name = cfg.Namespace
	case "serviceaccounts":
		if verb == "impersonate" {
			a.Name = cfg.LeaderElectionServiceAccount
		}
	}
	return a
}

// may checks a permission of the controller's service account. With no release it checks the user's, who would run the controller.
func (e *exam) may(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
	reviews := e.Client.AuthorizationV1()
	if e.pod == nil {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return review.Status.Allowed, err
	}
	spec := authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: attributes,
		User:               fmt.Sprintf("system:serviceaccount:%s:%s", e.pod.Namespace, e.pod.Spec.ServiceAccountName),
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + e.pod.Namespace},
	}
	review, err := reviews.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	return review.Status.Allowed, err
}

func (e *exam) checkKinds(ctx context.Context) (findings []finding) {
	for _, kind := range objects.Watched(&e.cfg) {
		if err := (objects.Client{Dynamic: e.dynamic, Namespace: e.cfg.Namespace}).Check(ctx, kind); errors.Is(err, objects.ErrNoKind) {
			const fix = "Install its controller, or take it out of the config."
			findings = append(findings, wrong(fix, "the config needs %s, and %v", kind.Name, err)...)
		} else if err != nil {
			findings = append(findings, unchecked("looking for "+kind.Name, err)...)
		}
	}
	return findings
}
