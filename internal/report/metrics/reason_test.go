package metrics

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAWebhooksOwnReasonIsNoLabel(t *testing.T) {
	for err, want := range map[error]string{
		apierrors.NewBadRequest("no"): "BadRequest",
		errors.New("no answer"):       "",
		&apierrors.StatusError{ErrStatus: metav1.Status{Reason: "Job buildkite-123 lacks a label"}}: "Other",
	} {
		if got := ReasonOf(err); got != want {
			t.Errorf("the label for %#v is %q, want %q", err, got, want)
		}
	}
}
