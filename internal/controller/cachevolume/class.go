package cachevolume

import (
	"context"
	"errors"
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// ErrNoClass means that no volume can be provided.
var ErrNoClass = errors.New("the cluster has no StorageClass")

// FindClass returns a StorageClass or, given no name, the default one. It is for commands: the controller may not read them.
func FindClass(ctx context.Context, k8s kubernetes.Interface, name string) (*storagev1.StorageClass, error) {
	list, err := k8s.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, class := range list.Items {
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		if class.Name == name || (name == "" && isDefault) {
			return &class, nil
		}
	}
	if name == "" {
		return nil, fmt.Errorf("%w that is its default", ErrNoClass)
	}
	return nil, fmt.Errorf("%w named %s", ErrNoClass, name)
}
