package pipeline

import (
	"go.yaml.in/yaml/v3"
)

// Form is what a block or input step asks.
type Form struct {
	// IsInput is set for an input step, which holds back only the steps that depend on it.
	IsInput bool
	Prompt  string
	Fields  []Field
}

// Field is a question, whose answer becomes meta-data of the build.
type Field struct {
	Key, Label, Hint string
	// Default has one value, unless IsMultiple.
	Default    []string
	IsOptional bool
	// Format is a regular expression for the whole of a text.
	Format string
	// Options is nil for a text.
	Options    []Option
	IsMultiple bool
}

// Option is one that a field offers.
type Option struct{ Label, Value string }

// formAttribute reads an attribute of a block step, and reports whether it is one.
func (r *reader) formAttribute(form *Form, name string, v value) bool {
	switch name {
	case "prompt":
		read(r, &form.Prompt, v)
	case "fields":
		for item := range v.items() {
			form.Fields = append(form.Fields, r.field(item))
		}
	default:
		return false
	}
	return true
}

func (r *reader) field(v value) (f Field) {
	r.checkKeys(v, "text", "select", "key", "hint", "required", "default", "format", "options", "multiple")
	for name, field := range v.fields() {
		switch name {
		case "text", "select":
			read(r, &f.Label, field)
		case "key":
			read(r, &f.Key, field)
		case "hint":
			read(r, &f.Hint, field)
		case "format":
			read(r, &f.Format, field)
		case "multiple":
			read(r, &f.IsMultiple, field)
		case "default":
			f.Default = r.texts(field)
		case "required":
			isRequired := true
			read(r, &isRequired, field)
			f.IsOptional = !isRequired
		case "options":
			for item := range field.items() {
				f.Options = append(f.Options, r.option(item))
			}
		}
	}
	if f.Key == "" {
		r.mistake(v, "the field needs a key, under which its answer is kept")
	} else if !fieldKeyPattern.MatchString(f.Key) {
		key, _ := v.get("key")
		r.mistake(key, `%.100q is not a valid field key; use only letters, digits, "_", "-" and "/"`, f.Key)
	}
	if _, isSelect := v.get("select"); isSelect && len(f.Options) == 0 {
		r.mistake(v, "a select field requires options; add at least one, with a label and a value")
	}
	return f
}

func (r *reader) option(v value) (o Option) {
	if v.Kind == yaml.ScalarNode {
		return Option{v.Value, v.Value}
	}
	r.checkKeys(v, "label", "value", "hint", "required")
	for name, field := range v.fields() {
		switch name {
		case "label":
			o.Label = field.Value
		case "value":
			o.Value = field.Value
		}
	}
	return o
}
