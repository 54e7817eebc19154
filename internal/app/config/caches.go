package config

import (
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func checkCaches(problems *decode.Problems, cfg *api.Config) {
	if cfg.Caches == nil {
		return
	}
	caches, before := cfg.Caches.WithDefaults(), len(*problems)
	render.CheckVolumeSize(problems, "caches.size", caches.Size)
	render.CheckVolumeSize(problems, "caches.max-size", caches.MaxSize)
	render.CheckVolumeSize(problems, "caches.max-total", caches.MaxTotal)
	holdsOne := func(key string, limit *resource.Quantity) {
		if limit.Cmp(*caches.Size) < 0 {
			problems.Addf(key, "%s is less than one volume of %s; raise it, or lower caches.size", limit, caches.Size)
		}
	}
	if len(*problems) == before {
		holdsOne("caches.max-size", caches.MaxSize)
		holdsOne("caches.max-total", caches.MaxTotal)
	}
	if class := caches.StorageClass; class != "" && len(validation.IsDNS1123Subdomain(class)) > 0 {
		problems.Addf("caches.storage-class", "%.80q cannot be a StorageClass's name; `kubectl get storageclasses` lists them", class)
	}
}

func cacheWarnings(cfg *api.Config) (warnings []string) {
	if cfg.Caches == nil {
		return nil
	}
	if len(cfg.OwnRepositories) == 0 {
		warnings = append(warnings, "own-repositories is not set, so every pull request counts as a fork's and gets no cache; "+
			"list your repositories there, as in github.com/acme/*")
	}
	if mirrors := cfg.DefaultCheckoutParams.GitMirrors; cfg.Caches.Git && (mirrors.Volume != nil || mirrors.Path != "") {
		warnings = append(warnings, "caches.git has no effect while default-checkout-params has gitMirrors; remove one of the two")
	}
	if cfg.Caches.Git && len(cfg.WarmPods) > 0 {
		warnings = append(warnings, "with caches.git, warm-pods serve only jobs that get no mirror; replace them with warm-budget")
	}
	return warnings
}
