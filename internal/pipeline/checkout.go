package pipeline

import (
	"cmp"
	"maps"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Checkout is the checkout attribute of a pipeline or a step, as the variables that Buildkite derives from it.
type Checkout struct {
	// Overrides take precedence over the step's env, and the step's env over Defaults.
	Overrides, Defaults map[string]string
	Depth               int // 0 means unset
}

// checkoutSwitchVariables maps each boolean key of checkout to its variable.
var checkoutSwitchVariables = map[string]string{
	"skip": "BUILDKITE_SKIP_CHECKOUT", "submodules": "BUILDKITE_GIT_SUBMODULES", "lfs": "BUILDKITE_GIT_LFS_ENABLED",
}

// readCheckout appends the keys that set no variable to unread.
func (r *reader) readCheckout(v value, unread *[]Attribute) Checkout {
	r.checkMapping(v, "skip", "commit_verification", "depth", "flags", "lfs", "sparse", "ssh_secret", "submodules")
	checkout := Checkout{Overrides: map[string]string{}, Defaults: map[string]string{}}
	for name, field := range v.fields() {
		if field.isNull() {
			continue
		}
		switch name {
		case "skip", "submodules", "lfs":
			var isEnabled bool
			read(r, &isEnabled, field)
			checkout.Overrides[checkoutSwitchVariables[name]] = strconv.FormatBool(isEnabled)
		case "depth":
			checkout.Depth = r.number(field, 1, math.MaxInt32)
		case "commit_verification":
			r.checkEnum(field, "strict", "warn", "off")
			checkout.Defaults["BUILDKITE_GIT_COMMIT_VERIFICATION"] = field.Value
		case "flags":
			operations := []string{"clone", "fetch", "checkout", "clean"}
			r.checkMapping(field, operations...)
			for _, operation := range operations {
				if flags, found := field.get(operation); found && !flags.isNull() {
					var text string
					read(r, &text, flags)
					checkout.Defaults["BUILDKITE_GIT_"+strings.ToUpper(operation)+"_FLAGS"] = text
				}
			}
		case "sparse":
			r.checkMapping(field, "paths")
			if paths, found := field.get("paths"); found {
				checkout.Defaults["BUILDKITE_GIT_SPARSE_CHECKOUT_PATHS"] = strings.Join(r.texts(paths), ",")
			}
		case "ssh_secret":
			*unread = append(*unread, Attribute{"checkout." + name, field.place()})
		}
	}
	return checkout
}

// checkMapping is checkKeys for a value that must be a mapping or null.
func (r *reader) checkMapping(v value, known ...string) {
	if v.Kind != yaml.MappingNode && !v.isNull() {
		r.fail(v, "expected keys and values; the valid keys are %s", strings.Join(known, ", "))
	}
	r.checkKeys(v, known...)
}

// mergeEnv returns the env of the pipeline and of step, with the variables of their checkout attributes.
func (p *Pipeline) mergeEnv(step *Step) map[string]string {
	env := map[string]string{}
	for _, layer := range []map[string]string{
		p.Env, p.Checkout.Defaults, step.Checkout.Defaults, step.Env, p.Checkout.Overrides, step.Checkout.Overrides,
	} {
		maps.Copy(env, layer)
	}
	if depth := cmp.Or(step.Checkout.Depth, p.Checkout.Depth); depth > 0 {
		for name, agentDefault := range map[string]string{"BUILDKITE_GIT_CLONE_FLAGS": "-v", "BUILDKITE_GIT_FETCH_FLAGS": "-v --prune"} {
			env[name] = cmp.Or(env[name], agentDefault) + " --depth=" + strconv.Itoa(depth)
		}
	}
	return env
}
