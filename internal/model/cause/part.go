package cause

import "strings"

// Part names the thing that a cause is about. If that is the operator's and
// not the step's, the cause is a fault of the installation.
type Part struct {
	Kind PartKind `json:"kind"`
	Name string   `json:"name,omitempty"`
	// Key is the one that a Secret or a ConfigMap lacks.
	Key string `json:"key,omitempty"`
	// Class confines it to one resource class.
	Class string `json:"class,omitempty"`
}

// PartKind is one of these, or the kind of an object in lower case.
type PartKind string

// The kinds of part that are no object.
const (
	Admission PartKind = "the admission of pods" // the API server's leave to create a Job and its pod
	Config    PartKind = "the config"            // what the operator's layers render to
	JobTokens PartKind = "job tokens"            // their issue, and their way to the pod
	Image     PartKind = "image"
	Container PartKind = "container" // what it does once its image is there
	Volume    PartKind = "volume"
)

// ImagePart is an image, as a pod's spec writes it.
func ImagePart(image string) Part { return Part{Kind: Image, Name: image} }

// ContainerPart is a container of the job's pod.
func ContainerPart(name string) Part { return Part{Kind: Container, Name: name} }

// VolumePart is a volume of the job's pod.
func VolumePart(name string) Part { return Part{Kind: Volume, Name: name} }

// ObjectPart is an object that a pod names or, given a key, that key of it.
func ObjectPart(kind, name, key string) Part {
	return Part{Kind: PartKind(strings.ToLower(kind)), Name: name, Key: key}
}

// InClass confines a part to a resource class, if a class can make it differ. An image or an object is the same in all.
func (p Part) InClass(class string) Part {
	if p.Kind == Admission || p.Kind == Config || p.Kind == Container || p.Kind == Volume {
		p.Class = class
	}
	return p
}

func (p Part) String() string {
	words := strings.TrimSpace(string(p.Kind) + " " + p.Name)
	if p.Key != "" {
		words = "key " + p.Key + " of " + words
	}
	if p.Class != "" {
		words += " in class " + p.Class
	}
	return words
}

// In returns a copy of c that is about a part.
func (c *Cause) In(part Part) *Cause {
	located := *c
	located.Part = part
	return &located
}
