package render

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func envVar(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: value}
}

func fieldVar(name, fieldPath string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: fieldPath}}}
}

func isNamed(name string) func(corev1.EnvVar) bool {
	return func(e corev1.EnvVar) bool { return e.Name == name }
}

// envValue is the literal value that the container will see, or "".
func envValue(c *corev1.Container, name string) string {
	for _, e := range slices.Backward(c.Env) {
		if e.Name == name {
			return e.Value
		}
	}
	return ""
}

// setEnv puts a variable last, in place of any of its name.
func setEnv(c *corev1.Container, e corev1.EnvVar) {
	c.Env = append(slices.DeleteFunc(c.Env, isNamed(e.Name)), e)
}

// defaultEnv adds the variables that the container lacks. Of two with one name the first counts.
func defaultEnv(c *corev1.Container, env ...corev1.EnvVar) {
	for _, e := range env {
		if !slices.ContainsFunc(c.Env, isNamed(e.Name)) {
			c.Env = append(c.Env, e)
		}
	}
}

// taggedEnv returns a variable for each field that has an agent tag and is set.
func taggedEnv[T api.AgentConfig | api.CheckoutParams | api.GitMirrorsParams](options T) []corev1.EnvVar {
	var env []corev1.EnvVar
	fields := reflect.ValueOf(options)
	for _, f := range decode.Fields(reflect.TypeFor[T]()) {
		name, value := f.Tag.Get("agent"), fields.FieldByIndex(f.Index)
		if name == "" || value.IsZero() {
			continue
		}
		if words, ok := reflect.TypeAssert[[]string](value); ok {
			env = append(env, envVar(name, strings.Join(words, ",")))
		} else {
			env = append(env, envVar(name, fmt.Sprint(reflect.Indirect(value).Interface())))
		}
	}
	return env
}

// literal protects text from Kubernetes, which in a command or env value
// expands $(NAME) and turns $$ into $. References to the given names stay live.
func literal(text string, live ...string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	isLive := sets.New(live...)
	longest := 0
	for _, name := range live {
		longest = max(longest, len(name))
	}
	refersToLive := func(text string) bool {
		name, _, closed := strings.Cut(text[:min(len(text), longest+len("()"))], ")")
		return closed && strings.HasPrefix(name, "(") && isLive.Has(name[1:])
	}
	var out strings.Builder
	out.Grow(len(text) + strings.Count(text, "$"))
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		switch {
		case !found:
			return out.String()
		case strings.HasPrefix(rest, "$"):
			out.WriteString("$$$$")
			rest = rest[1:]
		case refersToLive(rest):
			out.WriteString("$")
		default:
			out.WriteString("$$")
		}
		text = rest
	}
}
