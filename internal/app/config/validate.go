package config

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/controller/warmpool"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// validate finds what no single key's tags can express.
func validate(cfg *api.Config) decode.Problems {
	problems := checkCounts(cfg)
	if len(problems) > 0 {
		return problems
	}
	checkNames(&problems, cfg)
	checkOwnTags(&problems, "tags", cfg.Tags)
	checkQueues(&problems, cfg)
	checkFailureHandling(&problems, cfg)
	checkAdmission(&problems, cfg)
	checkBatch(&problems, cfg)
	checkPolicy(&problems, cfg)
	checkClass(&problems, "default-resource-class-name", cfg.DefaultResourceClassName, cfg)
	checkVolumes(&problems, cfg)
	checkCaches(&problems, cfg)
	checkUsage(&problems, cfg)
	problems = append(problems, render.CheckConfig(cfg)...)
	problems = append(problems, warmpool.CheckConfig(cfg)...)
	checkURL(&problems, "graphql-endpoint", cfg.GraphQLEndpoint)
	checkURL(&problems, "agent-config.endpoint", cfg.AgentConfig.Endpoint)
	if _, _, err := net.SplitHostPort(cfg.ProfilerAddress); cfg.ProfilerAddress != "" && err != nil {
		problems.Addf("profiler-address", "expected host:port, found %q", cfg.ProfilerAddress)
	}
	return problems
}

// checkCounts bounds the lists whose items are checked against each other or against the rest of the config.
func checkCounts(cfg *api.Config) (problems decode.Problems) {
	check := func(key string, count, most int) {
		if count > most {
			problems.Addf(key, "there are %d and the limit is %d; share them among several controllers", count, most)
		}
	}
	check("queues", len(cfg.Queues), 1000)
	check("resource-classes", len(cfg.ResourceClasses), 1000)
	check("kueue.queues", len(cfg.Kueue.Queues), 1000)
	check("volcano.queues", len(cfg.Volcano.Queues), 1000)
	check("warm-pods", len(cfg.WarmPods), 100)
	return problems
}

func checkNames(problems *decode.Problems, cfg *api.Config) {
	check := func(path, value string, faults []string) {
		if len(faults) > 0 {
			problems.Addf(path, "%q cannot be used: %s", value, faults[0])
		}
	}
	check("namespace", cfg.Namespace, validation.IsDNS1123Label(cfg.Namespace))
	check("agent-token-secret", cfg.AgentTokenSecret, validation.IsDNS1123Subdomain(cfg.AgentTokenSecret))
	check("id", cfg.ID, content.IsLabelValue(cfg.ID))
	check("job-prefix", cfg.JobPrefix, validation.IsDNS1123Subdomain(cfg.JobPrefix+"0"))

	const longestPrefix = content.LabelValueMaxLength - len("00000000-0000-0000-0000-000000000000")
	if len(cfg.JobPrefix) > longestPrefix {
		problems.Addf("job-prefix", "leaves no room for the job's UUID; use at most %d characters", longestPrefix)
	}
}

func checkURL(problems *decode.Problems, path, value string) {
	if value == "" {
		return
	}
	if u, err := url.Parse(value); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		problems.Addf(path, "expected a URL that starts with https:// or http://")
	}
}

func checkQueues(problems *decode.Problems, cfg *api.Config) {
	seen := map[string]bool{}
	for i, queue := range cfg.Queues {
		path := fmt.Sprintf("queues[%d]", i)
		switch isDefault := (&api.Config{Queue: queue.Name}).QueueNames()[0] == ""; {
		case isDefault:
			problems.Addf(path+".name", "expected the queue's own key, for the default queue too")
		case seen[queue.Name]:
			problems.Addf(path+".name", "queue %q is listed twice; keep one", queue.Name)
		}
		seen[queue.Name] = true
		checkOwnTags(problems, path+".tags", queue.Tags)
		checkClass(problems, path+".default-resource-class-name", queue.DefaultResourceClassName, cfg)
	}
}

func checkClass(problems *decode.Problems, path, name string, cfg *api.Config) {
	if _, ok := cfg.ResourceClasses[name]; !ok && name != "" {
		const mostWorthListing = 30
		classes := slices.Sorted(maps.Keys(cfg.ResourceClasses))
		problems.Addf(path, "resource-classes has no %q; define it, or choose from %.80q", name, classes[:min(len(classes), mostWorthListing)])
	}
}

func checkVolumes(problems *decode.Problems, cfg *api.Config) {
	named := func(key string, volume *corev1.Volume) {
		if volume != nil && volume.Name == "" {
			problems.Addf(key+".name", "the volume needs a name")
		}
	}
	named("default-checkout-params.gitMirrors.volume", cfg.DefaultCheckoutParams.GitMirrors.Volume)
	agent := cfg.AgentConfig
	named("agent-config.hooksVolume", agent.HooksVolume)
	named("agent-config.pluginsVolume", agent.PluginsVolume)
	named("agent-config.signingJWKSVolume", agent.SigningJWKSVolume)
	named("agent-config.verificationJWKSVolume", agent.VerificationJWKSVolume)
	for i, hook := range agent.AdditionalHooks {
		key := fmt.Sprintf("agent-config.additional-hooks[%d]", i)
		if hook.Path == "" || hook.Volume == nil {
			problems.Addf(key, "needs both path and volume; for a directory in the image, use additional-hooks-paths")
		}
		named(key+".volume", hook.Volume)
	}
}

func checkFailureHandling(problems *decode.Problems, cfg *api.Config) {
	var causes []string
	for _, kind := range cause.Failures() {
		causes = append(causes, string(kind))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.ExitStatuses)) {
		if !slices.Contains(causes, name) {
			problems.Addf("exit-statuses."+name, "unknown cause; the nearest is %q", decode.Nearest(name, causes))
		} else if status := cfg.ExitStatuses[name]; status == 0 || status < -1 || status > 255 {
			problems.Addf("exit-statuses."+name, "expected -1, or 1 to 255, found %d", status)
		}
	}
}
