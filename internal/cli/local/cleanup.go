package local

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// remove deletes all that the run made, and waits until it is gone.
func (c *cluster) remove(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (gone bool, _ error) {
		gone, last = c.sweep(ctx)
		if apierrors.IsForbidden(last) {
			return false, last
		}
		return gone, nil
	})
	if err == nil {
		return nil
	}
	fix := fmt.Sprintf("kubectl --namespace %s delete jobs,pods,secrets --selector %s=%s", c.namespace, runLabel, c.id)
	if c.ownsNamespace {
		fix = "kubectl delete namespace " + c.namespace
	}
	return fmt.Errorf("cleaning up: %w; finish with: %s", cmp.Or(last, err), fix)
}

// sweep deletes what is left, and reports whether that was nothing.
func (c *cluster) sweep(ctx context.Context) (gone bool, err error) {
	core, jobs := c.client.CoreV1(), c.client.BatchV1().Jobs(c.namespace)
	ours := metav1.ListOptions{LabelSelector: runLabel + "=" + c.id}
	// Nobody will read the result, so a pod has no use for its grace period.
	quickly := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1)), PropagationPolicy: new(metav1.DeletePropagationBackground)}

	jobList, err := jobs.List(ctx, ours)
	for i := 0; err == nil && i < len(jobList.Items); i++ {
		err = ignoreNotFound(jobs.Delete(ctx, jobList.Items[i].Name, quickly))
	}
	if err != nil {
		return false, err
	}
	podList, err := core.Pods(c.namespace).List(ctx, ours)
	for i := 0; err == nil && i < len(podList.Items); i++ {
		err = ignoreNotFound(core.Pods(c.namespace).Delete(ctx, podList.Items[i].Name, quickly))
	}
	if err != nil || len(jobList.Items)+len(podList.Items) > 0 {
		return false, err
	}

	if c.ownsNamespace {
		err = core.Namespaces().Delete(ctx, c.namespace, metav1.DeleteOptions{})
	} else {
		err = core.Secrets(c.namespace).Delete(ctx, c.id, metav1.DeleteOptions{})
	}
	return apierrors.IsNotFound(err), ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
