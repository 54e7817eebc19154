package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// ErrTaken means that an object of that name exists, and is someone else's.
var ErrTaken = errors.New("an object of that name exists already")

// ErrNoKind means that the cluster does not serve a kind.
var ErrNoKind = errors.New("the cluster does not have its CRD")

// Client creates and deletes objects in one namespace.
type Client struct {
	Dynamic   dynamic.Interface
	Namespace string
}

func (c Client) of(kind *Kind) dynamic.ResourceInterface {
	return c.Dynamic.Resource(kind.Resource).Namespace(c.Namespace)
}

// Check returns an error that names the fix if a kind cannot be watched.
func (c Client) Check(ctx context.Context, kind *Kind) error {
	switch _, err := c.of(kind).List(ctx, metav1.ListOptions{Limit: 1}); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w, %s at version %s", ErrNoKind, kind.Resource.GroupResource(), kind.Resource.Version)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the controller's Role must let it list and watch %s: %w", kind.Resource.GroupResource(), err)
	default:
		return err
	}
}

// Create creates an object owned by the given Jobs. It is safe to retry after any error.
// An existing object is left unchanged, unless it belongs to the same gang: then the Jobs are added to its owners.
func (c Client) Create(ctx context.Context, o Object, owners []metav1.OwnerReference) error {
	wanted := o.Unstructured()
	wanted.SetOwnerReferences(owners)
	_, err := c.of(o.Kind).Create(ctx, wanted, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w, %s at version %s", ErrNoKind, o.Kind.Resource.GroupResource(), o.Kind.Resource.Version)
	}
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	found, err := c.of(o.Kind).Get(ctx, wanted.GetName(), metav1.GetOptions{})
	switch gang := wanted.GetLabels()[kubejob.GangLabel]; {
	case err != nil:
		return err
	case slices.ContainsFunc(found.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owners[0].UID }):
		return nil // an earlier call created it, but the response was lost
	case gang == "" || found.GetLabels()[kubejob.GangLabel] != gang:
		return ErrTaken
	}
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ // it holds only plain values
		ResourceVersion: found.GetResourceVersion(), OwnerReferences: append(found.GetOwnerReferences(), owners...)})
	_, err = c.of(o.Kind).Patch(ctx, found.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Remove deletes a group's objects of one kind: those of one job, or all of them if uuid is empty.
// It selects by label, since a name could belong to an object that Slipway did not create.
func (c Client) Remove(ctx context.Context, kind *Kind, group, uuid string) error {
	selector := labels.Set{kubejob.GroupLabel: group}
	if uuid != "" {
		selector[kubejob.OwnedByLabel] = uuid
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err := c.of(kind).DeleteCollection(ctx, options, metav1.ListOptions{LabelSelector: selector.String()})
	// If the Role no longer allows the deletion, the garbage collector deletes the objects with their Job.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("deleting a job's %s: %w", kind.Resource.Resource, err)
	}
	return nil
}
