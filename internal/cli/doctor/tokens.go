package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// checkTokenCopies finds tokens in objects that the controller does not know by name, such as the Secret of a release with
// fullnameOverride, or one from which a GitOps tool takes Helm values.
func (e *exam) checkTokenCopies(ctx context.Context) (findings []finding) {
	cfg := render.ProtectPatchedTokens(new(e.cfg))
	_ = e.findTokens(ctx, cfg) // checkBuildkite reports a missing token
	containsToken := func(value string) bool {
		return slices.ContainsFunc([]string{cfg.AgentToken, cfg.BuildkiteToken}, func(token string) bool {
			token = strings.TrimSpace(token)
			return token != "" && strings.Contains(value, token)
		})
	}

	secrets, err := e.Client.CoreV1().Secrets(cfg.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return unchecked("listing Secrets", err)
	}
	for _, secret := range secrets.Items {
		protected := policy.ProtectedKeys(cfg, secret.Name)
		if slices.Contains(protected, "*") || kubejob.IsJobsSecret(secret.Name) {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
			if !slices.Contains(protected, key) && (key == render.TokenKey || containsToken(string(secret.Data[key]))) {
				fix := fmt.Sprintf(`Add "%s/%s" to token-secrets, or delete the Secret.`, secret.Name, key)
				findings = append(findings, wrong(fix, "a step can read a token from key %s of Secret %s", key, secret.Name)...)
			}
		}
	}

	configMaps, err := e.Client.CoreV1().ConfigMaps(cfg.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return append(findings, unchecked("listing ConfigMaps", err)...)
	}
	for _, configMap := range configMaps.Items {
		if !policy.IsProtectedConfigMap(cfg, configMap.Name) &&
			slices.ContainsFunc(slices.Collect(maps.Values(configMap.Data)), containsToken) {
			fix := fmt.Sprintf("Add %q to token-config-maps, or remove the token from it.", configMap.Name)
			findings = append(findings, wrong(fix, "a step can read a token from ConfigMap %s", configMap.Name)...)
		}
	}
	return findings
}
