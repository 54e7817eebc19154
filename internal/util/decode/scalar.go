package decode

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DecodesItself holds for types, such as quantities, that are structs in Go and
// one value in a document.
func DecodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

var bytesType = reflect.TypeFor[[]byte]()

func (w *walker) scalar(node *yaml.Node, at place) any {
	if node.Kind != yaml.ScalarNode {
		w.fail(node, at, "expected a single value, found %s", describe(node, at))
		return nil
	}
	value, err := convert(node.Value, at.Field)
	if err != nil && at.Type == bytesType {
		w.fail(node, at, "expected base64") // without the value, which may be a Secret's
		return nil
	}
	if err != nil {
		w.fail(node, at, "%v, found %s", err, describe(node, at))
		return nil
	}
	return value
}

func convert(text string, f Field) (any, error) {
	if f.Type.Kind() == reflect.String {
		return parseString(text, f)
	}
	text = strings.TrimSpace(text)
	switch {
	case f.Type.Kind() == reflect.Bool:
		return parseBool(text)
	case f.Type == reflect.TypeFor[resource.Quantity]():
		return parseQuantity(text)
	case f.Type == reflect.TypeFor[intstr.IntOrString]():
		return intstr.Parse(text), nil
	case f.Type == bytesType:
		return base64.StdEncoding.DecodeString(text)
	case DecodesItself(f.Type):
		return text, nil
	}
	return parseBounded(text, f)
}

func parseString(text string, f Field) (string, error) {
	if f.Tag.Get("required") != "" && text == "" {
		return "", errors.New("expected a value")
	}
	values := f.Enum()
	if len(values) == 0 {
		return text, nil
	}
	if text == "" {
		return f.Tag.Get("default"), nil
	}
	i := slices.IndexFunc(values, func(v string) bool { return strings.EqualFold(v, strings.TrimSpace(text)) })
	if i < 0 {
		return "", fmt.Errorf("expected one of %s", strings.Join(values, ", "))
	}
	return values[i], nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("expected true or false")
}

func parseQuantity(text string) (string, error) {
	// Parsing takes time in proportion to an exponent's value, and to the square of the digits.
	const longest = 64
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(exponent) <= len("+99") && len(text) <= longest {
		if _, err := resource.ParseQuantity(text); err == nil {
			return text, nil
		}
	}
	return "", errors.New("expected a quantity such as 500m or 2Gi")
}

// parseBounded reads a whole number or a duration, and holds it to the field's tags.
func parseBounded(text string, f Field) (int64, error) {
	parse := func(s string) (int64, error) { return parseInt(s, f) }
	if f.Type == reflect.TypeFor[time.Duration]() {
		parse = parseDuration
	}
	n, err := parse(text)
	if err != nil {
		return 0, err
	}
	if n <= 0 && f.Tag.Get("zero") == "default" {
		return parse(f.Tag.Get("default"))
	}
	if least, err := parse(f.Tag.Get("min")); err == nil && n < least {
		return 0, fmt.Errorf("expected at least %s", f.Tag.Get("min"))
	}
	if most, err := parse(f.Tag.Get("max")); err == nil && n > most {
		return 0, fmt.Errorf("expected at most %s", f.Tag.Get("max"))
	}
	return n, nil
}

func parseInt(text string, f Field) (int64, error) {
	// A leading zero means octal in a file mode, and nothing anywhere else.
	base := 10
	if strings.HasSuffix(strings.ToLower(f.Key), "mode") || strings.HasPrefix(text, "0o") || strings.HasPrefix(text, "0x") {
		base = 0
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil {
		// Helm writes a million as 1e+06.
		float, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		if err != nil || float != math.Trunc(float) || math.Abs(float) > 1<<53 {
			return 0, errors.New("expected a whole number")
		}
		n = int64(float)
	}
	if f.Type.OverflowInt(n) {
		return 0, errors.New("expected a smaller number")
	}
	return n, nil
}

// LeastBareDuration is the least that a number with no unit can mean. A smaller one has surely lost its unit.
const LeastBareDuration = time.Millisecond

// ParseDuration reads a duration as a file may have it.
func ParseDuration(text string) (time.Duration, error) {
	nanoseconds, err := parseDuration(text)
	return time.Duration(nanoseconds), err
}

func parseDuration(text string) (int64, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return int64(d), nil
	}
	if days, inDays := strings.CutSuffix(text, "d"); inDays { // which Go lacks
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return int64(n) * int64(24*time.Hour), nil
		}
	}
	// A bare number counts nanoseconds, which is how Go's encoders write a duration.
	n, err := parseInt(text, Field{Type: reflect.TypeFor[int64]()})
	switch {
	case err != nil:
		return 0, errors.New("expected a duration such as 30s or 15m")
	case n > 0 && n < LeastBareDuration.Nanoseconds():
		return 0, fmt.Errorf("expected a unit, as in %ds for seconds or %[1]dm for minutes", n)
	}
	return n, nil
}
