package config

import (
	"os"
	"reflect"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Flags returns a flag for each key that one line of text can set.
func Flags() []cli.Flag {
	var flags []cli.Flag
	for _, key := range lineKeys() {
		usage := key.Tag.Get("doc") + " [$" + EnvName(key) + "]"
		hidden := key.Tag.Get("retired") != ""
		defaultText := key.Tag.Get("default")
		if isBool(key) {
			flags = append(
				flags,
				&cli.BoolFlag{Name: key.Key, Usage: usage, Hidden: hidden, DefaultText: defaultText, DisableDefaultText: defaultText == ""},
			)
		} else {
			flags = append(
				flags,
				&cli.GenericFlag{Name: key.Key, Usage: usage, Hidden: hidden, DefaultText: defaultText, Value: &text{list: isList(key)}},
			)
		}
	}
	return flags
}

// Overrides returns what the environment and then the command line set. An
// empty value sets nothing, except that an empty flag clears a list.
func Overrides(c *cli.Context) []Override {
	var overrides []Override
	for _, key := range lineKeys() {
		overrides = append(overrides, fromEnv(key, os.Getenv(EnvName(key)))...)
		if value := c.String(key.Key); c.IsSet(key.Key) && (value != "" || isList(key)) {
			overrides = append(overrides, Override{Key: key.Key, Value: value, Origin: "flag --" + key.Key})
		}
	}
	return overrides
}

// EnvOverrides returns what the environment of another process sets.
func EnvOverrides(env map[string]string) []Override {
	var overrides []Override
	for _, key := range lineKeys() {
		overrides = append(overrides, fromEnv(key, env[EnvName(key)])...)
	}
	return overrides
}

func fromEnv(key decode.Field, value string) []Override {
	if value == "" || isServiceLink(value) {
		return nil
	}
	return []Override{{Key: key.Key, Value: value, Origin: "env variable " + EnvName(key)}}
}

// isServiceLink recognises what Kubernetes sets in every pod for each Service of
// its namespace: one named prometheus gives PROMETHEUS_PORT=tcp://10.0.0.1:9090.
func isServiceLink(value string) bool { return strings.HasPrefix(value, "tcp://") }

// text keeps a flag's value as typed, so that it is read and reported just like
// one from the file. The repeats of a list's flag add up.
type text struct {
	value string
	list  bool
}

func (t *text) String() string { return t.value }

func (t *text) Set(value string) error {
	if t.list && t.value != "" {
		value = t.value + "," + value
	}
	t.value = value
	return nil
}

// HasFlag reports whether a top-level key has a flag and an env variable, as
// those do whose value is a scalar or a list of words.
func HasFlag(key decode.Field) bool {
	kind := key.Type.Kind()
	isScalar := kind == reflect.String || kind == reflect.Bool || kind == reflect.Int || kind == reflect.Int64
	return key.Tag.Get("retired") != "" || isList(key) || isScalar
}

func lineKeys() []decode.Field {
	var found []decode.Field
	for _, key := range keys() {
		if HasFlag(key) {
			found = append(found, key)
		}
	}
	return found
}

// EnvName is the env variable of a key that has a flag.
func EnvName(key decode.Field) string {
	if name := key.Tag.Get("env"); name != "" {
		return name
	}
	return strings.ToUpper(strings.ReplaceAll(key.Key, "-", "_"))
}

func isBool(key decode.Field) bool {
	return key.Type == reflect.TypeFor[bool]() || key.Type == reflect.TypeFor[*bool]()
}

func isList(key decode.Field) bool {
	return key.Type == reflect.TypeFor[[]string]()
}
