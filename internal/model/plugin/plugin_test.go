package plugin

import (
	"encoding/json"
	"strings"
	"testing"
)

func listed(settings ...string) string {
	items := make([]string, len(settings))
	for i, s := range settings {
		items[i] = `{"` + Source + `":` + s + `}`
	}
	return "[" + strings.Join(items, `,{"other":null},`) + "]"
}

func TestARepeatedPluginIsMergedInOrder(t *testing.T) {
	for name, tc := range map[string]struct{ first, second, want string }{
		"other keys": {
			`{"gitEnvFrom":[{"secretRef":{"name":"git"}}]}`, `{"podTemplate":"t"}`,
			`{"podTemplate":"t","gitEnvFrom":[{"secretRef":{"name":"git"}}]}`,
		},
		"a later key wins, in any case": {`{"podTemplate":"a","gang":true}`, `{"PODTEMPLATE":"b","gang":false}`, `{"podTemplate":"b"}`},
		"mappings merge": {
			`{"metadata":{"labels":{"a":"1","b":"1"}}}`, `{"metadata":{"labels":{"b":"2","B":"3"}}}`,
			`{"metadata":{"labels":{"B":"3","a":"1","b":"2"}}}`,
		},
		"a list is replaced whole": {
			`{"extraVolumeMounts":[{"name":"a","mountPath":"/a","readOnly":true},{"name":"c"}]}`,
			`{"extraVolumeMounts":[{"name":"b","mountPath":"/b"}]}`,
			`{"extraVolumeMounts":[{"name":"b","mountPath":"/b"}]}`,
		},
		"patches merge": {
			`{"podSpecPatch":{"hostname":"a"}}`, `{"podSpecPatch":{"subdomain":"b"}}`, `{"podSpecPatch":{"hostname":"a","subdomain":"b"}}`,
		},
		"a directive replaces": {
			`{"podSpecPatch":{"nodeSelector":{"a":"1"}}}`, `{"podSpecPatch":{"nodeSelector":{"$patch":"replace","b":"2"}}}`,
			`{"podSpecPatch":{"nodeSelector":{"$patch":"replace","b":"2"}}}`,
		},
		"no settings change nothing": {`{"podTemplate":"t"}`, `null`, `{"podTemplate":"t"}`},
	} {
		settings, _, err := Parse(listed(tc.first, tc.second))
		if got, _ := json.Marshal(settings); err != nil || string(got) != tc.want {
			t.Errorf("%s: got %s and error %v, want %s", name, got, err, tc.want)
		}
	}
}

func TestEachListingIsChecked(t *testing.T) {
	_, unknown, err := Parse(listed(`{"gang":"perhaps","tyop":1}`, `{"gang":true}`))
	if err == nil || !strings.Contains(err.Error(), "kubernetes.gang") || len(unknown) != 1 {
		t.Errorf("error %v, unknown keys %v", err, unknown)
	}
}

func TestHugePluginsAreRefused(t *testing.T) {
	for plugins, want := range map[string]string{
		listed(`{"podTemplate":"` + strings.Repeat("a", maxBytes) + `"}`):      "the limit is 1048576",
		listed(`{"sidecars":[` + strings.Repeat("{},", 20_000) + `{}]}`):       "20000 items in all",
		listed(`{"sidecars":[` + strings.Repeat("{},", MaxValues) + `{}]}`):    "50000 keys and values",
		"[" + strings.Repeat(`{"other":null},`, MaxValues) + `{"other":null}]`: "50000 keys and values",
	} {
		if _, _, err := Parse(plugins); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s gives %.200v, want an error with %q", plugins, err, want)
		}
	}
}
