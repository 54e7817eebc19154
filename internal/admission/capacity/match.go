package capacity

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/lru"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

const rememberedPlacements = 256

// matcher says which nodes suit a placement, whatever their room. That is the
// costly part of a forecast, so it looks again only at the nodes that have changed.
type matcher struct {
	namespace       string
	claims, volumes cache.Store // nil without capacity: nodes
	matches         *lru.Cache  // of *match, by PlacementKey
}

// match is not changed once made.
type match struct {
	nodes   []*corev1.Node
	volumes []*corev1.PersistentVolume
	suits   []bool // by row
}

func newMatcher(namespace string) *matcher {
	return &matcher{namespace: namespace, matches: lru.New(rememberedPlacements)}
}

// suitable reports for each of the nodes whether the pods may be on it.
func (m *matcher) suitable(pods *demand.Pods, nodes []*corev1.Node) []bool {
	now := &match{nodes: nodes, volumes: m.boundVolumes(pods.Claims), suits: make([]bool, len(nodes))}
	before := &match{}
	if found, ok := m.matches.Get(pods.PlacementKey); ok && slices.Equal(found.(*match).volumes, now.volumes) {
		before = found.(*match)
	}
	suits := nodeFilter(pods.Placement, now.volumes)
	for row, node := range nodes {
		if row < len(before.nodes) && before.nodes[row] == node {
			now.suits[row] = before.suits[row]
		} else {
			now.suits[row] = node != nil && suits(node)
		}
	}
	m.matches.Add(pods.PlacementKey, now)
	return now.suits
}

// boundVolumes leaves out a claim that has no volume yet: that can be made anywhere.
func (m *matcher) boundVolumes(claims []string) (volumes []*corev1.PersistentVolume) {
	for _, name := range claims {
		claim, found, _ := m.claims.GetByKey(cache.NewObjectName(m.namespace, name).String())
		if !found {
			continue
		}
		if volume, found, _ := m.volumes.GetByKey(claim.(*corev1.PersistentVolumeClaim).Spec.VolumeName); found {
			volumes = append(volumes, volume.(*corev1.PersistentVolume))
		}
	}
	return volumes
}

func nodeFilter(p demand.Placement, volumes []*corev1.PersistentVolume) func(*corev1.Node) bool {
	required := []nodeaffinity.RequiredNodeAffinity{requiring(p.NodeSelector, p.NodeAffinity)}
	for _, volume := range volumes {
		if affinity := volume.Spec.NodeAffinity; affinity != nil {
			required = append(required, requiring(nil, affinity.Required))
		}
	}
	return func(node *corev1.Node) bool {
		for _, affinity := range required {
			if matches, _ := affinity.Match(node); !matches { // kube-scheduler too takes an error for no match
				return false
			}
		}
		return (p.NodeName == "" || p.NodeName == node.Name) && tolerates(p, node)
	}
}

func requiring(selector map[string]string, terms *corev1.NodeSelector) nodeaffinity.RequiredNodeAffinity {
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	return nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: selector, Affinity: affinity}})
}

func tolerates(p demand.Placement, node *corev1.Node) bool {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return !slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		// A pod that names its node never meets the scheduler.
		repels := taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && p.NodeName == ""
		return repels && !schedulinghelper.TolerationsTolerateTaint(logr.Discard(), p.Tolerations, &taint, true)
	})
}
